/* The few macros that every file may use. */
#pragma once

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF(format_index, first_argument) \
	__attribute__((format(printf, format_index, first_argument)))

/* Calls release(&variable) when the variable leaves scope. */
#define AUTO(release) __attribute__((cleanup(release)))

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
/* For sorting: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* These evaluate their arguments twice. */
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
