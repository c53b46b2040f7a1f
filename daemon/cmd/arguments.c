#include "daemon/cmd/command.h"

#include "common/base/args.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "daemon/supervisor/config/options.h"

#include <systemd/sd-daemon.h>

#define DEFAULT_STATE_DIR "/var/lib/profd"
#define HELP_COLUMN 28

enum effect {
	SELECT_PID,
	SELECT_SERVICE,
	SELECT_IN_POD,
	SELECT_ALL,
	SET_OPTION,
	CLEAR_OPTION, /* the one named after "no-" */
	SET_SOCKET,
	SET_STATE_DIR,
	SET_CONFIG,
	SHOW_HELP,
	SHOW_VERSION,
};

static const struct entry {
	struct flag flag;
	enum effect effect;
	unsigned needs;
} flags[] = {
	{ { "pid", 'p', "PID", "a process, with its children" }, SELECT_PID, TAKES_TARGETS },
	{ { "unit", 0, "NAME", "a systemd unit, across its restarts" },
	  SELECT_SERVICE,
	  TAKES_TARGETS },
	{ { "cgroup", 0, "PATH", "a cgroup and those below it" }, SELECT_SERVICE, TAKES_TARGETS },
	{ { "container", 0, "NAME|ID", "a container, across its restarts" },
	  SELECT_IN_POD,
	  TAKES_TARGETS },
	{ { "pod", 0, "[NAMESPACE/]NAME", "a pod; with --container, only that one of it" },
	  SELECT_IN_POD,
	  TAKES_TARGETS },
	{ { "all", 0, NULL, "every live recording (detach)" }, SELECT_ALL, TAKES_ALL },
	{ { "name", 0, "NAME", "default: the script, module, unit or container" },
	  SET_OPTION,
	  TAKES_OPTIONS },
	{ { "label", 0, "KEY=VALUE", "kept with the recording; repeatable" },
	  SET_OPTION,
	  TAKES_OPTIONS },
	{ { "rate", 'r', "HZ", "samples a second of each busy thread (99)" },
	  SET_OPTION,
	  TAKES_OPTIONS },
	{ { "duration", 'd', "TIME", "detach after 30s, 5m, 2h..." }, SET_OPTION, TAKES_OPTIONS },
	{ { "max-overhead", 0, "PCT", "lower the rate to cost no more (2; 0 = no cap)" },
	  SET_OPTION,
	  TAKES_OPTIONS },
	{ { "nonblocking", 0, NULL, "never stop a thread; without BPF, loses samples" },
	  SET_OPTION,
	  TAKES_OPTIONS },
	{ { "no-endpoints", 0, NULL, "do not look for requests and their routes" },
	  CLEAR_OPTION,
	  TAKES_OPTIONS },
	{ { "no-children", 0, NULL, "leave child processes out" }, CLEAR_OPTION, TAKES_OPTIONS },
	{ { "trigger", 0, "auto|kernel|ptrace|timer",
	    "kernel: only BPF; ptrace: no BPF; timer: no perf" },
	  SET_OPTION,
	  TAKES_OPTIONS },
	{ { "native", 'n', NULL, "C, C++, Rust and Cython frames too" },
	  SET_OPTION,
	  TAKES_OPTIONS },
	{ { "timeline", 0, NULL, "keep the order of samples, for traces" },
	  SET_OPTION,
	  TAKES_OPTIONS },
	{ { "heap", 0, NULL, "sample allocations; writes to the process" },
	  SET_OPTION,
	  TAKES_OPTIONS },
	{ { "heap-interval", 0, "SIZE", "mean bytes between heap samples (128K)" },
	  SET_OPTION,
	  TAKES_OPTIONS },
	{ { "no-native", 0, NULL, NULL }, CLEAR_OPTION, TAKES_OPTIONS },
	{ { "no-timeline", 0, NULL, NULL }, CLEAR_OPTION, TAKES_OPTIONS },
	{ { "no-heap", 0, NULL, "switch it off again; so do --no-native, --no-timeline" },
	  CLEAR_OPTION,
	  TAKES_OPTIONS },
	{ { "socket", 0, "PATH", "or PROFD_SOCKET (root: " PLACES_SYSTEM_SOCKET ")" },
	  SET_SOCKET,
	  0 },
	{ { "state-dir", 0, "DIR", "or PROFD_STATE_DIR (root: " DEFAULT_STATE_DIR ")" },
	  SET_STATE_DIR,
	  0 },
	{ { "config", 0, "FILE", "or PROFD_CONFIG (root: /etc/profd/profd.conf)" }, SET_CONFIG, 0 },
	{ { "help", 'h', NULL, "show this text" }, SHOW_HELP, 0 },
	{ { "version", 'V', NULL, "show the version" }, SHOW_VERSION, 0 },
};

