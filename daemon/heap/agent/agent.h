/*
 * The heap agent as the sampler sees it: its image and its memory.
 *
 * The agent is code in the target that uses no library and waits for no lock. As it starts, it
 * finds the pointers to the allocators and swaps them for its hooks. Those pick blocks by counting
 * bytes, and write them to a log together with their stacks. Once it has started it makes no system
 * call. An agent whose log nobody empties retires. It is never unmapped, since a thread may be
 * inside it, and the next attach uses it again.
 */
#pragma once

#include "daemon/heap/agent/functions.h"
#include "daemon/ipc/chase.h"
#include "daemon/ipc/heap.h"
#include "daemon/ipc/plan.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define AGENT_MAGIC UINT64_C(0x70616568b4e17c53)
/* The code comes first, and `struct agent` at this offset. agent.ld says the same. */
#define AGENT_STATE_OFFSET 65536
#define AGENT_BYTES (AGENT_STATE_OFFSET + sizeof(struct agent))
#define AGENT_LARGEST_PAGE_BYTES 65536

#define AGENT_LOG_WORDS (1U << 18)
#define AGENT_DESCRIBED_SLOTS 16384
#define AGENT_METERS 64
#define AGENT_TABLES_MAX 32
#define AGENT_DATA_RANGES 4
#define AGENT_EXPORTS_MAX 8
#define AGENT_SYMBOL_BYTES (4 << 20)
/* Copies are this many times further apart than samples of allocations. */
#define AGENT_COPY_SPACING 8
/* The largest request that pymalloc serves itself. */
#define PYMALLOC_MAX_BYTES 512

struct agent_range {
	uint64_t start, end;
};

/* The start of the image. Every address in it counts from there. */
struct agent_header {
	/* Agents of other versions read these two. */
	uint64_t magic;
	struct agent_range second_hooks;

	uint64_t start;		 /* void start(void) */
	uint64_t boot, boot_end; /* see boot.c */
	uint64_t hooks[HOOK_COUNT];
};

/* The sampler writes this before the agent starts. */
struct agent_setup {
	uint64_t magic,
		bytes;	  /* the boot code writes these two, to mark memory that it has mapped */
	uint8_t is_ready; /* the image and the rest of this are there */
	uint32_t page_bytes;
	uint64_t seed;
	/* From the process's auxiliary vector. */
	uint64_t loader, vdso, program_headers, program_header_count, hardware_capabilities;
	struct capture_plan plan;
};

enum agent_gap {
	GAP_NO_MALLOC = 1 << 0,
	GAP_NO_OBJECTS = 1 << 1, /* the allocator of small objects is not CPython's own */
	GAP_NO_LATER_LIBRARIES = 1 << 2,
	GAP_UNKNOWN_MALLOC = 1 << 3, /* a library is bound to a malloc that has no hook */
};

/* What the agent has found in the process. */
struct agent_findings {
	uint64_t gaps;
	char stray_library[64]; /* for GAP_UNKNOWN_MALLOC: its file's name, perhaps without a NUL */
	/* The address of the loader's count of namespaces, or 0. Only the first is hooked. */
	uint64_t namespace_count;
};

/* The sampler writes this while the agent runs, so a value wider than a byte may be read torn. */
struct agent_control {
	uint64_t owner; /* stands for the sampler; 0 in a child that none has found yet */
	uint64_t tail;	/* of the log, as agent_seal gives it */
	struct plan_greenlet greenlet; /* a lasting one, which never changes */
	uint8_t has_greenlet;	       /* written after that */
	uint8_t follows_tasks;	       /* equal stacks may belong to different windows */
	uint8_t may_wait;	       /* for a mapping to be measured before it goes */
};

enum agent_outcome {
	OUTCOME_NONE,
	OUTCOME_STARTED,
	OUTCOME_BUSY, /* a library was being loaded or unloaded */
	OUTCOME_FINALIZING,
	OUTCOME_UNKNOWN_LOADER,
	OUTCOME_NO_INTERPRETER,
	OUTCOME_KERNEL_REFUSED,
};

