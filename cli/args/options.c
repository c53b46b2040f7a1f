#include "cli/args/options.h"

#include "common/base/suggest.h"
#include "common/base/text.h"
#include "common/base/units.h"

const struct flag flags[FLAG_COUNT] = {
	[FLAG_PID] = { "pid", 'p', "PID", "this process, in place of TARGET" },
	[FLAG_UNIT] = { "unit", 0, "NAME", "this systemd unit, in place of TARGET" },
	[FLAG_CONTAINER] = { "container", 0, "NAME", "this container, in place of TARGET" },
	[FLAG_POD] = { "pod", 0, "NAME", "this pod, or NAMESPACE/NAME, in place of TARGET" },
	[FLAG_FORMAT] = { "format", 'f', "FORMAT",
			  "one of those below; by default, from the suffix" },
	[FLAG_OUTPUT] = { "output", 'o', "FILE", "where to write; - is standard output" },
	[FLAG_SINCE] = { "since", 0, "TIME", "from then: 03:12, yesterday, '2 hours ago', -5m" },
	[FLAG_UNTIL] = { "until", 0, "TIME", "up to then: 04:00, '2024-05-01 04:00 UTC'" },
	[FLAG_AT] = { "at", 0, "TIME", "only that second, minute or day" },
	[FLAG_LAST] = { "last", 0, "DURATION", "only the end of the recording: 30s, 5m, 2h" },
	[FLAG_WINDOW] = { "window", 0, "GLOB", "only what fell in the windows with such a name" },
	[FLAG_BY] = { "by", 0, "WHAT",
		      "line, function, file, stack, opcode, thread, task,\n"
		      "                         endpoint, window, process, host or label:KEY" },
	[FLAG_BY_ENDPOINT] = { "by", 0, "endpoint", "a row for each route, view or task" },
	[FLAG_FUNCTION] = { "function", 'F', NULL, "the same as --by function" },
	[FLAG_THREADS] = { "threads", 't', NULL, "the same as --by thread" },
	[FLAG_SORT] = { "sort", 0, "COLUMN", "cpu, cpu_total, wait, touched or another column" },
	[FLAG_TYPE] = { "type", 0, "NAME", "count only the objects of this type: dict, Order" },
	[FLAG_CENSUS_SORT] = { "sort", 0, "COLUMN",
			       "bytes, count, bytes_change, count_change or type" },
	[FLAG_EVERY] = { "every", 0, "DURATION", "repeat this often: 60s, 5m" },
	[FLAG_LIMIT] = { "limit", 0, "N", "at most this many rows; 0 for all" },
	[FLAG_BASELINE] = { "baseline", 0, NULL,
			    "compare with the first, not with the one before" },
	[FLAG_IMPORTS] = { "imports", 0, NULL, "keep Python's import machinery" },
	[FLAG_INVERTED] = { "inverted", 0, NULL,
			    "start at the busy functions, with callers below" },
	[FLAG_TRACE] = { "trace", 0, NULL, "each call, with its start, end and elapsed time" },
	[FLAG_UNFOLD] = { "unfold", 0, NULL, "show library frames that only pass a call on" },
	[FLAG_OPEN] = { "open", 0, "ID|N", "show this request, or the Nth slowest, as a tree" },
	[FLAG_DEPTH] = { "depth", 0, "N", "at most this many frames of a stack; 0 for all" },
	[FLAG_MODE] = { "mode", 0, "MODE",
			"cpu; wall counts waiting too; gil only the GIL's holder" },
	[FLAG_IDLE] = { "idle", 'i', NULL, "the same as --mode wall" },
	[FLAG_GIL] = { "gil", 'g', NULL, "the same as --mode gil" },
	[FLAG_MINE] = { "mine", 0, NULL, "charge library time to your line that called it" },
	[FLAG_INCLUDE] = { "include", 0, "GLOB", "only files or functions that match; may repeat" },
	[FLAG_EXCLUDE] = { "exclude", 0, "GLOB", "not files or functions that match; may repeat" },
	[FLAG_THREAD] = { "thread", 0, "ID|GLOB", "only this thread, by id or name; may repeat" },
	[FLAG_ENDPOINT] = { "endpoint", 0, "GLOB",
			    "only this route, view or task: '/orders/*'; may repeat" },
	[FLAG_COLUMN] = { "column", 0, "COLUMN",
			  "what to weigh by: cpu, wall, touched or another" },
	[FLAG_PRUNE_NODES] = { "prune-nodes", 0, "PCT",
			       "leave out smaller functions (dot: 0.1, tree: 1)" },
	[FLAG_PRUNE_EDGES] = { "prune-edges", 0, "PCT", "dot: leave out smaller calls (0.01)" },
	[FLAG_PYTHON] = { "python", 0, "VERSION",
			  "tracemalloc: the one that will load it, such as 3.8" },
	[FLAG_SLOT] = { "slot", 0, "DURATION",
			"what a line stands for: 5s, 1h; or a dump's number" },
	[FLAG_DUMP_SLOT] = { "slot", 0, "N", "this one of a folder of tracemalloc dumps, from 0" },
	[FLAG_LINE] = { "line", 0, "FILE:LINE", "only this line, with what it calls" },
	[FLAG_MARK] = { "mark", 0, "NAME", "compare the two sides of this mark in one TARGET" },
	[FLAG_PER] = { "per", 0, "WHAT", "compare per second, per run, or per window's opening" },
	[FLAG_FAIL_ABOVE] = { "fail-above", 0, "PCT",
			      "exit 3 if something rose by more, 4 if unsure: 10%" },
	[FLAG_LOCATION] = { "location", 0, "DIR",
			    "on closing, write pstats to DIR/profile/TIME-ID" },
	[FLAG_COPY_COMMAND] = { "copy-command", 0, "CMD", "then run this, with the file as $1" },
	[FLAG_LOG] = { "log", 0, NULL, "on closing, print functions by cumulative time" },
	[FLAG_NATIVE] = { "native", 'n', NULL, "show C, C++, Rust and Cython frames too" },
	[FLAG_LOCALS] = { "locals", 'l', NULL,
			  "show each frame's variables; -ll shows more of them" },
	[FLAG_TREE] = { "tree", 0, NULL, "put tasks below the one that waits for them" },
	[FLAG_WATCH] = { "watch", 0, "DURATION",
			 "how long to watch them first (500ms; 0 for not)" },
	[FLAG_FULL_FILENAMES] = { "full-filenames", 0, NULL, "show whole paths" },
	[FLAG_SUBPROCESSES] = { "subprocesses", 's', NULL, "with a pid: its descendants too" },
	[FLAG_NONBLOCKING] = { "nonblocking", 0, NULL,
			       "never pause the process, at some cost in accuracy" },
	[FLAG_LISTEN] = { "listen", 0, "ADDR", "HOST:PORT; or :PORT for every interface" },
	[FLAG_TOKEN_FILE] = { "token-file", 0, "FILE",
			      "what clients must send; also PROFD_SERVE_TOKEN" },
	[FLAG_ALLOW_HOST] = { "allow-host", 0, "NAME", "another name for this server; may repeat" },
	[FLAG_TO] = { "to", 0, "URL", "ClickHouse's HTTP or HTTPS port" },
	[FLAG_ONCE] = { "once", 0, NULL, "send all that there is, up to now, and exit" },
	[FLAG_HOST] = { "host", 0, "NAME", "what to call this host; by default, its name" },
	[FLAG_INIT] = { "init", 0, NULL, "create or upgrade the tables, at each --to" },
	[FLAG_CLUSTER] = { "cluster", 0, "NAME", "with --init: spread them over this cluster" },
	[FLAG_DROP_BEFORE] = { "drop-before", 0, "AGE", "drop older days, at each --to: 30d" },
	[FLAG_FLEET] = { "fleet", 0, "URL", "ask this ClickHouse; TARGET is then a service" },
	[FLAG_LABEL] = { "label", 0, "K=V", "with --fleet: only these, or K!=V; may repeat" },
	[FLAG_PARTIAL] = { "partial", 0, NULL,
			   "with --fleet: answer without shards that are down" },
	[FLAG_CREDENTIALS] = { "credentials", 0, "FILE", "it holds USER:PASSWORD for ClickHouse" },
	[FLAG_CA_FILE] = { "ca-file", 0, "FILE", "the authorities to trust for https://" },
	[FLAG_JSON] = { "json", 'j', NULL, "print JSON" },
	[FLAG_SOCKET] = { "socket", 0, "PATH", "the daemon's socket; also PROFD_SOCKET" },
	[FLAG_HELP] = { "help", 'h', NULL, "show this" },
};