/* What people try on profd that is profctl's to do. */
static const char *const profctl_commands[] = {
	"ps",	   "status", "top",	 "report", "annotate", "tree",	 "slow",
	"dump",	   "tasks",  "timeline", "diff",   "export",   "record", "merge",
	"leaks",   "peak",   "growth",	 "census", "holders",  "memory", "exits",
	"history", "mark",   "window",	 "reset",  "push",
};

void arguments_print_flags(FILE *out, unsigned takes)
{
	for (size_t i = 0; i < ARRAY_LEN(flags); i++) {
		const struct flag *it = &flags[i].flag;
		char letter[] = { '-', it->letter, ',', '\0' };
		AUTO(mem_release)
		char *spelling = xasprintf("%s %s", it->name, it->value ? it->value : "");

		if (!it->help || (flags[i].needs & takes) != flags[i].needs)
			continue;
		int column = fprintf(out, "  %3s --%s", it->letter ? letter : "", spelling);

		// The help of a flag that is too long for its column goes on the next line.
		if (column >= HELP_COLUMN) {
			fputc('\n', out);
			column = 0;
		}
		fprintf(out, "%*s%s\n", HELP_COLUMN - column, "", it->help);
	}
}

void arguments_list_flags(struct completion *completion, unsigned takes)
{
	for (size_t i = 0; i < ARRAY_LEN(flags); i++) {
		const struct flag *it = &flags[i].flag;

		if ((flags[i].needs & takes) == flags[i].needs)
			vec_push(&completion->flags,
				 (struct completion_flag){ it->name, it->letter, it->value,
							   it->help, 0 });
	}
}

static bool add_selector(struct arguments *arguments, const char *key, const char *text,
			 struct error *err)
{
	if (!*text)
		return fail(err, ERR_USAGE, "the %s is empty; nothing was touched", key);
	json_array_append_new(arguments->selectors, json_pack("{s:o}", key, protocol_text(text)));
	return true;
}

/* A --pod and a --container that stand side by side are one target. */
static bool add_pod_selector(struct arguments *arguments, const char *key, const char *text,
			     struct error *err)
{
	json_t *last =
		json_array_get(arguments->selectors, json_array_size(arguments->selectors) - 1);
	const char *partner = text_equal(key, "pod") ? "container" : "pod";

	if (!*text || json_object_size(last) != 1 || !json_object_get(last, partner))
		return add_selector(arguments, key, text, err);
	json_object_set_new(last, key, protocol_text(text));
	return true;
}

static bool take_flag(struct arguments *arguments, const struct entry *entry, const char *value,
		      struct error *err)
{
	const struct flag *flag = &entry->flag;
	pid_t pid;

	switch (entry->effect) {
	case SELECT_PID:
		if (!units_parse_pid(value, &pid, err))
			return false;
		json_array_append_new(arguments->selectors,
				      json_pack("{s:o}", "target", json_sprintf("%d", pid)));
		break;
	case SELECT_SERVICE:
		return add_selector(arguments, flag->name, value, err);
	case SELECT_IN_POD:
		return add_pod_selector(arguments, flag->name, value, err);
	case SELECT_ALL:
		arguments->all = true;
		break;
	case SET_OPTION:
		return options_parse(arguments->options, flag->name, flag->value ? value : "yes",
				     err) ||
		       fail(err, ERR_USAGE, "--%s: %s; nothing was touched", flag->name,
			    err->message);
	case CLEAR_OPTION:
		return options_parse(arguments->options, flag->name + strlen("no-"), "no", err);
	case SET_SOCKET:
		arguments->paths.socket = value;
		break;
	case SET_STATE_DIR:
		arguments->paths.state_dir = value;
		break;
	case SET_CONFIG:
		arguments->paths.config = value;
		break;
	case SHOW_HELP:
		arguments->help = true;
		break;
	case SHOW_VERSION:
		arguments->version = true;
		break;
	}
	return true;
}