struct agent_status {
	uint32_t head;	    /* of the log, in words */
	uint32_t tracked;   /* blocks whose frees are looked out for */
	uint32_t lost;	    /* samples for which there was no room */
	uint32_t frames;    /* that have been walked */
	uint32_t waited_us; /* for mappings to be measured */
	uint8_t outcome;    /* of its last start */
	uint8_t has_retired;
};

/* The part of the agent's memory that the sampler reads at each drain. */
struct agent_exchange {
	struct agent_control control;
	struct agent_status status;
};

/* Counts bytes down to a point that lies at random in each interval. */
struct agent_meter {
	_Alignas(64) int64_t left;
	int64_t rest, interval;
};

struct agent_interpreter {
	struct agent_range extent, code, data[AGENT_DATA_RANGES];
	uint64_t code_type;
	uint32_t minor, micro;	/* 0 before 3.11 */
	bool has_hooked_malloc; /* and free */
};

/* A symbol table that the loader has been made to read in a changed copy. */
struct agent_export {
	uint64_t *pointer;	    /* in the loader's record of the library */
	uint64_t original, changed; /* its values */
	uint64_t entry[2];	    /* an entry of a dynamic section, which names the copy */
};

/* What a forked child keeps. */
struct agent_lasting {
	struct agent_setup setup;
	struct agent_findings findings;
	/* These three are the sampler's to write. */
	uint64_t interval_bytes, growth_interval_bytes; /* see tracked_is_growing */
	uint8_t is_dismissed;
	uint8_t is_active;

	/* The rest is the agent's alone. */
	uint32_t tid_offset;		   /* in a thread's descriptor, or 0 */
	uint64_t tables[AGENT_TABLES_MAX]; /* the addresses of CPython's allocator tables, or 0 */
	uint64_t missed_tables;
	uint64_t object_limit; /* larger objects go on to malloc, and are counted there */
	uint64_t real[FUNCTION_COUNT];
	struct agent_range musl_calloc; /* its code */
	struct agent_interpreter interpreter;
	struct agent_export exports[AGENT_EXPORTS_MAX];
	size_t used_symbol_bytes;
	struct agent_meter small_meter, block_meters[AGENT_METERS], copy_meters[AGENT_METERS];
	uint64_t random;
	void *last_reallocated;
};

/* What the kernel clears in a forked child, which thereby counts from nothing. */
struct agent_count {
	struct agent_exchange exchange;
	struct chase_table anchors; /* the sampler's to write */

	/* Up to the log, this is the agent's alone. */
	uint32_t tail;	 /* as last read whole */
	uint32_t inside; /* threads that may be reading the interpreter's memory */
	uint32_t most_tracked, samples_since_most; /* see tracked_is_growing */
	uint32_t unread_at;
	int64_t unread_since_ns;
	uint8_t is_swapping, has_missed_sampler, has_missed_others, is_chasing;
	struct chase chase;
	uint64_t described[AGENT_DESCRIBED_SLOTS]; /* fingerprints that the log has had */
	uint8_t tracked_filter[65536];
	uint64_t tracked[HEAP_TRACKED_MAX];

	uint64_t log[AGENT_LOG_WORDS];
};

struct agent {
	union {
		struct agent_lasting lasting;
		char lasting_pages[AGENT_LARGEST_PAGE_BYTES];
	};
	uint64_t symbols[AGENT_SYMBOL_BYTES / 8]; /* the copies of symbol tables */
	struct agent_count count;
};

_Static_assert(offsetof(struct agent, count) % AGENT_LARGEST_PAGE_BYTES == 0,
	       "only whole pages can be cleared at a fork");

static inline uint64_t agent_mix(uint64_t sum, uint64_t word)
{
	sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return sum ^ sum >> 29;
}

/* A position in the log, with a second half that shows whether it has been read whole. */
static inline uint64_t agent_seal(uint32_t position)
{
	return (uint64_t)(position * UINT32_C(0x9e3779b1)) << 32 | position;
}

/* An entry's check is made of its other words, which are mixed into this one by one. */
static inline uint64_t agent_check_start(uint32_t position, uint16_t kind, uint16_t words)
{
	return agent_mix(AGENT_MAGIC, (uint64_t)position << 32 | (uint64_t)kind << 16 | words);
}

static inline uint32_t agent_check_end(uint64_t sum)
{
	return (uint32_t)(sum >> 32) | 1;
}
