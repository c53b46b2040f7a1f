/*
 * Reads a command line by a table of flags, one word at a time, for every command of both programs.
 *
 * It takes "--name VALUE", "--name=VALUE", "-n VALUE", "-nVALUE" and letters in a row. Unlike
 * getopt_long it takes no abbreviations, which would stop working as flags are added.
 */
#pragma once

#include "common/base/error.h"

#include <stddef.h>

struct flag {
	const char *name;
	char letter;	   /* or 0 */
	const char *value; /* how --help calls it; NULL if it takes none */
	const char *help;
};

/* An array whose entries each begin with a struct flag. */
struct flag_table {
	const void *entries;
	size_t count, entry_bytes;
};

#define FLAG_TABLE(array) ((struct flag_table){ array, ARRAY_LEN(array), sizeof(*(array)) })

static inline const struct flag *flag_at(struct flag_table table, size_t index)
{
	return (const void *)((const char *)table.entries + index * table.entry_bytes);
}

struct args {
	char *const *words; /* those not read yet, up to a NULL */
	struct flag_table flags;
	struct flag_table
		foreign; /* flags of other programs, whose `help` says what to do instead */
	/* Whether the command takes the flag with this index; NULL if it takes all. */
	bool (*takes)(const void *context, size_t index);
	const void *context;
	const char *program, *command; /* for messages; the command is NULL until it is known */

	bool after_dashes;   /* "--" has been read, so all that follows is operands */
	const char *letters; /* the rest of a word such as -abc */
};

enum arg_kind {
	ARG_END,
	ARG_FLAG,
	ARG_OPERAND
};

struct arg {
	enum arg_kind kind;
	size_t index;	   /* of a flag, in the table */
	const char *value; /* an operand, or a flag's value; empty for a flag that takes none */
};

/* An operand is the word just before `args->words`. */
MUST_CHECK bool args_next(struct args *args, struct arg *out, struct error *err);
