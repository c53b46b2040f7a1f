/* The subcommands. Each file in this folder defines one, and main.c lists them. */
#pragma once

#include "cli/args/options.h"

/* What a command that looks for something came to. Each is the exit status. */
enum finding {
	FOUND_NOTHING = 0,
	FOUND_SOMETHING = 3,
	FOUND_TOO_LITTLE_DATA = 4,
};

struct command {
	const char *name;
	const char *arguments; /* for the usage line */
	size_t max_arguments;
	flag_set flags;		     /* besides FLAGS_ALWAYS */
	struct flag_table own_flags; /* of one with run_words */
	const char *summary, *description, *examples;
	void (*more_help)(void); /* or NULL */

	/* A command has one of these. */
	bool (*run)(const struct options *options, struct error *err);
	/* For one that looks for something. */
	bool (*judge)(const struct options *options, enum finding *out_found, struct error *err);
	/* For one that reads its own command line, which starts with its name. */
	bool (*run_words)(char **words, bool *out_help, struct error *err);
};

extern const struct command annotate_command, census_command, growth_command, holders_command,
	leaks_command, memory_command, peak_command, tree_command, diff_command, dump_command,
	tasks_command, merge_command, record_command, timeline_command, export_command, ps_command,
	report_command, reset_command, status_command, top_command, exits_command, history_command,
	mark_command, window_command, slow_command, push_command, serve_command;

/* In the order of --help, up to a NULL. */
extern const struct command *const commands[];

/* Answers a shell; see common/complete/complete.h. */
void command_complete(char *const *words);
