/* Acts on every stop of a traced thread: those that were asked for, and those of a held process. */
#pragma once

#include "daemon/collect/members.h"
#include "daemon/ptrace/pause.h"

/* `first` is the thread that SIGCHLD named, or 0. */
void stops_serve(struct members *members, struct pauses *pauses, pid_t first);

/* This is `list_threads` of struct pauses, whose context is the struct sampling. */
bool stops_list_for_pause(void *context, const struct control_add *process, bool begins,
			  pid_vec *out);
