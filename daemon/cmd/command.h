/* The commands of `profd`, and the command line that they share. */
#pragma once

#include "common/base/vec.h"
#include "common/complete/complete.h"
#include "common/proto/client.h"
#include "daemon/supervisor/supervisor.h"

#include <stdio.h>

#define EXIT_USAGE 2

/* Which flags and operands a command takes, besides the paths and --help. */
enum takes {
	TAKES_TARGETS = 1 << 0,
	TAKES_OPTIONS = 1 << 1,
	TAKES_ALL = 1 << 2,
	TAKES_PROGRAM = 1 << 3,
	TAKES_PID = 1 << 4,
};

struct arguments {
	const struct command *command;
	struct daemon_paths paths;
	json_t *selectors; /* an object for each TARGET */
	json_t *options;   /* changes to a recording */
	char **operands;   /* of run and doctor, up to a NULL */
	bool all, help, version;
};

struct command {
	const char *name, *synopsis, *summary, *details;
	unsigned takes;
	/* Returns the exit status. */
	int (*run)(const struct arguments *arguments);
};

/* Ends with one that has no name. */
extern const struct command commands[];

/* Reads argv[1] and on. `command` is NULL if there is only --help or --version, or nothing. */
MUST_CHECK bool arguments_parse(int argc, char **argv, struct arguments *out, struct error *err);
/* Fills in what no flag has set, from the environment and the defaults. */
void arguments_complete_paths(struct daemon_paths *paths);
void arguments_deinit(struct arguments *arguments);
void arguments_print_flags(FILE *out, unsigned takes);
void arguments_list_flags(struct completion *completion, unsigned takes);

/* All of profd but the roles. */
int command_main(int argc, char **argv);
/* Answers a shell; see common/complete/complete.h. */
void command_complete(char *const *words);
/* Logs the error and returns the exit status for it. */
int command_failed(const struct error *err);

int command_attach(const struct arguments *arguments);
int command_run(const struct arguments *arguments);
int command_detach(const struct arguments *arguments);
int command_pause(const struct arguments *arguments);
int command_resume(const struct arguments *arguments);
int command_stop(const struct arguments *arguments);
int command_doctor(const struct arguments *arguments);
