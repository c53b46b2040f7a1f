/*
 * What a task's rows are called: by the name that the program gave it, or else by its coroutine.
 * A server may start millions, so the number of kinds in one process is bounded.
 */
#pragma once

#include "common/base/intern.h"

/* The tasks of a coroutine that is given more names than this go by the coroutine. */
#define NAMES_PER_COROUTINE_MAX 32
#define KIND_OTHER "[other tasks]"

/* All zeroes is an empty one. */
struct task_kinds {
	struct intern coroutines, names, pairs;
	VEC(uint32_t) name_counts; /* by coroutine */
};

/* `name` is NULL for a task that was given none. The result lasts as long as `kinds`. */
const char *task_kind(struct task_kinds *kinds, const char *coroutine, const char *name);
void task_kinds_deinit(struct task_kinds *kinds);
