/*
 * The records that a tracer leaves in the ring for its reader.
 *
 * An *image* is one address space of one process, numbered by the tracer: an exec ends it. Times
 * are wall-clock nanoseconds.
 */
#pragma once

#include "daemon/ipc/control.h"
#include "daemon/ipc/fatal.h"
#include "daemon/ipc/plan.h"

#define CAPTURE_TEXT_BYTES 1024
#define CAPTURE_NAME_BYTES 16

enum record_type {
	RECORD_PADDING,
	RECORD_OPEN,  /* struct record_open; a LINK_IMAGE comes first, and a verdict answers */
	RECORD_START, /* struct record_start */
	RECORD_CLOSE, /* struct record_close */
	RECORD_THREAD,
	RECORD_THREAD_END, /* struct record_close */
	RECORD_SETTINGS,
	RECORD_SAMPLE,
	RECORD_AGAIN,
	RECORD_MEMORY,
	RECORD_EVENT,
	RECORD_SIGNAL,
	RECORD_END,
	RECORD_WINDOW,
	RECORD_OPENING,
	RECORD_GPU,
	RECORD_HEAP, /* see heap.h */
	RECORD_THROTTLING,
	RECORD_CHUNK_END,
	RECORD_TYPE_COUNT,
};

struct record {
	uint32_t bytes; /* with this header; a multiple of its size */
	uint32_t type;
	uint32_t image;
	int32_t tid;
};

/* The pids from a process's parent upwards, and then zeroes. */
struct ancestors {
	int32_t pids[6];
};

struct record_open {
	struct record header;
	int64_t start_ns;
	int64_t loaded_after_ns; /* its start or, for a fork, that of the program it is a copy of */
	uint32_t
		forked_from; /* an image that this one is a copy of, which needs no verdict; or 0 */
	uint32_t uid, own_root;
	int32_t pid, parent_pid, inner_pid;
	struct ancestors ancestors;
	char command[CAPTURE_TEXT_BYTES], directory[CAPTURE_TEXT_BYTES];
	char executable[CAPTURE_TEXT_BYTES];
};

struct record_start {
	struct record header;
	int64_t time_ns;
	uint32_t cores;
	uint32_t sees_faults;
};

struct record_close {
	struct record header;
	int64_t time_ns;
};

/* The first record, and again whenever they change. */
struct record_settings {
	struct record header;
	int64_t time_ns;
	struct control_settings settings;
};

/* These stand for a thread in a record about what no known thread has done. */
#define TID_OF_ANY_THREAD (-1)
#define TID_OF_CHILDREN (-2)

/* A new thread, or a new name. */
struct record_thread {
	struct record header;
	int32_t inner_tid;
	char name[CAPTURE_NAME_BYTES];
};

struct amounts {
	uint64_t user_ns, system_ns, wait_ns, touched_bytes;
	uint64_t queued_ns; /* the part of `wait_ns` that was a wait for a CPU */
};

/* The reader remembers a stack of each kind for each thread, to be charged again without a copy. */
enum memo {
	MEMO_RESTING,
	MEMO_TOUCHING,
	MEMO_TOUCHING_IN_KERNEL,
	MEMO_TOUCHING_HUGE,
	MEMO_COUNT,
	MEMO_UNKNOWN = MEMO_COUNT, /* no stack is known */
};

enum sample_flag {
	SAMPLE_CPU = 1 << 0, /* raised by a CPU clock, and counted as a sample */
	SAMPLE_UNSTOPPED = 1 << 1,
	SAMPLE_TORN = 1 << 2, /* no stack could be had; the amounts stand */
	SAMPLE_CUT = 1 << 3,  /* frames are missing after CAPTURE_LEAF_FRAMES */
	SAMPLE_ASLEEP = 1 << 4,
	SAMPLE_ATTACHED = 1 << 5, /* it may run Python code: where there is a GIL, it holds it */
	SAMPLE_COLLECTING = 1 << 6,
	/* These two weigh nothing. The thread takes a signal that may be fatal, or ends badly. */
	SAMPLE_SIGNALLED = 1 << 14,
	SAMPLE_DYING = 1 << 15,
};

