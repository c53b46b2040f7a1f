/*
 * The tracer's exit, which lets its threads go: unlike PTRACE_DETACH, that needs no stop. An
 * ignored signal that has woken one of them by then fails its call for good, so this waits for
 * such signals and then takes microseconds.
 */
#pragma once

#include "daemon/tracer/recording.h"

/* `traced` are the processes that may still be. No exit handlers run. */
_Noreturn void leave(struct recording *rec, const pid_vec *traced);
