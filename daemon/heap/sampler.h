/*
 * Samples the allocations of one process, from the first plan to the agent's dismissal.
 *
 * Getting the agent in takes one ptrace stop of one thread. From then on the sampler only reads
 * and writes the process's memory, so the process need not be traced. Times are monotonic.
 */
#pragma once

#include "common/base/error.h"
#include "daemon/heap/budget.h"
#include "daemon/heap/process.h"

struct heap_sampler;

/*
 * The budget and the settings must outlive the sampler. The settings' values may change. With a
 * `refusal` that is not NULL, the sampler gives up for that reason and never touches the process.
 */
struct heap_sampler *heap_sampler_create(const struct heap_process *process,
					 struct heap_budget *budget,
					 const struct control_settings *settings,
					 const char *refusal, int64_t now_ns);
/* A forked child has its parent's agent. Returns NULL if there is no agent to inherit. */
struct heap_sampler *heap_sampler_inherit(const struct heap_process *process,
					  const struct heap_sampler *parent, int64_t now_ns);
/* Drains the agent's log and dismisses the agent. The sampler may be NULL. */
void heap_sampler_destroy(struct heap_sampler *sampler, int64_t now_ns);

/*
 * Drains the log, does what is due, and returns the time at which it wants the next call.
 * `has_run` says that some thread may have run lately. Call it also soon after a sleeping process
 * wakes, after heap_sampler_on_stop, and before each chunk ends.
 */
int64_t heap_sampler_step(struct heap_sampler *sampler, int64_t now_ns, bool has_run);
/* Call this before a window's edge, and at an exit stop where there is one. */
void heap_sampler_drain(struct heap_sampler *sampler, int64_t now_ns);
/* Call this after a window of the process opens or closes. */
void heap_sampler_on_window(struct heap_sampler *sampler, bool follows_tasks);
/* The table has changed. It must outlive the sampler. */
void heap_sampler_on_anchors(struct heap_sampler *sampler, const struct chase_table *anchors);

/* While this holds, the caller keeps arranging stops of the process's threads in user code. */
bool heap_sampler_wants_stop(const struct heap_sampler *sampler);
/* The thread is in a ptrace stop now, and must be resumed or detached right after. */
void heap_sampler_on_stop(struct heap_sampler *sampler, pid_t tid, int64_t now_ns);

/* Gives up, as when there can be no stop. `why` goes into the note. */
void heap_sampler_refuse(struct heap_sampler *sampler, const char *why);
bool heap_sampler_is_refused(const struct heap_sampler *sampler);
/* Whether the process could allocate unseen if the user went ahead now. Never true for long. */
bool heap_sampler_is_starting(const struct heap_sampler *sampler, int64_t now_ns);
/* A sentence for the user, or "". Any call above may change it. */
const char *heap_sampler_note(const struct heap_sampler *sampler);

/*
 * Fails with the reason for which the process would be refused, or with ERR_UNAVAILABLE if that is
 * still open. It touches nothing. `live_dir` is the folder of a thread that still has memory.
 */
MUST_CHECK bool heap_foresee(const struct filter_source *filters, int dir, int live_dir,
			     struct error *err);
