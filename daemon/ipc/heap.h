/*
 * What a tracer and a reader say to each other about the heap. The reader works out which pointers
 * the agent is to swap, and adds up its events; the tracer alone writes to the target.
 */
#pragma once

#include "daemon/agent/agent.h"
#include "daemon/ipc/capture.h"

#define PATCHES_PER_PACKET 16
#define HEAP_EVENTS_PER_RECORD 512
/* The longest that the agent may go on using a fingerprint without asking again. */
#define FINGERPRINT_HOLDS_MS 10000

/* The agent as it is built into profd. It starts with its header. */
extern const struct agent_header *const agent_image;
extern const size_t agent_image_bytes;

enum heap_record_kind {
	HEAP_PLAN, /* asks for LINK_PATCHES, if there are any, and then one LINK_HOOK_PLAN */
	HEAP_PLAN_IMPORTS, /* the same, with no look at the interpreter's own tables */
	HEAP_START,	   /* from here on blocks are counted, from none */
	HEAP_STACK,	   /* `value` is a fingerprint for the thread's MEMO_ALLOCATING */
	HEAP_EVENTS, /* `value` is the interval; `count` events follow, with the host's tids */
	HEAP_STOP,
};

struct record_heap {
	struct record header;
	int64_t time_ns;
	uint64_t value;
	uint32_t kind, count;
	uint64_t lost; /* samples, since the last HEAP_EVENTS */
};

struct planned_patch {
	uint64_t slot, old;
	uint32_t hook, flags;
	struct agent_witness witness;
};

struct link_patches {
	uint64_t count;
	struct planned_patch items[PATCHES_PER_PACKET];
};

enum hook_gap {
	GAP_NO_MALLOC = 1 << 0,
	GAP_NO_OBJECTS = 1 << 1, /* the allocator of small objects is not CPython's own */
	GAP_NO_INTERPRETER = 1 << 2,
};

struct hook_plan {
	uint64_t agent; /* this very agent, if it is there already; or 0 */
	uint64_t cave;	/* executable bytes that nothing uses, enough for its boot code; or 0 */
	uint64_t object_limit;
	uint64_t gaps;
	uint64_t real[FUNCTION_COUNT];
};
