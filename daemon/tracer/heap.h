/*
 * Heap sampling of one target, from the first plan to the agent's dismissal. The agent's log is in
 * heap_log.h, and its questions are in heap_stops.h. All of these do nothing without --heap.
 */
#pragma once

#include "daemon/tracer/ambush.h"
#include "daemon/tracer/implant.h"
#include "daemon/tracer/shutter.h"
#include "daemon/tracer/target.h"

enum heap_phase {
	HEAP_PLANNING,
	HEAP_AMBUSHING, /* until a thread stops at a good moment */
	HEAP_BOOTING,
	HEAP_RUNNING,
	HEAP_RESTING, /* the agent has left by itself, and is brought back in a while */
	HEAP_REFUSED,
};

struct heap {
	enum heap_phase phase;
	int64_t phase_ns, phase_cpu_ns; /* when it began, and the target's CPU time then */
	struct implant implant;
	struct shutter shutter;
	uint8_t small_one_in; /* as last given to the shutter */
	int64_t left_open_until_ns;
	struct ambush ambush;
	bool all_asleep; /* at the last look of the ambush */
	pid_t booting_tid;
	bool booted; /* the agent has been through its patches */

	struct hook_plan plan;
	patch_vec patches; /* not handed over yet */
	uint32_t plans_due;
	int64_t next_plan_ns, plan_gap_ns;

	bool counting;	/* the reader has had HEAP_START */
	bool inherited; /* the log may still hold a parent's events */
	uint32_t lost, tracked;
	int64_t stuck_since_ns; /* the next event has been half written since then; or 0 */
};

/* Starts or ends it as the settings say, and tries again where it was refused. */
void heap_follow_settings(struct recording *rec, struct target *target);
/* Puts in `heap_note` why it would be refused, if it would, without touching the process. */
void heap_foresee(struct target *target);
/* A forked child has its parent's agent and hooks. */
void heap_inherit(struct recording *rec, struct target *target, const struct target *parent);
/* Tells the agent to unhook itself, which it does at its next sample. */
void heap_end(struct recording *rec, struct target *target);

/* A few times a second. */
void heaps_tend(struct recording *rec);
/* About once a second, after heap_drain. */
void heap_review(struct recording *rec, struct target *target, const struct proc_status *status);
/* Whether some process could allocate unseen if the user went ahead now. Never for long. */
bool heaps_are_starting(const struct recording *rec);

void heap_ask_for_plan(struct recording *rec, struct target *target, enum heap_record_kind kind);
void heap_on_plan(struct recording *rec, struct target *target, const struct to_tracer *message);

/* While a thread is stopped for a CPU sample, whose frames have just been copied. */
void heap_on_tick(struct recording *rec, struct thread *thread);
/* After the same copy of a thread that runs on. */
void heap_on_unstopped_tick(struct recording *rec, struct thread *thread);

/* For heap_stops.c. */
void heap_try_to_boot(struct recording *rec, struct thread *thread);
MUST_CHECK bool heap_place_agent(struct recording *rec, struct target *target, raddr_t address);
void heap_on_started(struct recording *rec, struct target *target);
/* For heap_log.c. */
void heap_on_retired(struct recording *rec, struct target *target);
