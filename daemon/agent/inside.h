/* What the parts of the agent share. Any of it may run in any thread, and in a signal handler. */
#pragma once

#include "daemon/agent/agent.h"
#include "daemon/arch/machine.h"

#pragma GCC visibility push(hidden)

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SLOW_PATH static __attribute__((noinline, cold))
#define MILLISECONDS(count) ((count)*INT64_C(1000000))
/* The function that a hook stands in for, as a pointer of this type. */
#define REAL(type, function) ((type)agent.control.real[function])

/* A system call, with up to six arguments. It returns minus the error, and leaves errno alone. */
#define SYSTEM_CALL(...) SYSTEM_CALL_WITH(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSTEM_CALL_WITH(number, a, b, c, d, e, f, ...) \
	machine_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

extern struct agent agent;

/* question.c: the way to the tracer. */

/* Stops for the tracer and returns its answer, or 0 if none came. */
uint64_t ask(enum agent_question_kind kind, uint64_t subject);
int64_t wall_clock_ns(void);
void nap(void);

/* Only with the signal let through. It is here so that boot.c can have a copy of its own. */
ALWAYS_INLINE uint64_t raise_question(uint64_t kind, uint64_t subject)
{
	volatile uint64_t answer = QUESTION_TOKEN;
	// The kernel may read as much as a whole siginfo_t.
	struct {
		struct agent_question question;
		uint64_t rest[10];
	} info;

	info.question =
		(struct agent_question){ QUESTION_SIGNAL, 0,	QUESTION_CODE, 0,
					 QUESTION_TOKEN,  kind, subject,       (uint64_t)&answer };
	SYSTEM_CALL(SYS_rt_tgsigqueueinfo, SYSTEM_CALL(SYS_getpid), SYSTEM_CALL(SYS_gettid),
		    QUESTION_SIGNAL, &info);
	return answer == QUESTION_TOKEN ? 0 : answer;
}

/* patch.c: swapping pointers, and with that the agent's beginning and end. */

void agent_start(void);
void agent_retire(void);
/* Applies the patches that the tracer has added. */
void patches_catch_up(void);

/* log.c: what the tracer is told. */

/* Whether to sample at all. An agent that finds itself unwanted or alone retires here. */
bool log_is_read(int64_t now_ns);
/* False if there is no room; only the kinds that end a block wait for some. */
bool log_add(const struct agent_event *event);

/* tracked.c: the blocks whose frees must be noticed. */

bool tracked_add(uint64_t address);
bool tracked_remove(uint64_t address);
void tracked_clear(void);

ALWAYS_INLINE uint8_t *tracked_filter_for(uint64_t address)
{
	return &agent.tracked_filter[(uint16_t)(address >> 4 ^ address >> 20)];
}

ALWAYS_INLINE bool may_be_tracked(const void *block)
{
	return UNLIKELY(LOAD(*tracked_filter_for((uint64_t)block)));
}

/* sample.c: which blocks are picked, and for which stack. */

void meters_restart(void);
bool is_sampling(void);
/*
 * For a request that meter_is_due stopped: fills in the event, all but its address, or returns
 * false if the request is not to be a sample after all.
 */
bool sample_pick(struct agent_meter *meter, enum agent_event_kind kind, uint64_t bytes,
		 struct agent_event *out);
/* Completes a picked event, unless the allocation failed. Returns the block. */
void *sample_keep(struct agent_event *event, void *block);
/* To be called before the block is given back. */
void sample_end(const void *block);
/* Logs an AGENT_FREE or AGENT_UNMAP. */
void sample_tell_end(const struct agent_event *event);

/* Threads mostly get meters of their own, by where their stacks are. */
ALWAYS_INLINE struct agent_meter *meter_among(struct agent_meter *meters)
{
	uint64_t sp = machine_stack_pointer();

	return &meters[(sp >> 20 ^ sp >> 26) % AGENT_STRIPES];
}

/* The fast path. Two threads that share a meter can lose a few bytes, which spares a lock. */
ALWAYS_INLINE bool meter_is_due(struct agent_meter *meter, uint64_t bytes)
{
	return UNLIKELY(bytes >= (uint64_t)meter->interval || (meter->left -= (int64_t)bytes) < 0);
}

#pragma GCC visibility pop
