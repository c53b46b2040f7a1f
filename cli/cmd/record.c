/* py-spy's `record` command line, on top of a session and `export`. */
#include "cli/cmd/command.h"
#include "cli/export/output.h"
#include "cli/inquiry/session.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <unistd.h>

#define DEFAULT_RATE_HZ 100

/* What a flag does. Those of py-spy that change nothing here are still taken. */
enum effect {
	SET_PID,
	SET_OUTPUT,
	SET_FORMAT,
	SET_DURATION,
	SET_RATE,
	SET_SUBPROCESSES,
	SET_FUNCTIONS,
	SET_NO_LINE_NUMBERS,
	SET_THREADS,
	SET_IDLE,
	SET_GIL,
	SET_NATIVE,
	SET_NONBLOCKING,
	SET_SOCKET,
	SET_HELP,
	SET_NOTHING,
};

/* Those without help are in the list of common flags, or are hidden by py-spy too. */
static const struct {
	struct flag flag;
	enum effect effect;
} record_flags[] = {
	{ { "pid", 'p', "PID", "the process, in decimal or hex" }, SET_PID },
	{ { "output", 'o', "FILE", "by default it makes up a name and prints it" }, SET_OUTPUT },
	{ { "format", 'f', "FORMAT",
	    "flamegraph (the default), raw, speedscope, chrometrace,\n"
	    "                         or as export" },
	  SET_FORMAT },
	{ { "duration", 'd', "SECONDS", "by default, until Ctrl-C or the process exits" },
	  SET_DURATION },
	{ { "rate", 'r', "HZ", "samples a second (100)" }, SET_RATE },
	{ { "subprocesses", 's', NULL, "its descendants too" }, SET_SUBPROCESSES },
	{ { "function", 'F', NULL, "add up each function's lines" }, SET_FUNCTIONS },
	{ { "nolineno", 0, NULL, "the same as --function" }, SET_NO_LINE_NUMBERS },
	{ { "threads", 't', NULL, "a root frame for each thread" }, SET_THREADS },
	{ { "idle", 'i', NULL, "count waiting as well as CPU time" }, SET_IDLE },
	{ { "gil", 'g', NULL, "count only the time of the thread that holds the GIL" }, SET_GIL },
	{ { "native", 'n', NULL, "C, C++, Rust and Cython frames too" }, SET_NATIVE },
	{ { "nonblocking", 0, NULL, "never stop the process, at some cost in accuracy" },
	  SET_NONBLOCKING },
	{ { "full-filenames", 0, NULL, "keep whole paths, as profd always does" }, SET_NOTHING },
	{ { "hideprogress", 0, NULL, NULL }, SET_NOTHING },
	{ { "capture", 0, NULL, NULL }, SET_NOTHING },
	{ { "socket", 0, "PATH", NULL }, SET_SOCKET },
	{ { "help", 'h', NULL, NULL }, SET_HELP },
};

struct request {
	struct session *session;
	struct options export;
	bool functions, threads, help;
};

static bool parse_format(const char *name, const struct exporter **out, struct error *err)
{
	*out = exporter_named(name);
	if (*out && (*out)->uses & USES_HEAP)
		return fail(err, ERR_UNSUPPORTED,
			    "%s needs the heap. Use profd attach --heap, and then profctl export",
			    name);
	return *out ||
	       fail(err, ERR_USAGE, "unknown format \"%s\". See: profctl export --help", name);
}

static bool take_value(struct request *request, enum effect effect, const char *value,
		       struct error *err)
{
	struct session *session = request->session;

	switch (effect) {
	case SET_PID:
		return units_parse_pid(value, &session->pid, err);
	case SET_FORMAT:
		return parse_format(value, &request->export.format, err);
	case SET_RATE:
		return units_parse_integer(value, 1, INT32_MAX, &session->rate_hz, err);
	case SET_DURATION:
		return text_equal(value, "unlimited") ||
		       (units_parse_duration(value, &session->duration_ns, err) &&
			(session->duration_ns || fail(err, ERR_USAGE, "that is no time at all")));
	case SET_OUTPUT:
		request->export.output = value;
		return true;
	default:
		session->socket = request->export.selector.socket = value;
		return true;
	}
}

