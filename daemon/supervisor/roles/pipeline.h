/*
 * The tracer of a recording and its readers, from their start to their exit.
 * A pipeline is not restarted: when one has finished, start another.
 */
#pragma once

#include "daemon/ipc/control.h"
#include "daemon/supervisor/process/identity.h"
#include "daemon/supervisor/roles/round.h"
#include "daemon/supervisor/roles/templates.h"

#include <systemd/sd-event.h>

struct pipeline;

/* The hooks must not destroy the pipeline. */
struct pipeline_hooks {
	void *context;
	void (*process)(void *context, const struct control_process *process);
	void (*chunk)(void *context, uint32_t uid, const struct chunk_header *header,
		      const void *data);
};

/* SIGCHLD must be blocked. Unless it is -1, `ancestor` is the socket to one that is to trace. */
MUST_CHECK bool pipeline_start(sd_event *loop, struct templates *templates,
			       const struct control_settings *settings, int ancestor,
			       struct pipeline_hooks hooks, struct pipeline **out,
			       struct error *err);
/* Kills whatever still runs. */
void pipeline_destroy(struct pipeline *pipeline);

/* Stops the pipeline if the change is one that a running tracer cannot make. */
void pipeline_configure(struct pipeline *pipeline, const struct control_settings *settings);
void pipeline_add(struct pipeline *pipeline, struct identity process, enum add_mode mode);
void pipeline_window(struct pipeline *pipeline, const struct control_window *window);
/* How many messages the tracer has had no room for yet. */
size_t pipeline_backlog(const struct pipeline *pipeline);
/* The reading is dropped if the tracer is far behind. */
void pipeline_gpu(struct pipeline *pipeline, const struct gpu_reading *reading);
/* Has the tracer pause the process for a snapshot. Takes over its end of the pause socket. */
void pipeline_offer_pauses(struct pipeline *pipeline, struct identity process, int socket);
/* Has a reader send the process's live heap samples to a snapshot. Takes over the socket. */
void pipeline_ask_for_blocks(struct pipeline *pipeline, struct identity process, int socket);
void pipeline_stop(struct pipeline *pipeline);

/* Whether all that was sampled before that monotonic time has arrived; if not, asks for it. */
bool pipeline_flushed(struct pipeline *pipeline, int64_t before_ns, struct round *round);
/* Where the latest flush cut the chunks, by the wall clock and a reader's word; 0 before one. */
int64_t pipeline_cut_ns(const struct pipeline *pipeline);

/* Kills processes that are late to exit. True once all are gone and their last words are read. */
bool pipeline_step(struct pipeline *pipeline, struct round *round);
/* False once it has been told to stop, or has begun to by itself. */
bool pipeline_is_running(const struct pipeline *pipeline);
/* What went wrong ("the reader was killed by SIGSEGV"), or NULL. */
const char *pipeline_failure(const struct pipeline *pipeline);
/* All zeroes until the tracer has sent one. */
struct control_status pipeline_status(const struct pipeline *pipeline);
