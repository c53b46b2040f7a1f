#include "cli/view/top.h"
#include "cli/query/footprint.h"
#include "cli/query/origin.h"
#include "cli/query/window.h"

#include "cli/cmd/command.h"
#include "cli/inquiry/inquiry.h"
#include "cli/inquiry/leak_watch.h"
#include "cli/query/evaluate.h"
#include "cli/query/findings.h"
#include "cli/source/feed.h"
#include "cli/view/terminal.h"
#include "common/base/clock.h"

#include <unistd.h>

#define REFRESH_NS NS_PER_S
/* Keys wait while the daemon is asked, so one that is silent is soon given up, and asked less. */
#define OPEN_PATIENCE_S 8
#define POLL_PATIENCE_S 1
/* Hosts send whole minutes, and take up to two to do so. */
#define FLEET_WINDOW_NS (600 * NS_PER_S)
#define RETRY_NS (3 * NS_PER_S)

static struct time_range wanted_range(const struct top *top)
{
	return (struct time_range){ top->query.period.since_ns, top->query.period.until_ns };
}

static bool has_moved(const struct top *top, const struct feed *feed)
{
	return top->query.last_ns != feed->window_ns ||
	       wanted_range(top).since_ns != feed->range.since_ns ||
	       wanted_range(top).until_ns != feed->range.until_ns;
}

static void thin_memory(void *context, struct profile *profile, int64_t settled_ns)
{
	struct rss_thinner *thinner = context;

	// The feed starts a new profile whenever its range changes.
	thinner->kept = MIN(thinner->kept, profile->memory.len);
	rss_thin(thinner, profile, settled_ns);
}

static void prepare_chunk(const struct feed *feed, struct profile *chunk)
{
	const struct period *period = feed->wanted;

	origin_stamp(chunk, feed->source->recording);
	if (period->window) {
		AUTO(profile_deinit) struct profile whole = *chunk;

		profile_init(chunk);
		window_narrow(period, feed->source->recording, &whole, chunk);
	}
}

static void show(struct top *top, struct feed *feed, struct leak_watch *leaks, const char *trouble)
{
	footprint_settle_keeping_last(&feed->profile);
	if (!trouble && !feed->source->refresh_ns && feed->profile.measured & COLUMNS_HEAP)
		leak_watch_update(leaks, feed->source, &top->query);
	top_set_data(top, &feed->profile, feed->source->recording, trouble);
}

static void update(struct top *top, struct feed *feed, struct leak_watch *leaks)
{
	struct error err;
	bool ok = has_moved(top, feed)
			  ? feed_set_window(feed, top->query.last_ns, wanted_range(top), &err)
			  : feed_poll(feed, &err);

	if (!ok && err.kind == ERR_UNAVAILABLE && !feed->source->refresh_ns)
		error_set(&err, err.kind, "the daemon does not answer; showing what it last sent");
	top->query.last_ns = feed->window_ns;
	top->query.period.since_ns = feed->range.since_ns;
	top->query.period.until_ns = feed->range.until_ns;
	show(top, feed, leaks, ok ? NULL : err.message);
}

/* A source that merges has given only what the query needed at the time. */
static bool needs_other_sums(const struct query *old, const struct query *now)
{
	return old->filter.owner != now->filter.owner ||
	       (old->by != now->by && !(grouping_is_code(old->by) && grouping_is_code(now->by)));
}