static void take_switch(struct request *request, enum effect effect)
{
	request->session->children |= effect == SET_SUBPROCESSES;
	request->session->nonblocking |= effect == SET_NONBLOCKING;
	request->functions |= effect == SET_FUNCTIONS || effect == SET_NO_LINE_NUMBERS;
	request->threads |= effect == SET_THREADS;
	request->help |= effect == SET_HELP;
	request->session->native |= effect == SET_NATIVE;
	if (effect == SET_IDLE && request->export.query.mode != MODE_GIL)
		request->export.query.mode = MODE_WALL;
	if (effect == SET_GIL)
		request->export.query.mode = MODE_GIL;
	if (effect == SET_NO_LINE_NUMBERS)
		log_line("--nolineno: a function's lines are added up, and its first line is still "
			 "shown");
}

/* The first operand begins the command, whose flags are its own. */
static bool parse(struct request *request, char **words, struct error *err)
{
	struct args args = { words + 1, FLAG_TABLE(record_flags), .program = "profctl",
			     .command = "record" };
	struct arg arg;

	for (;;) {
		if (!args_next(&args, &arg, err))
			return false;
		if (arg.kind != ARG_FLAG)
			break;
		if (!*arg.value)
			take_switch(request, record_flags[arg.index].effect);
		else if (!take_value(request, record_flags[arg.index].effect, arg.value, err))
			return wrap(err, "--%s", record_flags[arg.index].flag.name);
	}
	request->session->command =
		arg.kind == ARG_OPERAND ? words + (args.words - words) - 1 : NULL;
	return request->help || !request->session->pid != !request->session->command ||
	       fail(err, ERR_USAGE,
		    "give either --pid PID or a command. See: profctl record --help");
}

/* An export has one grouping, where py-spy has three switches. */
static void choose_grouping(struct request *request)
{
	bool children = request->session->children;

	request->export.query.by = request->functions ? BY_FUNCTION
				   : request->threads ? BY_THREAD
				   : children	      ? BY_PROCESS
						      : BY_LINE;
	if (request->functions && request->threads)
		log_line("--threads: not together with --function, so the threads are added up");
	if (children && request->export.query.by != BY_PROCESS)
		log_line("--subprocesses: they are recorded, but get no root frame of their own "
			 "beside --function or --threads");
}

static bool run_words(char **words, bool *out_help, struct error *err)
{
	AUTO(session_deinit) struct session session = { .rate_hz = DEFAULT_RATE_HZ };
	struct request request = { .session = &session, .export.query.sort = SORT_BY_MODE };
	struct options *export = &request.export;

	if (!parse(&request, words, err))
		return false;
	*out_help = request.help;
	if (request.help)
		return true;
	if (!export->format && !parse_format("flamegraph", &export->format, err))
		return false;
	if (export->output && !text_equal(export->output, "-") &&
	    access(export->output, F_OK) < 0) {
		// Better to learn now than after the recording that the folder is missing.
		AUTO(output_deinit) struct output trial = { 0 };

		if (!output_open(&trial, export->output, err))
			return false;
	}
	session.timeline = export->format->uses & USES_STEPS;
	if (!session.timeline)
		choose_grouping(&request);
	if (!session_start(&session, err) || !session_finish(&session, err))
		return false;
	AUTO(mem_release) char *pid = xasprintf("%d", session.pid);

	export->selector.pid = pid;
	export->query.filter.pid = session.children ? 0 : session.pid;
	export->query.period =
		(struct period){ .since_ns = session.since_ns, .until_ns = session.until_ns };
	if (!export_command.run(export, err))
		return false;
	if (export->output && !text_equal(export->output, "-") && !export->format->note)
		log_line("wrote %s to %s", export->format->name, export->output);
	return true;
}

const struct command record_command = {
	.name = "record",
	.arguments = "--pid PID | -- COMMAND...",
	.summary = "record and write a file, with py-spy's flags",
	.description =
		"Samples a process or a command, and writes a file. It needs the right to attach,\n"
		"unless the process is recorded already; that recording stays as it is.\n",
	.examples = "  sudo profctl record -o profile.svg --pid 8597 -d 30\n"
		    "  sudo profctl record -f speedscope -o run.json -s -- python train.py\n",
	.own_flags = { record_flags, ARRAY_LEN(record_flags), sizeof(*record_flags) },
	.run_words = run_words,
};