#define SET_WHEN_ATTACHING "that is chosen when recording starts. See: profd attach --help"

/* py-spy's flags that mean nothing to most commands. No other flag may take their letters. */
static const struct flag foreign_flags[] = {
	{ "rate", 'r', NULL, SET_WHEN_ATTACHING },
	{ "duration", 'd', NULL, SET_WHEN_ATTACHING ". To see a part, use --last" },
	{ "native", 'n', NULL, SET_WHEN_ATTACHING },
	{ "nonblocking", 0, NULL, SET_WHEN_ATTACHING },
	{ "subprocesses", 's', NULL, "a recording shows all its processes. Try --by process" },
	{ "locals", 'l', NULL,
	  "profd never records the values of variables. See: profctl dump --help" },
	{ "core", 'c', NULL, "profd reads running processes, not core dumps" },
};

static bool parse_grouping(const char *text, struct query *out, struct error *err)
{
	AUTO(suggestion_deinit) struct suggestion suggestion = { .typed = text };
	const char *colon = strchr(text, ':');

	if (colon && colon[1] && !strncasecmp(text, "label:", strlen("label:"))) {
		out->by = BY_LABEL;
		out->label = colon + 1;
		return true;
	}
	if (!strcasecmp(text, "label") || !strcasecmp(text, "label:"))
		return fail(err, ERR_USAGE, "say which label, as in --by label:version");
	for (enum grouping by = 0; grouping_names[by]; by++) {
		if (!strcasecmp(text, grouping_names[by])) {
			out->by = by;
			return true;
		}
		suggestion_offer(&suggestion, grouping_names[by]);
	}
	return suggestion_fail(&suggestion, "grouping", err);
}

