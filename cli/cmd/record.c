/* py-spy's `record` command line, on top of a session and `export`. */
#include "cli/cmd/command.h"
#include "cli/export/output.h"
#include "cli/inquiry/session.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <getopt.h>
#include <unistd.h>

#define DEFAULT_RATE_HZ 100

enum {
	OPTION_FULL_FILENAMES = 0x100,
	OPTION_NO_LINE_NUMBERS,
	OPTION_NONBLOCKING,
	OPTION_OF_NO_EFFECT,
	OPTION_SOCKET,
};

static const char letters[] = "+:p:o:f:d:r:sFtginh";

static const struct option long_options[] = {
	{ "pid", required_argument, NULL, 'p' },
	{ "output", required_argument, NULL, 'o' },
	{ "format", required_argument, NULL, 'f' },
	{ "duration", required_argument, NULL, 'd' },
	{ "rate", required_argument, NULL, 'r' },
	{ "subprocesses", no_argument, NULL, 's' },
	{ "function", no_argument, NULL, 'F' },
	{ "threads", no_argument, NULL, 't' },
	{ "gil", no_argument, NULL, 'g' },
	{ "idle", no_argument, NULL, 'i' },
	{ "native", no_argument, NULL, 'n' },
	{ "help", no_argument, NULL, 'h' },
	{ "full-filenames", no_argument, NULL, OPTION_FULL_FILENAMES },
	{ "nolineno", no_argument, NULL, OPTION_NO_LINE_NUMBERS },
	{ "nonblocking", no_argument, NULL, OPTION_NONBLOCKING },
	// py-spy does not list these two, which only quieten it.
	{ "hideprogress", no_argument, NULL, OPTION_OF_NO_EFFECT },
	{ "capture", no_argument, NULL, OPTION_OF_NO_EFFECT },
	{ "socket", required_argument, NULL, OPTION_SOCKET },
	{ 0 },
};

struct request {
	struct session *session;
	struct options export;
	bool functions, threads, help;
};

static bool parse_pid(const char *text, int32_t *out, struct error *err)
{
	char *end;
	long pid = strtol(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);

	*out = (int32_t)pid;
	return (!*end && pid > 0 && pid <= INT32_MAX) ||
	       fail(err, ERR_USAGE, "--pid: \"%s\" is not a process id", text);
}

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

static bool take_value(struct request *request, int option, const char *value, struct error *err)
{
	struct session *session = request->session;

	switch (option) {
	case 'p':
		return parse_pid(value, &session->pid, err);
	case 'f':
		return parse_format(value, &request->export.format, err);
	case 'r':
		return units_parse_integer(value, 1, INT32_MAX, &session->rate_hz, err) ||
		       wrap(err, "--rate");
	case 'd':
		if (text_equal(value, "unlimited"))
			return true;
		if (!units_parse_duration(value, &session->duration_ns, err))
			return wrap(err, "--duration");
		return session->duration_ns ||
		       fail(err, ERR_USAGE, "--duration: that is no time at all");
	case 'o':
		request->export.output = value;
		return true;
	default:
		session->socket = request->export.selector.socket = value;
		return true;
	}
}

static void take_switch(struct request *request, int option)
{
	request->session->children |= option == 's';
	request->session->nonblocking |= option == OPTION_NONBLOCKING;
	request->functions |= option == 'F' || option == OPTION_NO_LINE_NUMBERS;
	request->threads |= option == 't';
	request->help |= option == 'h';
	request->session->native |= option == 'n';
	if (option == 'i' && request->export.query.mode != MODE_GIL)
		request->export.query.mode = MODE_WALL;
	if (option == 'g')
		request->export.query.mode = MODE_GIL;
	if (option == OPTION_NO_LINE_NUMBERS)
		log_line("--nolineno: a function's lines are added up, and its first line is still "
			 "shown");
}

static bool parse(struct request *request, char **words, struct error *err)
{
	int count = 0, option;

	while (words[count])
		count++;
	opterr = 0;
	while ((option = getopt_long(count, words, letters, long_options, NULL)) >= 0) {
		if (option == '?' && optopt && optopt < OPTION_FULL_FILENAMES &&
		    !strchr(letters, optopt))
			return fail(err, ERR_USAGE, "unknown flag -%c. See: profctl record --help",
				    optopt);
		if (option == '?' || option == ':')
			return fail(err, ERR_USAGE,
				    option == '?' ? "unknown flag %s. See: profctl record --help"
						  : "%s needs a value",
				    words[optind - 1]);
		if (!optarg)
			take_switch(request, option);
		else if (!take_value(request, option,
				     optarg + (*optarg == '=' && optarg != words[optind - 1]), err))
			return false;
	}
	request->session->command = optind < count ? words + optind : NULL;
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

static void list_flags(void)
{
	puts("  -p, --pid PID          the process, in decimal or hex\n"
	     "  -o, --output FILE      by default it makes up a name and prints it\n"
	     "  -f, --format FORMAT    flamegraph (the default), raw, speedscope, chrometrace,\n"
	     "                         or as export\n"
	     "  -d, --duration SECONDS by default, until Ctrl-C or the process exits\n"
	     "  -r, --rate HZ          samples a second (100)\n"
	     "  -s, --subprocesses     its descendants too\n"
	     "  -F, --function         add up each function's lines; so does --nolineno\n"
	     "  -t, --threads          a root frame for each thread\n"
	     "  -i, --idle             count waiting as well as CPU time\n"
	     "      --nonblocking      never stop the process, at some cost in accuracy\n"
	     "      --full-filenames   keep whole paths, as profd always does\n"
	     "  -g, --gil              count only the time of the thread that holds the GIL\n"
	     "  -n, --native           C, C++, Rust and Cython frames too");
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
	.more_help = list_flags,
	.own_flags = long_options,
	.run_words = run_words,
};
