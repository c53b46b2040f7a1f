#include "daemon/cmd/command.h"

#include "common/base/text.h"
#include "daemon/supervisor/config/options.h"
#include "daemon/supervisor/process/identity.h"

#include <getopt.h>

#define DEFAULT_STATE_DIR "/var/lib/profd"
#define FIRST_LONG_CODE 256
#define OPERAND_CODE 1

#define HELP_COLUMN 28

enum effect {
	SELECT_PID,
	SELECT_SERVICE,
	SELECT_ALL,
	SET_OPTION,
	CLEAR_OPTION, /* the one named after "no-" */
	SET_SOCKET,
	SET_STATE_DIR,
	SET_CONFIG,
	SHOW_HELP,
	SHOW_VERSION,
};

static const struct flag {
	const char *name, *value;
	char letter;
	enum effect effect;
	unsigned needs;
	const char *help;
} flags[] = {
	{ "pid", "PID", 'p', SELECT_PID, TAKES_TARGETS, "a process, with its children" },
	{ "unit", "NAME", 0, SELECT_SERVICE, TAKES_TARGETS, "a systemd unit, across its restarts" },
	{ "cgroup", "PATH", 0, SELECT_SERVICE, TAKES_TARGETS, "a cgroup and those below it" },
	{ "all", NULL, 0, SELECT_ALL, TAKES_ALL, "every live recording (detach)" },
	{ "name", "NAME", 0, SET_OPTION, TAKES_OPTIONS, "default: the script, module or unit" },
	{ "label", "KEY=VALUE", 0, SET_OPTION, TAKES_OPTIONS,
	  "kept with the recording; repeatable" },
	{ "rate", "HZ", 'r', SET_OPTION, TAKES_OPTIONS,
	  "samples a second of each busy thread (99)" },
	{ "duration", "TIME", 'd', SET_OPTION, TAKES_OPTIONS, "detach after 30s, 5m, 2h..." },
	{ "max-overhead", "PCT", 0, SET_OPTION, TAKES_OPTIONS,
	  "lower the rate to cost no more (2; 0 = no cap)" },
	{ "nonblocking", NULL, 0, SET_OPTION, TAKES_OPTIONS,
	  "never stop a thread; without BPF, loses samples" },
	{ "no-children", NULL, 0, CLEAR_OPTION, TAKES_OPTIONS, "leave child processes out" },
	{ "trigger", "auto|kernel|ptrace|timer", 0, SET_OPTION, TAKES_OPTIONS,
	  "kernel: only BPF; ptrace: no BPF; timer: no perf" },
	{ "native", NULL, 'n', SET_OPTION, TAKES_OPTIONS, "C, C++, Rust and Cython frames too" },
	{ "timeline", NULL, 0, SET_OPTION, TAKES_OPTIONS, "keep the order of samples, for traces" },
	{ "heap", NULL, 0, SET_OPTION, TAKES_OPTIONS, "sample allocations; writes to the process" },
	{ "heap-interval", "SIZE", 0, SET_OPTION, TAKES_OPTIONS,
	  "mean bytes between heap samples (128K)" },
	{ "no-native", NULL, 0, CLEAR_OPTION, TAKES_OPTIONS, NULL },
	{ "no-timeline", NULL, 0, CLEAR_OPTION, TAKES_OPTIONS, NULL },
	{ "no-heap", NULL, 0, CLEAR_OPTION, TAKES_OPTIONS,
	  "switch it off again; so do --no-native, --no-timeline" },
	{ "socket", "PATH", 0, SET_SOCKET, 0, "or PROFD_SOCKET (" PROTOCOL_DEFAULT_SOCKET ")" },
	{ "state-dir", "DIR", 0, SET_STATE_DIR, 0, "or PROFD_STATE_DIR (" DEFAULT_STATE_DIR ")" },
	{ "config", "FILE", 0, SET_CONFIG, 0, "or PROFD_CONFIG (/etc/profd/profd.conf)" },
	{ "help", NULL, 'h', SHOW_HELP, 0, "show this text" },
	{ "version", NULL, 'V', SHOW_VERSION, 0, "show the version" },
};

/* What people try on profd that is profctl's to do. */
static const char *const profctl_commands[] = {
	"ps", "status", "top", "report", "annotate", "export", "reset",
};

