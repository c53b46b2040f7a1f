/*
 * Errors as values. A function that can fail returns false and fills a caller's `struct error`;
 * each layer above adds what it was doing. Nothing here allocates.
 */
#pragma once

#include "common/base/macro.h"

#include <stdbool.h>

enum error_kind {
	ERR_SYSTEM,	 /* the operating system refused; see os_errno */
	ERR_INVALID,	 /* damaged or nonsensical data */
	ERR_USAGE,	 /* the command line or request is wrong */
	ERR_NOT_FOUND,	 /* no such thing, or not the caller's */
	ERR_DENIED,	 /* not permitted */
	ERR_UNSUPPORTED, /* understood, but not something profd handles */
	ERR_NOT_PYTHON,	 /* the process runs some other program */
	ERR_LIMIT,	 /* past a stated limit */
	ERR_UNAVAILABLE, /* may work later: no daemon, or an interpreter still starting */
};

#define ERROR_MESSAGE_BYTES 1024

struct error {
	enum error_kind kind;
	int os_errno;
	char message[ERROR_MESSAGE_BYTES];
};

PRINTF(3, 4) void error_set(struct error *err, enum error_kind kind, const char *format, ...);
PRINTF(2, 3) void error_set_errno(struct error *err, const char *format, ...);
PRINTF(2, 3) void error_prefix(struct error *err, const char *format, ...);

/* A function, so that a static analyser sees the result and the compiler lets it go unused. */
static inline bool error_result(void)
{
	return false;
}

/* Each is false, for `return fail(...)`. `err` may be NULL when the reason is of no interest. */
#define fail(err, kind, ...) (error_set(err, kind, __VA_ARGS__), error_result())
/* "doing: No such file or directory", with the kind taken from errno. */
#define fail_errno(err, ...) (error_set_errno(err, __VA_ARGS__), error_result())
/* "doing: earlier message" */
#define wrap(err, ...) (error_prefix(err, __VA_ARGS__), error_result())