static bool parse_mode(const char *text, enum mode *out, struct error *err)
{
	AUTO(suggestion_deinit) struct suggestion suggestion = { .typed = text };

	for (enum mode mode = MODE_CPU; mode < MODE_COUNT; mode++) {
		if (!strcasecmp(text, mode_name(mode))) {
			*out = mode;
			return true;
		}
		suggestion_offer(&suggestion, mode_name(mode));
	}
	return suggestion_fail(&suggestion, "mode", err);
}

static bool parse_sort(const char *text, metric_id *out, struct error *err)
{
	AUTO(suggestion_deinit) struct suggestion suggestion = { .typed = text };

	for (metric_id metric = 0; metric < METRIC_COUNT; metric++)
		if (metric_info(metric)->heading)
			suggestion_offer(&suggestion, metric_info(metric)->name);
	return metric_find(text, out) || suggestion_fail(&suggestion, "column", err);
}

static bool parse_format(const char *text, const struct exporter **out, struct error *err)
{
	AUTO(suggestion_deinit) struct suggestion suggestion = { .typed = text };

	for (const struct exporter *exporter = exporters; exporter->name; exporter++)
		suggestion_offer(&suggestion, exporter->name);
	*out = exporter_named(text);
	return *out || suggestion_fail(&suggestion, "format", err);
}

static bool set_query_flag(struct query *query, enum flag_id id, const char *value,
			   struct error *err)
{
	int64_t number = 0;

	switch (id) {
	case FLAG_SINCE:
		query->period.since = value;
		return true;
	case FLAG_UNTIL:
		query->period.until = value;
		return true;
	case FLAG_WINDOW:
		query->period.window = value;
		return true;
	case FLAG_AT:
		query->period.at = value;
		return true;
	case FLAG_LAST:
		return units_parse_duration(value, &query->last_ns, err) &&
		       (query->last_ns > 0 || fail(err, ERR_USAGE, "that is no time at all"));
	case FLAG_BY:
		return parse_grouping(value, query, err);
	case FLAG_BY_ENDPOINT:
		return parse_grouping(value, query, err) &&
		       (query->by == BY_ENDPOINT ||
			fail(err, ERR_USAGE, "this command groups by nothing but endpoint"));
	case FLAG_FUNCTION:
		return parse_grouping("function", query, err);
	case FLAG_THREADS:
		return parse_grouping("thread", query, err);
	case FLAG_COLUMN:
	case FLAG_SORT:
		return parse_sort(value, &query->sort, err);
	case FLAG_LIMIT:
		if (!units_parse_integer(value, 0, INT32_MAX, &number, err))
			return false;
		query->limit = (size_t)number;
		return true;
	case FLAG_MODE:
		return parse_mode(value, &query->mode, err);
	case FLAG_IDLE:
		return parse_mode("wall", &query->mode, err);
	case FLAG_GIL:
		return parse_mode("gil", &query->mode, err);
	case FLAG_MINE:
		query->filter.mine = true;
		return true;
	case FLAG_INCLUDE:
		vec_push(&query->filter.include, value);
		return true;
	case FLAG_EXCLUDE:
		vec_push(&query->filter.exclude, value);
		return true;
	case FLAG_ENDPOINT:
		vec_push(&query->filter.endpoints, value);
		return true;
	case FLAG_THREAD:
		vec_push(&query->filter.threads, value);
		return true;
	default:
		return true;
	}
}