static void watch(struct top *top, struct feed *feed, struct leak_watch *leaks,
		  const struct terminal *terminal)
{
	int64_t refresh_ns = MAX(feed->source->refresh_ns, REFRESH_NS);
	int64_t due_ns = clock_monotonic_ns() + refresh_ns;
	struct query asked = top->query;
	int key;

	do {
		AUTO(canvas_deinit) struct canvas canvas = { .width = terminal_width(terminal) };
		bool due = clock_monotonic_ns() >= due_ns;

		if ((due && !top->frozen && feed->source->fd < 0) || has_moved(top, feed) ||
		    (feed->source->refresh_ns && needs_other_sums(&asked, &top->query)))
			update(top, feed, leaks);
		else if (!top->trouble && leak_watch_is_off(leaks, &top->query))
			show(top, feed, leaks, NULL);
		asked = top->query;
		if (due)
			due_ns =
				clock_monotonic_ns() + MAX(top->trouble ? RETRY_NS : 0, refresh_ns);
		top_draw(top, &canvas, terminal_height(terminal));
		terminal_show(terminal, &canvas);
		key = terminal_read_key(terminal, due_ns - clock_monotonic_ns());
	} while (top_press(top, key));
}

static bool run_screen(struct source *source, const struct query *query,
		       const struct terminal *terminal, struct error *err)
{
	AUTO(feed_deinit) struct feed feed;
	AUTO(top_deinit) struct top top;
	AUTO(leak_watch_deinit) struct leak_watch leaks = { 0 };
	struct rss_thinner thinner = { 0 };

	feed_init(&feed, source, query->last_ns);
	top_init(&top, query, inquiry_code_cache(source));
	source->query = &top.query;
	source->step_ns = source->refresh_ns ? SOURCE_COARSEST_NS : 0;
	feed.compact = thin_memory;
	feed.context = &thinner;
	feed.prepare = prepare_chunk;
	feed.wanted = &query->period;
	top.leaks = &leaks.leaks;
	bool ok = feed_set_window(&feed, query->last_ns, wanted_range(&top), err);

	if (ok)
		show(&top, &feed, &leaks, NULL);
	source->patience_s = POLL_PATIENCE_S;
	ok = ok && evaluate_check(&top.answer, err);
	if (ok)
		watch(&top, &feed, &leaks, terminal);
	source->query = NULL;
	return ok;
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(inquiry_deinit) struct inquiry inquiry = INQUIRY_INIT;
	AUTO(terminal_close) struct terminal terminal = { 0 };
	struct query query = options->query;
	struct options impatient = *options;
	bool latest = !(options->given & FLAGS_TIME & ~FLAG(LAST));

	impatient.selector.patience_s = OPEN_PATIENCE_S;
	if (!query.last_ns && !query.period.since && !query.period.at && !query.period.window)
		query.last_ns = options->given & FLAG(FLEET) ? FLEET_WINDOW_NS : TOP_WINDOW_NS;
	if (!inquiry_open(&inquiry, &impatient, options_argument(options, 0), err))
		return false;
	inquiry.source.use = USE_TABLE;
	if (!(options->given & FLAG(JSON)) && isatty(STDOUT_FILENO)) {
		struct query shown = query;

		if (!latest &&
		    !period_resolve(&shown.period, query.last_ns, inquiry.source.recording, err))
			return false;
		// Later openings are shown too.
		if (shown.period.window)
			shown.period.until_ns = shown.period.asked.end_ns;
		shown.last_ns = latest ? query.last_ns : 0;
		if (terminal_open(&terminal))
			return run_screen(&inquiry.source, &shown, &terminal, err);
	}
	if (!inquiry_load(&inquiry, &query, err) || !inquiry_find_leaks(&inquiry, err))
		return false;
	answer_warn(&inquiry.answer, findings_rising(&inquiry.answer));
	inquiry_print(&inquiry, options, true);
	return true;
}

const struct command top_command = {
	.name = "top",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_QUERY | FLAG(JSON) | FLAGS_FLEET,
	.summary = "watch the hottest lines, live",
	.description = "Shows the hottest lines of the last 60 seconds, and updates every second.\n"
		       "Press ? for the keys. In a pipe it prints one frame and exits.\n",
	.examples = "  profctl top\n"
		    "  profctl top web --last 10s --mine\n"
		    "  profctl top web --at 03:12      then [ and ] step through time\n"
		    "  profctl top slow.profd\n"
		    "  profctl top | head\n",
	.run = run,
};
