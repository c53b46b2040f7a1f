#include "daemon/cmd/command.h"

#include "common/base/log.h"
#include "common/base/text.h"

#define ALL_FLAGS (~0U)

static int command_serve(const struct arguments *arguments)
{
	struct error err;

	return supervisor_run(&arguments->paths, &err) ? EXIT_SUCCESS : command_failed(&err);
}

const struct command commands[] = {
	{ "attach", "TARGET... [FLAGS]", "start recording; starts the daemon if none answers",
	  "Returns once sampling runs. A process that is recorded already takes the new flags.\n\n"
	  "  sudo profd attach 4711\n"
	  "  sudo profd attach --unit web --label env=prod\n"
	  "  sudo profd attach --container api --heap\n"
	  "  sudo profd attach web -r 500 -d 30s\n",
	  TAKES_TARGETS | TAKES_OPTIONS, command_attach },
	{ "run", "[FLAGS] -- CMD...", "record a command from its first line",
	  "Needs no root. Under sudo, CMD runs as you. profd exits as CMD does.\n\n"
	  "  profd run -- python3 job.py --fast\n"
	  "  sudo profd run --name tests -r 500 -- python3 -m pytest\n",
	  TAKES_PROGRAM | TAKES_OPTIONS, command_run },
	{ "detach", "TARGET... | --all", "end a recording; its data stays",
	  "Returns once the last samples are stored.\n\n"
	  "  sudo profd detach web\n",
	  TAKES_TARGETS | TAKES_ALL, command_detach },
	{ "pause", "TARGET...", "let go of the processes, so that gdb can attach",
	  "Returns once they are free.\n\n"
	  "  sudo profd pause 4711 && sudo gdb -p 4711\n",
	  TAKES_TARGETS, command_pause },
	{ "resume", "TARGET...", "go on after a pause",
	  "Returns once sampling runs.\n\n"
	  "  sudo profd resume 4711\n",
	  TAKES_TARGETS, command_resume },
	{ "serve", "", "be the daemon, in the foreground",
	  "SIGHUP reloads the configuration. Without root it records your own processes:\n\n"
	  "  profd serve\n",
	  0, command_serve },
	{ "stop", "", "stop the daemon",
	  "Live recordings go on when it next starts. To end them too:\n\n"
	  "  sudo profd detach --all && sudo profd stop\n",
	  0, command_stop },
	{ "doctor", "[PID]", "will it work here and, if not, what fixes it",
	  "Touches no process. Exits 1 if something is in the way.\n\n"
	  "  sudo profd doctor 4711\n",
	  TAKES_PID, command_doctor },
	{ 0 },
};

static void print_overview(FILE *out)
{
	fputs("Usage: profd COMMAND [FLAGS]\n\n"
	      "Records where running Python programs spend CPU and memory. profctl shows it.\n\n"
	      "Commands:\n",
	      out);
	for (const struct command *it = commands; it->name; it++)
		fprintf(out, "  %-6s %-18s %s\n", it->name, it->synopsis, it->summary);
	fputs("\nA TARGET is a pid, a recording's name, --unit NAME, --cgroup PATH,\n"
	      "--container NAME or --pod NAME.\n\nFlags:\n",
	      out);
	arguments_print_flags(out, ALL_FLAGS);
	fputs("\nExamples:\n"
	      "  sudo profd attach 4711 && profctl top\n"
	      "  sudo profd attach --unit web -d 10m\n"
	      "  profd run -- python3 job.py && profctl report\n\n"
	      "More: profd COMMAND --help, man profd\n",
	      out);
}

static void print_help(const struct command *command)
{
	printf("Usage: profd %s%s%s\n\n%c%s.\n%s\nFlags:\n", command->name,
	       *command->synopsis ? " " : "", command->synopsis, *command->summary - 'a' + 'A',
	       command->summary + 1, command->details);
	arguments_print_flags(stdout, command->takes);
}

int command_failed(const struct error *err)
{
	log_line("%s", err->message);
	return err->kind == ERR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}

int command_main(int argc, char **argv)
{
	AUTO(arguments_deinit) struct arguments arguments = { 0 };
	struct error err;

	if (argc > 1 && text_equal(argv[1], COMPLETE_FLAG)) {
		command_complete(argv + 2);
		return EXIT_SUCCESS;
	}
	if (!arguments_parse(argc, argv, &arguments, &err))
		return command_failed(&err);
	if (arguments.version)
		puts("profd " PROFD_VERSION);
	else if (!arguments.command)
		print_overview(arguments.help ? stdout : stderr);
	else if (arguments.help)
		print_help(arguments.command);
	else
		return arguments.command->run(&arguments);
	return arguments.help || arguments.version ? EXIT_SUCCESS : EXIT_USAGE;
}
