/*
 * What the BPF programs and the tracer both know: the values in the maps, and the form of a sample.
 *
 * All tracers share the programs and maps, and each has a *seat* with a ring of its own. A perf
 * event that runs a program has a cookie that names its thread, seat and image. A sample is a list
 * of *items*, and leaves the kernel in one or more *pieces*. The pieces of one sample come from one
 * CPU, in order, and its last item is the tick.
 */
#pragma once

#include "daemon/collect/model/change.h"
#include "daemon/ipc/chase.h"
#include "daemon/ipc/plan.h"

#define KERNEL_SEATS 1024

/* From its low end, a cookie holds a thread id, this bit, a seat and an image. */
#define COOKIE_OF_FAULTS (UINT64_C(1) << 22)
#define COOKIE_SEAT_SHIFT 23
#define COOKIE_IMAGE_SHIFT 33

/* This is also the key of a thread in its map, and with a `tid` of 0 that of an image. */
static inline uint64_t cookie_of(uint32_t seat, uint32_t image, int32_t tid)
{
	return (uint64_t)image << COOKIE_IMAGE_SHIFT | (uint64_t)seat << COOKIE_SEAT_SHIFT |
	       (uint32_t)tid;
}

static inline uint32_t cookie_tid(uint64_t cookie)
{
	return (uint32_t)(cookie % COOKIE_OF_FAULTS);
}

static inline uint32_t cookie_seat(uint64_t cookie)
{
	return (cookie >> COOKIE_SEAT_SHIFT) % KERNEL_SEATS;
}

/* These are for all seats together. */
#define KERNEL_MAX_THREADS 65536
#define KERNEL_MAX_IMAGES 16384
#define KERNEL_MAX_FOLLOWED 32768

/* Every field of a frame that the plan names must lie within this many bytes. */
#define KERNEL_FRAME_BYTES 248

#define SETTLED_BUCKET_BITS 15
#define SETTLED_WAYS 4

static inline uint64_t settled_bucket(uint64_t key)
{
	return (key * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - SETTLED_BUCKET_BITS);
}

#define KERNEL_FILTER_STEPS 4096

/* The tracer's question about a seccomp filter, and the answer. See programs_read_filter. */
struct kernel_filter {
	int32_t tid, index, count;
	uint64_t code[KERNEL_FILTER_STEPS];
};

struct kernel_seat {
	/* Random, but for the seat's number in its low bits. 0 once the tracer has left. */
	_Alignas(64) uint64_t owner;
	int64_t period_ns, shortest_gap_ns; /* between samples: as a rule, and at the least */
	int64_t faults_paid_ns; /* until when the samples of faults have used up their budget */
	uint8_t wants_native, wants_context, follows_children;
	/* A program that finds one of these set clears it, and wakes the tracer. */
	uint8_t wakes_for_sample, wakes_for_change;
	uint8_t has_lost_changes;
};

/* The tracers have this mapped, and write it at any time. */
struct kernel_board {
	uint64_t pid_namespace; /* the inode of the tracers', in which all ids are given */
	uint32_t page_bytes;
	struct kernel_seat seats[KERNEL_SEATS];
	/* Code objects that need no copy. One that is pushed out is merely copied again. */
	uint64_t settled[1 << SETTLED_BUCKET_BITS][SETTLED_WAYS];
	struct kernel_filter filter;
};

struct kernel_image {
	struct capture_plan plan;
	uint32_t frame_bytes;
	uint32_t uid; /* of its reader. Unless 0, a thread is read only while it is that user's. */
	uint64_t main_stack_top;
	uint64_t settled_salt; /* a code object's key is its address xor this */

	int64_t anonymous_pages; /* at the last fault; the programs' own */
};

struct kernel_thread {
	int32_t inner_tid;
	uint64_t pthread; /* 0 until known */

	/* The rest is the programs' own, though the tracer reads `touched_bytes`. */
	uint64_t state, searched_list;
	uint32_t failed_searches;
	uint32_t overruns; /* ticks that found no room */
	uint8_t began_collection, has_ticked, has_faulted;
	uint8_t burst_samples;
	int64_t not_before_ns; /* for its next sample by the clock */
	uint64_t faults, touched_bytes, next_touched_bytes, sent_touched_bytes;
	int64_t faulted_ns, burst_ns;
};

struct kernel_followed {
	uint64_t owner; /* the entry counts only while its seat has the same */
	/* The kernel's peak of its resident pages is its own only above this. -1 if unknown. */
	int64_t inherited_rss_pages;
	uint32_t image; /* 0 unless the programs sample the process */

	/* The rest is the programs' own, and describes the last signal that they reported. */
	int32_t signal, undelivered_signal, sender_pid;
	int64_t signal_ns;
};

/* Every record in a ring begins with this. */
struct kernel_piece {
	uint32_t cpu;
	uint8_t is_first, is_last;
	uint8_t is_change, padding; /* a struct change follows, and no items */
};

enum kernel_item_kind {
	ITEM_FRAME, /* a struct kernel_frame follows */
	ITEM_CUT,  /* `address` is the number of frames left out, or WALK_MAX_DEPTH for the root too
		    */
	ITEM_COPY, /* bytes of a code object follow */
	ITEM_STACK, /* bytes of the native stack follow */
	ITEM_CLUES, /* the words of a struct clues follow */
	ITEM_TICK,  /* a struct kernel_tick follows */
};

struct kernel_item {
	uint16_t kind;
	uint16_t bytes; /* that follow, before the padding to a multiple of 8 */
	uint8_t owner, is_entry, is_copied, is_joined; /* for a frame */
	uint64_t address;
};

struct kernel_frame {
	uint64_t code, position, extra;
};

enum tick_cause {
	CAUSE_CLOCK,
	CAUSE_FAULT,
	CAUSE_BURST_END, /* the pages since the last sample of a fault belong to that one's line */
	CAUSE_SIGNAL,	 /* the thread takes a signal that has been reported */
	CAUSE_DYING,
};

struct kernel_tick {
	uint64_t cookie;
	int64_t time_ns;	    /* monotonic */
	int64_t clock_ns;	    /* the count of the thread's perf clock */
	int64_t cpu_ns, queued_ns;  /* the scheduler's counts */
	uint64_t touched_bytes;	    /* since the thread's events were opened */
	uint64_t pc, sp, fp, spare; /* in user mode */
	uint64_t pthread, anchor, turn, context_variables;
	uint32_t cost_ns, overruns;
	uint8_t cause, is_torn, in_kernel, is_attached, is_collecting, padding[3];
};