enum captured_frame_flag {
	FRAME_GENERATOR = 1 << 0,
	FRAME_ENTRY = 1 << 1,  /* called through C, not straight from its caller's bytecode */
	FRAME_COPIED = 1 << 2, /* its code object is among the sample's copies */
	FRAME_JOINED = 1 << 3, /* it waits for the greenlet that runs, and is not in the C stack */
};

struct captured_frame {
	uint64_t address, code, position, extra, flags;
};

struct captured_copy {
	uint64_t address;
	uint32_t at, bytes; /* within the copied bytes */
};

/* What unwinding needs. Each is 0 when unknown: a sleeper shows only the first two. */
struct captured_registers {
	uint64_t pc, sp, fp;
	uint64_t spare; /* see MACHINE_DWARF_SPARE */
};

/* What a sleeper is in. */
struct captured_wait {
	int64_t call; /* the number of a system call, or -1 for none, as in a page fault */
	uint64_t arguments[6];
	uint64_t state; /* the kernel's letter for it; 0 if nothing is known */
};

/* Followed by the frames, leaf first; the copies; the native stack; the words of a struct clues;
 * and the copied bytes. */
struct record_sample {
	struct record header;
	struct amounts amounts;
	int64_t time_ns;
	uint64_t pthread; /* 0 if unknown */
	struct captured_wait wait;
	struct captured_registers registers;
	uint64_t anchor; /* an address in the C frame of the innermost evaluation loop, or 0 */
	uint64_t turn;	 /* changes with each callback of an event loop */
	uint64_t context_variables; /* while a window is open: as in struct control_window, or 0 */
	uint32_t flags;
	uint32_t memos; /* bit N: remember this stack as memo N */
	uint32_t frame_count, copy_count, stack_bytes, clue_bytes, copied_bytes;
};

struct record_again {
	struct record header;
	struct amounts amounts;
	uint64_t memo;
};

struct record_memory {
	struct record header;
	int64_t time_ns;
	uint64_t rss_bytes, max_rss_bytes;
	uint64_t pss_bytes, max_pss_bytes; /* 0 if unknown */
};

enum life_event {
	LIFE_START,
	LIFE_EXEC,
	LIFE_EXIT,
	LIFE_KILL,
	LIFE_EVENT_COUNT,
};

/* The header's tid is the process. */
struct record_event {
	struct record header;
	int64_t time_ns;
	uint32_t kind;
	int32_t value;
};

struct record_signal {
	struct record header;
	int64_t time_ns;
	struct fatal_signal signal;
};

/* The process has ended, and its image is about to be closed. */
struct record_end {
	struct record header;
	int64_t time_ns;
	int32_t wait_status; /* -1 if unknown */
	uint8_t is_oom_victim;
	uint8_t sees_signals; /* up to the end, by BPF or a hold */
	uint8_t is_near_oom;  /* as in struct death, with the limit of that cgroup */
	uint64_t limit_bytes;
};

struct record_window {
	struct record header;
	struct control_window window;
};

enum opening_flag {
	OPENING_COUNTS = 1 << 0, /* without this, only `lost` is news */
	OPENING_SHARED = 1 << 1, /* it covers every process, and only this image is told of it */
	OPENING_CLOSED = 1 << 2, /* it lasted from `start_ns` to `until_ns` */
	OPENING_LATE = 1 << 3,	 /* and that was heard of long afterwards */
};

/* For the sums: a stretch for which a window was open. */
struct record_opening {
	struct record header;
	int64_t start_ns, since_ns, until_ns;
	uint32_t flags, lost;
	char name[WINDOW_NAME_BYTES];
};

struct record_gpu {
	struct record header;
	struct gpu_reading reading;
};

/* What has happened to a cgroup since the last record of it; see struct cgroup_quota. */
struct throttling {
	uint64_t periods, throttled_periods, throttled_ns, millicores;
};

struct record_throttling {
	struct record header;
	struct throttling counts;
};

struct record_chunk_end {
	struct record header;
	int64_t time_ns;
	uint64_t flush_token;
	uint64_t cost_ns;
	uint64_t overruns;
	uint64_t rate_hz;
	uint64_t begins_rest; /* nothing more is likely to come for a minute */
};
