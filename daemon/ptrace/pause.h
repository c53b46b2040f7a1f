/*
 * Pauses a process for a snapshot's reader. Threads stop only as they do for samples, so no sleeper
 * is disturbed; they are just not resumed until the pause ends, which it does by itself.
 */
#pragma once

#include "daemon/ipc/control.h"
#include "daemon/ptrace/hold.h"
#include "daemon/sys/procfs.h"

struct pause;

struct pauses {
	struct hold *hold;
	/*
	 * Appends the threads to stop, as a pause begins and every few milliseconds while it lasts.
	 * False if the process may not be paused.
	 */
	bool (*list_threads)(void *context, const struct control_add *process, bool begins,
			     pid_vec *out);
	void *context;
	VEC(struct pause *) all;
};

/* Takes over the pause socket of a snapshot of that process. It must raise SIGIO. */
void pauses_connect(struct pauses *pauses, const struct control_add *process, int socket);

/* Acts on what the readers have asked. */
void pauses_serve(struct pauses *pauses);

/* At a STOP_EVENT. True if the thread is to stay there; the pause then resumes it. */
bool pauses_keep(struct pauses *pauses, const struct stop *stop, int64_t now_ns);

/* Ends those whose time is up by `now_ns`, and stops the threads that have woken in the others. */
void pauses_step(struct pauses *pauses, int64_t now_ns);
int64_t pauses_due_ns(const struct pauses *pauses);

/* Ends them all, and takes no more requests. */
void pauses_close(struct pauses *pauses);
