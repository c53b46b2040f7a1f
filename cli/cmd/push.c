#include "cli/cmd/command.h"
#include "common/base/clock.h"
#include "common/base/units.h"

#define USUAL_INTERVAL_NS (60 * NS_PER_S)
#define DAY_NS (86400 * NS_PER_S)
#define FLAGS_ANY_JOB (FLAG(TO) | FLAGS_ACCESS | FLAGS_ALWAYS)
#define FLAGS_SENDING (FLAGS_TARGET | FLAG(HOST) | FLAG(ONCE) | FLAG(EVERY))

/* `job` is the flag that chose what to do. */
static bool check_flags(const struct options *options, enum flag_id job, flag_set allowed,
			struct error *err)
{
	for (enum flag_id id = 0; id < FLAG_COUNT; id++)
		if (id != job && (options->given & ~allowed & ~FLAGS_ANY_JOB) >> id & 1)
			return fail(err, ERR_USAGE, "--%s does not go with --%s", flags[id].name,
				    flags[job].name);
	return allowed & FLAGS_TARGET || !options->arguments.len ||
	       fail(err, ERR_USAGE, "--%s is for the whole fleet, and takes no TARGET",
		    flags[job].name);
}

static bool drop(const struct options *options, struct error *err)
{
	int64_t age_ns;

	if (!check_flags(options, FLAG_DROP_BEFORE, 0, err))
		return false;
	if (!units_parse_duration(options->values[FLAG_DROP_BEFORE], &age_ns, err))
		return wrap(err, "--drop-before");
	// "30" is seconds, and "3m" is not months.
	if (age_ns < DAY_NS)
		return fail(err, ERR_USAGE,
			    "--drop-before: that is %s. Whole days are dropped, so give at least "
			    "1d",
			    units_duration(age_ns).text);
	return fleet_drop(&options->urls, &options->access, clock_wall_ns() - age_ns, err);
}

static bool send_history(const struct options *options, struct error *err)
{
	struct fleet_push push = { options->urls.items[0], options->access,
				   .host = options->values[FLAG_HOST] };
	const char *interval = options->values[FLAG_EVERY];

	if (options->given & FLAG(CLUSTER))
		return fail(err, ERR_USAGE, "--cluster is for --init; any node takes what is sent");
	if (options->urls.len > 1)
		return fail(err, ERR_USAGE, "give one --to; any node of a cluster will do");
	if (options->given & FLAG(ONCE) &&
	    !check_flags(options, FLAG_ONCE, FLAGS_SENDING & ~FLAG(EVERY), err))
		return false;
	if (!(options->given & FLAG(ONCE)))
		push.every_ns = USUAL_INTERVAL_NS;
	if (interval && !units_parse_duration(interval, &push.every_ns, err))
		return wrap(err, "--every");
	if (interval && (push.every_ns < NS_PER_S || push.every_ns > DAY_NS))
		return fail(err, ERR_USAGE, "--every: give between 1s and 1d");
	return options_selector(options, options_argument(options, 0), &push.selector, err) &&
	       fleet_push(&push, err);
}

static bool run(const struct options *options, struct error *err)
{
	if (!options->urls.len)
		return fail(err, ERR_USAGE,
			    "say where ClickHouse is: profctl push --to http://HOST:8123");
	if (options->given & FLAG(INIT))
		return check_flags(options, FLAG_INIT, FLAG(CLUSTER), err) &&
		       fleet_create(&options->urls, &options->access, options->values[FLAG_CLUSTER],
				    err);
	return options->given & FLAG(DROP_BEFORE) ? drop(options, err) : send_history(options, err);
}

const struct command push_command = {
	.name = "push",
	.arguments = "[TARGET] --to URL",
	.max_arguments = 1,
	.flags = FLAGS_ANY_JOB | FLAGS_SENDING | FLAG(INIT) | FLAG(CLUSTER) | FLAG(DROP_BEFORE),
	.summary = "send history to ClickHouse, for --fleet",
	.description =
		"Sends each finished minute of all recordings, or of TARGET, and keeps running.\n"
		"Whatever fails on the way, each sample counts once. See profd-fleet(7).\n",
	.examples = "  profctl push --init --to http://db:8123      create the tables\n"
		    "  profctl push --to http://db:8123 --once\n"
		    "  profctl report --fleet http://db:8123 web --by host\n"
		    "  profctl push --to http://db:8123 --drop-before 30d\n",
	.run = run,
};