void arguments_print_flags(FILE *out, unsigned takes)
{
	for (const struct flag *it = flags; it < flags + ARRAY_LEN(flags); it++) {
		char letter[] = { '-', it->letter, ',', '\0' };
		AUTO(mem_release)
		char *spelling = xasprintf("%s %s", it->name, it->value ? it->value : "");

		if (!it->help || (it->needs & takes) != it->needs)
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
	for (const struct flag *it = flags; it < flags + ARRAY_LEN(flags); it++)
		if ((it->needs & takes) == it->needs)
			vec_push(&completion->flags,
				 (struct completion_flag){ it->name, it->letter, it->value,
							   it->help, 0 });
}

static bool add_selector(struct arguments *arguments, const char *key, const char *text,
			 struct error *err)
{
	if (!*text)
		return fail(err, ERR_USAGE, "the %s is empty; nothing was touched", key);
	json_array_append_new(arguments->selectors, json_pack("{s:o}", key, protocol_text(text)));
	return true;
}

static bool take_flag(struct arguments *arguments, const struct flag *flag, const char *value,
		      struct error *err)
{
	pid_t pid;

	switch (flag->effect) {
	case SELECT_PID:
		if (!identity_parse_pid(value, &pid, err))
			return false;
		json_array_append_new(arguments->selectors,
				      json_pack("{s:o}", "target", json_sprintf("%d", pid)));
		break;
	case SELECT_SERVICE:
		return add_selector(arguments, flag->name, value, err);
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
	if (identity_parse_pid(word, &(pid_t){ 0 }, NULL))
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

static const struct flag *flag_for(int code)
{
	for (int i = 0; i < (int)ARRAY_LEN(flags); i++)
		if (code && (code == flags[i].letter || code == FIRST_LONG_CODE + i))
			return &flags[i];
	return NULL;
}

static bool take_code(struct arguments *arguments, int code, char **argv, struct error *err)
{
	const struct command *command = arguments->command;
	const struct flag *flag = flag_for(code == ':' || code == '?' ? optopt : code);
	AUTO(mem_release)
	char *see = xasprintf("nothing was touched. See: profd %s%s--help",
			      command ? command->name : "", command ? " " : "");

	if (code == OPERAND_CODE)
		return take_operand(arguments, &argv[optind - 1], err);
	if (!flag && optopt)
		return fail(err, ERR_USAGE, "there is no flag -%c; %s", optopt, see);
	if (!flag)
		return fail(err, ERR_USAGE, "there is no flag %s; %s", argv[optind - 1], see);
	if (code == ':' || code == '?')
		return fail(err, ERR_USAGE, "--%s %s; %s", flag->name,
			    flag->value ? "needs a value" : "takes no value", see);
	if (flag->needs && !command)
		return fail(err, ERR_USAGE, "--%s must follow a command; %s", flag->name, see);
	if (flag->needs && !(flag->needs & command->takes))
		return fail(err, ERR_USAGE, "%s has no flag --%s; %s", command->name, flag->name,
			    see);
	return take_flag(arguments, flag, optarg, err);
}

static bool has_program(const struct arguments *arguments)
{
	return arguments->operands && (arguments->command->takes & TAKES_PROGRAM);
}

static bool take_words(int argc, char **argv, struct arguments *arguments, struct error *err)
{
	struct option options[ARRAY_LEN(flags) + 1] = { 0 };
	AUTO(buffer_deinit) struct buffer letters = { 0 };
	int code;

	// Operands come back in their place, and a missing value is told from a wrong flag.
	buffer_puts(&letters, "-:");
	for (int i = 0; i < (int)ARRAY_LEN(flags); i++) {
		options[i] = (struct option){ flags[i].name, flags[i].value != NULL, NULL,
					      FIRST_LONG_CODE + i };
		if (flags[i].letter)
			buffer_printf(&letters, "%c%s", flags[i].letter, flags[i].value ? ":" : "");
	}
	while (!has_program(arguments) &&
	       (code = getopt_long(argc, argv, letters.data, options, NULL)) != -1)
		if (!take_code(arguments, code, argv, err))
			return false;
	for (int i = optind; i < argc && !has_program(arguments); i++)
		if (!take_operand(arguments, &argv[i], err))
			return false;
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

bool arguments_parse(int argc, char **argv, struct arguments *out, struct error *err)
{
	struct daemon_paths *paths = &out->paths;

	*out = (struct arguments){ .selectors = json_array(), .options = json_object() };
	if (!take_words(argc, argv, out, err) || !check_complete(out, err))
		return false;
	paths->socket = protocol_socket_path(paths->socket);
	paths->state_dir = path_from(paths->state_dir, "PROFD_STATE_DIR", DEFAULT_STATE_DIR);
	paths->config = path_from(paths->config, "PROFD_CONFIG", NULL);
	return true;
}

void arguments_deinit(struct arguments *arguments)
{
	json_decref(arguments->selectors);
	json_decref(arguments->options);
}
