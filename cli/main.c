/* profctl: picks the subcommand, and turns its result into an exit status. */
#include "cli/cmd/command.h"
#include "common/base/log.h"
#include "common/base/suggest.h"
#include "common/base/text.h"
#include "common/complete/complete.h"

#include <langinfo.h>
#include <locale.h>

#define EXIT_USAGE 2

const struct command *const commands[] = {
	&ps_command,	   &status_command,   &top_command,	&report_command,
	&annotate_command, &tree_command,     &slow_command,	&dump_command,
	&tasks_command,	   &timeline_command, &diff_command,	&export_command,
	&record_command,   &merge_command,    &leaks_command,	&peak_command,
	&growth_command,   &census_command,   &holders_command, &memory_command,
	&exits_command,	   &history_command,  &mark_command,	&window_command,
	&reset_command,	   &push_command,     &serve_command,	NULL,
};

/* What people will type here that belongs to the other program. */
static const char *const daemon_commands[] = { "attach", "run",	 "detach", "pause",
					       "resume", "stop", "doctor" };

static void print_overview(FILE *out)
{
	fputs("Usage: profctl COMMAND [TARGET] [FLAGS]\n\n"
	      "Shows where the Python programs that profd records spend time and memory.\n\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; commands[i]; i++)
		fprintf(out, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\nTARGET is a pid, a recording's name or a saved .profd file. Leave it out when\n"
	      "there is one recording.\n\n"
	      "Examples:\n"
	      "  profctl ps                      find the process\n"
	      "  sudo profd attach 8597          start recording it\n"
	      "  profctl top                     watch its hottest lines\n"
	      "  profctl export -o web.pstats    save them for snakeviz\n\n"
	      "More: profctl COMMAND --help, profctl --version, man profctl\n",
	      out);
}

static void print_flag(const struct flag *flag)
{
	AUTO(mem_release)
	char *spelling = xasprintf("--%s %s", flag->name, flag->value ? flag->value : "");

	if (flag->letter)
		printf("  -%c, %-18s %s\n", flag->letter, spelling, flag->help);
	else
		printf("      %-18s %s\n", spelling, flag->help);
}

static void print_help(const struct command *command)
{
	printf("Usage: profctl %s %s%s[FLAGS]\n\n%s\nFlags:\n", command->name, command->arguments,
	       *command->arguments ? " " : "", command->description);
	for (size_t i = 0; i < command->own_flags.count; i++)
		if (flag_at(command->own_flags, i)->help)
			print_flag(flag_at(command->own_flags, i));
	for (enum flag_id id = 0; id < FLAG_COUNT; id++)
		if ((command->flags | FLAGS_ALWAYS) >> id & 1)
			print_flag(&flags[id]);
	if (command->more_help)
		command->more_help();
	printf("\nExamples:\n%s", command->examples);
}

static bool find_command(const char *name, const struct command **out, struct error *err)
{
	AUTO(suggestion_deinit) struct suggestion suggestion = { .typed = name };

	for (size_t i = 0; commands[i]; i++) {
		*out = commands[i];
		if (text_equal(name, commands[i]->name))
			return true;
		suggestion_offer(&suggestion, commands[i]->name);
	}
	for (size_t i = 0; i < ARRAY_LEN(daemon_commands); i++)
		if (text_equal(name, daemon_commands[i]))
			return fail(err, ERR_USAGE,
				    "%s is a command of profd. See: profd %s --help", name, name);
	if (name[0] == '-')
		return fail(err, ERR_USAGE, "expected a command before %s. See: profctl --help",
			    name);
	suggestion_fail(&suggestion, "command", err);
	return false;
}

/* Lets --socket come first, as an alias puts it, by moving the command in front of it. */
static void hoist_command(char **args)
{
	size_t at = text_equal(args[0], "--socket") ? 2 : text_starts_with(args[0], "--socket=");

	if (at && args[1] && args[at]) {
		char *command = args[at];

		memmove(args + 1, args, at * sizeof(*args));
		args[0] = command;
	}
}

static bool dispatch(char **args, enum finding *out_found, struct error *err)
{
	AUTO(options_deinit) struct options options = { 0 };
	const struct command *command;

	hoist_command(args);
	bool help =
		text_equal(*args, "help") || text_equal(*args, "--help") || text_equal(*args, "-h");

	if (text_equal(*args, "--version") || text_equal(*args, "-V"))
		return puts("profctl " PROFD_VERSION) >= 0 || fail_errno(err, "writing");
	if (help && !*++args) {
		print_overview(stdout);
		return true;
	}
	if (!find_command(*args, &command, err))
		return false;
	if (command->run_words && !help) {
		bool ok = command->run_words(args, &help, err);

		if (help)
			print_help(command);
		return ok;
	}
	if (!options_parse(&options, args + 1, command->name, command->flags | FLAGS_ALWAYS, err))
		return false;
	if (help || options.given & FLAG(HELP)) {
		print_help(command);
		return true;
	}
	if (options.arguments.len > command->max_arguments)
		return fail(err, ERR_USAGE, "unexpected argument \"%s\". See: profctl %s --help",
			    options_argument(&options, command->max_arguments), command->name);
	return command->judge ? command->judge(&options, out_found, err)
			      : command->run(&options, err);
}

/* Output is UTF-8 even where no locale is set, as under cron; widths need the library to agree. */
static void choose_locale(void)
{
	if (!setlocale(LC_CTYPE, "") || !text_equal(nl_langinfo(CODESET), "UTF-8"))
		setlocale(LC_CTYPE, "C.UTF-8");
}

int main(int argc, char **argv)
{
	struct error err;

	log_init("profctl");
	// Otherwise jansson takes a lack of memory for a missing member, or for bad input.
	json_set_alloc_funcs(xmalloc, free);
	choose_locale();
	if (argc < 2) {
		print_overview(stderr);
		return EXIT_USAGE;
	}
	if (text_equal(argv[1], COMPLETE_FLAG)) {
		command_complete(argv + 2);
		return EXIT_SUCCESS;
	}
	enum finding found = FOUND_NOTHING;
	bool ok = dispatch(argv + 1, &found, &err);

	if ((fflush(stdout) != 0 || ferror(stdout)) && ok)
		ok = fail_errno(&err, "writing standard output");
	if (ok)
		return (int)found;
	log_line("%s", err.message);
	return err.kind == ERR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}