static bool set_pid(struct options *options, const char *text, struct error *err)
{
	int32_t pid;

	if (!units_parse_pid(text, &pid, err))
		return false;
	snprintf(options->decimal_pid, sizeof(options->decimal_pid), "%d", pid);
	options->selector.pid = options->decimal_pid;
	return true;
}

static bool set_flag(struct options *options, enum flag_id id, const char *value, struct error *err)
{
	options->given |= (flag_set)1 << id;
	options->values[id] = value;
	switch (id) {
	case FLAG_PID:
		return set_pid(options, value, err);
	case FLAG_LOCALS:
		options->locals++;
		return true;
	case FLAG_UNIT:
		options->selector.unit = value;
		return true;
	case FLAG_CONTAINER:
		options->selector.container = value;
		return true;
	case FLAG_POD:
		options->selector.pod = value;
		return true;
	case FLAG_SOCKET:
		options->selector.socket = value;
		return true;
	case FLAG_SLOT:
	case FLAG_DUMP_SLOT:
		options->selector.slot = value;
		return true;
	case FLAG_FORMAT:
		return parse_format(value, &options->format, err);
	case FLAG_ALLOW_HOST:
		vec_push(&options->allowed_hosts, value);
		return true;
	case FLAG_TO:
		vec_push(&options->urls, value);
		return true;
	case FLAG_LABEL:
		vec_push(&options->labels, value);
		return true;
	case FLAG_CREDENTIALS:
		options->access.credentials = value;
		return true;
	case FLAG_CA_FILE:
		options->access.ca_file = value;
		return true;
	case FLAG_OUTPUT:
		options->output = value;
		return true;
	default:
		return set_query_flag(&options->query, id, value, err);
	}
}

static bool is_in_set(const void *set, size_t id)
{
	return *(const flag_set *)set >> id & 1;
}

bool options_parse(struct options *options, char *const *words, const char *command,
		   flag_set allowed, struct error *err)
{
	struct args args = { .words = words,
			     .flags = FLAG_TABLE(flags),
			     .foreign = FLAG_TABLE(foreign_flags),
			     .takes = is_in_set,
			     .context = &allowed,
			     .program = "profctl",
			     .command = command };
	struct arg arg;

	*options = (struct options){ .query.sort = SORT_BY_MODE };
	while (args_next(&args, &arg, err)) {
		options->has_dashes = args.after_dashes;
		if (arg.kind == ARG_END)
			return true;
		if (arg.kind == ARG_FLAG &&
		    !set_flag(options, (enum flag_id)arg.index, arg.value, err))
			return wrap(err, "--%s", flags[arg.index].name);
		if (arg.kind == ARG_OPERAND) {
			vec_push(&options->arguments, arg.value);
			options->before_dashes += !args.after_dashes;
		}
	}
	return false;
}

void options_deinit(struct options *options)
{
	vec_deinit(&options->arguments);
	vec_deinit(&options->allowed_hosts);
	vec_deinit(&options->urls);
	vec_deinit(&options->labels);
	filter_deinit(&options->query.filter);
}

bool options_selector(const struct options *options, const char *target, struct selector *out,
		      struct error *err)
{
	const struct selector *given = &options->selector;

	if (!!target + !!given->pid + !!given->unit + (given->container || given->pod) > 1)
		return fail(err, ERR_USAGE,
			    "name one recording: give TARGET, --pid or --unit, or --pod and "
			    "--container");
	// An unset shell variable must not select whichever recording there is.
	if (target && !*target)
		return fail(err, ERR_USAGE, "TARGET is empty. See the recordings: profctl status");
	*out = options->selector;
	out->target = target;
	return true;
}

bool options_share(const struct options *options, enum flag_id id, double *out, struct error *err)
{
	const char *text = options->values[id];
	double percent;

	if (!text)
		return true;
	if (!units_parse_percent(text, &percent, err))
		return wrap(err, "--%s", flags[id].name);
	if (percent > 100)
		return fail(err, ERR_USAGE, "--%s: a share is at most 100%%", flags[id].name);
	*out = percent / 100;
	return true;
}

bool options_depth(const struct options *options, size_t *out, struct error *err)
{
	int64_t depth;

	if (!options->values[FLAG_DEPTH])
		return true;
	if (!units_parse_integer(options->values[FLAG_DEPTH], 0, INT32_MAX, &depth, err))
		return wrap(err, "--depth");
	*out = (size_t)depth;
	return true;
}