static bool take_command(struct arguments *arguments, const char *word, struct error *err)
{
	if (text_equal(word, "help")) {
		arguments->help = true;
		return true;
	}
	for (const struct command *it = commands; it->name; it++)
		if (text_equal(word, it->name))
			arguments->command = it;
	if (arguments->command)
		return true;
	for (size_t i = 0; i < ARRAY_LEN(profctl_commands); i++)
		if (text_equal(word, profctl_commands[i]))
			return fail(err, ERR_USAGE,
				    "profd records and profctl shows. Try: profctl %s", word);
	if (units_parse_pid(word, &(pid_t){ 0 }, NULL))
		return fail(err, ERR_USAGE, "a command is missing. Try: profd attach %s", word);
	return fail(err, ERR_USAGE, "there is no command \"%s\". See: profd --help", word);
}

/* `at` is the word's place in argv, which ends with a NULL. */
static bool take_operand(struct arguments *arguments, char **at, struct error *err)
{
	const struct command *command = arguments->command;

	if (!command)
		return take_command(arguments, *at, err);
	if (command->takes & TAKES_TARGETS)
		return add_selector(arguments, "target", *at, err);
	if (arguments->operands || !(command->takes & (TAKES_PROGRAM | TAKES_PID)))
		return fail(err, ERR_USAGE, "%s does not take \"%s\". See: profd %s --help",
			    command->name, *at, command->name);
	arguments->operands = at;
	return true;
}

static bool takes_flag(const void *context, size_t index)
{
	const struct arguments *arguments = context;

	return !flags[index].needs ||
	       (arguments->command && flags[index].needs & arguments->command->takes);
}

static bool has_program(const struct arguments *arguments)
{
	return arguments->operands && (arguments->command->takes & TAKES_PROGRAM);
}

static bool take_words(char **argv, struct arguments *arguments, struct error *err)
{
	struct args args = { argv + 1, FLAG_TABLE(flags), .takes = takes_flag, .context = arguments,
			     .program = "profd" };
	struct arg arg = { .kind = ARG_FLAG };

	while (arg.kind != ARG_END && !has_program(arguments)) {
		args.command = arguments->command ? arguments->command->name : NULL;
		if (!args_next(&args, &arg, err) ||
		    (arg.kind == ARG_FLAG &&
		     !take_flag(arguments, &flags[arg.index], arg.value, err)) ||
		    (arg.kind == ARG_OPERAND &&
		     !take_operand(arguments, argv + (args.words - argv) - 1, err)))
			return false;
	}
	return true;
}

static bool check_complete(const struct arguments *arguments, struct error *err)
{
	const struct command *command = arguments->command;
	size_t targets = json_array_size(arguments->selectors);

	if (!command || arguments->help || arguments->version)
		return true;
	if ((command->takes & TAKES_PROGRAM) && !arguments->operands)
		return fail(err, ERR_USAGE,
			    "run needs a command, as in: profd run -- python3 job.py");
	if ((command->takes & TAKES_TARGETS) && !targets && !arguments->all)
		return fail(err, ERR_USAGE,
			    "%s needs a pid, a recording's name%s or --unit NAME. See: %s",
			    command->name, command->takes & TAKES_ALL ? ", --all" : "",
			    command->takes & TAKES_OPTIONS ? "profctl ps" : "profctl status");
	if (targets && arguments->all)
		return fail(err, ERR_USAGE, "give either --all or targets; nothing was changed");
	return true;
}

static const char *path_from(const char *flag, const char *variable, const char *otherwise)
{
	const char *path = flag ? flag : getenv(variable);

	return path && *path ? path : otherwise;
}

void arguments_complete_paths(struct daemon_paths *paths)
{
	const char *named = places_named_socket(paths->socket);
	// A service that systemd hands a socket is the system's daemon, whoever runs it.
	const struct own_places *own = named || sd_listen_fds(false) > 0 ? NULL : places_own();

	paths->own = own;
	paths->socket = own ? own->socket : named ?: PLACES_SYSTEM_SOCKET;
	paths->state_dir = path_from(paths->state_dir, "PROFD_STATE_DIR",
				     own ? own->state_dir : DEFAULT_STATE_DIR);
	paths->config = path_from(paths->config, "PROFD_CONFIG", NULL);
}

bool arguments_parse(int argc, char **argv, struct arguments *out, struct error *err)
{
	*out = (struct arguments){ .selectors = json_array(), .options = json_object() };
	if ((argc > 0 && !take_words(argv, out, err)) || !check_complete(out, err))
		return false;
	arguments_complete_paths(&out->paths);
	return true;
}

void arguments_deinit(struct arguments *arguments)
{
	json_decref(arguments->selectors);
	json_decref(arguments->options);
}
