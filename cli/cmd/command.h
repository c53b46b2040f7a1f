/* The subcommands. Each file in this folder defines one, and main.c lists them. */
#pragma once

#include "cli/cmd/options.h"

struct command {
	const char *name;
	const char *arguments; /* for the usage line */
	size_t max_arguments;
	uint64_t flags; /* besides FLAGS_ALWAYS */
	const char *summary, *description, *examples;
	void (*more_help)(void); /* or NULL */
	bool (*run)(const struct options *options, struct error *err);
};

extern const struct command annotate_command, export_command, ps_command, report_command,
	reset_command, status_command, top_command;
