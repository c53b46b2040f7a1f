/*
 * Shell completion. The scripts in packaging/completion know no command or flag: they run
 * `PROGRAM --complete WORD...`, whose last word is the one being typed, and the program answers
 * from the tables that it parses with.
 *
 * The answer's first line says what the shell itself should add: "nothing", "files", "folders", or
 * "command N" for a command line that starts at word N, counting from 1. Each further line is a
 * candidate, a tab and a description. After "--flag=", candidates are for the value alone.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/vec.h"

#include <stdbool.h>

#define COMPLETE_FLAG "--complete"

struct completion_flag {
	const char *name;
	char letter;	   /* or 0 */
	const char *value; /* as --help calls it; NULL if it takes none */
	const char *help;  /* or NULL */
	int id;		   /* the program's own */
};

struct completion {
	const char *typed;
	const char *socket; /* as given by --socket, or NULL */
	VEC(struct completion_flag) flags;
	const char *command; /* NULL until one has been typed */
	size_t operands;     /* how many lie between the command and `typed` */
	bool after_dashes;   /* a "--" has ended the flags */

	char *const *words, *const *last;
	char from_shell[32];
	struct buffer candidates;
};

struct grammar {
	/* Adds the flags of `command` to `flags`. */
	void (*list_flags)(struct completion *completion);
	/* Offers a flag's values. If it returns false they follow from its name in --help. */
	bool (*offer_values)(struct completion *completion, const struct completion_flag *flag);
	/* Offers the next operand or, if there is no `command`, the commands. */
	void (*offer_operands)(struct completion *completion);
	/* Whether the command's first operand starts another command line. */
	bool (*runs_operands)(const struct completion *completion);
};

/* Prints the answer. `words` follow COMPLETE_FLAG, and end with a NULL. */
void completion_answer(const struct grammar *grammar, char *const *words);

/* Each keeps only what starts with `typed`. `help` may be NULL. */
void completion_offer(struct completion *completion, const char *word, const char *help);
void completion_offer_files(struct completion *completion);

enum process_key {
	KEY_PID,
	KEY_UNIT,
	KEY_CGROUP,
	KEY_CONTAINER,
	KEY_POD,
};

/* From the processes that look like Python. */
void completion_offer_processes(struct completion *completion, enum process_key key);
/* One field, such as "name", or else that label, of the recordings that the user may see. */
void completion_offer_recordings(struct completion *completion, const char *field, bool only_live);
