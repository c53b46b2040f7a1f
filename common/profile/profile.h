/*
 * A profile in memory: rows of numbers, keyed by stack and thread, over interned tables.
 *
 * Each profile_add_* returns the id of an equal entry if there is one. Ids count from 0 and belong
 * to one profile. Pointers from the lookups stay valid until profile_deinit; row pointers only
 * until the next row is added. Strings are text from a target: see common/base/text.h.
 */
#pragma once

#include "common/base/intern.h"
#include "common/profile/column.h"
#include "common/profile/death.h"
#include "common/profile/histogram.h"

#define NO_CALLER UINT32_MAX
#define NO_OFFSET (-1)

/* Frames that stand for no code have these names, an empty file and line 0. */
#define FRAME_NO_PYTHON "[no Python frame]"
#define FRAME_CUT "[frames cut]"
#define FRAME_NATIVE_LOST "[native frames lost]"
#define FRAME_SKIPPED "[skipped]"
#define FRAME_UNKNOWN "[unknown line]"

/* The most frames in a stack, the mark of a cut included. */
#define PROFILE_MAX_DEPTH 1025

struct function {
	uint32_t name, file; /* strings; the name is qualified */
	int32_t first_line;
	uint32_t
		library; /* string: for native code, the file that it was loaded from; else empty */
};

struct frame {
	uint32_t function;
	int32_t line;	 /* 0 when the code has none here */
	int32_t offset;	 /* into the bytecode, for a leaf; otherwise NO_OFFSET */
	uint32_t opcode; /* string: the instruction's name, or empty */
};

/* A stack is its leaf frame on top of a shorter stack, whose id is always smaller. */
struct stack {
	uint32_t caller, frame;
};

#define PROCESS_ANCESTORS 6

struct process {
	int64_t start_ns;  /* wall clock */
	uint64_t own_root; /* 1 if its files are not the host's, as in a container */
	int32_t pid, parent_pid;
	/* From its parent upwards, and then zeroes. A plain fork of a sampled process has none. */
	int32_t ancestor_pids[PROCESS_ANCESTORS];
	uint32_t uid;			     /* the real one */
	uint32_t command, python, directory; /* strings: "python app.py", "3.11.2", "/srv" */
	/* Strings, empty until a client brings hosts together. Each label is "K=V" and a newline.
	 */
	uint32_t host, labels;
};

struct thread {
	uint32_t process;
	int32_t tid;
	uint32_t name; /* string */
	/* String: the windows that these rows fell in, each name followed by a newline. */
	uint32_t windows;
	uint32_t task; /* string: the kind of asyncio task that these rows belong to, or empty */
	/* String: what the thread or task was serving, such as "GET /orders/<key>", or empty. */
	uint32_t endpoint;
};

struct row {
	uint32_t stack, thread;
	uint64_t values[STORED_COLUMN_COUNT];
};

/* A stretch of wall-clock time that was recorded. */
struct span {
	int64_t start_ns, end_ns;
};

struct memory_point {
	int64_t time_ns;
	uint32_t process;
	uint64_t rss_bytes;
	uint64_t max_rss_bytes;		     /* the highest since the process's previous point */
	uint64_t heap_bytes, max_heap_bytes; /* the same of the sampled heap; 0 without one */
	uint64_t pss_bytes, max_pss_bytes;   /* the same with shared pages divided; 0 if unknown */
};

/*
 * The sampled heap of one process: the blocks allocated since its sampling began. The state says
 * which moments the MERGE_LATEST and MERGE_AT_PEAK columns of the process's rows stand for.
 */
struct heap_state {
	uint32_t process;
	uint32_t peak_stack; /* the allocation that set the peak, or NO_CALLER if none is known */
	int64_t since_ns;    /* when its sampling began */
	int64_t time_ns, peak_ns;
	uint64_t live_bytes, python_live_bytes;
	uint64_t peak_bytes, python_peak_bytes;
	uint64_t interval_bytes; /* the longest mean distance between samples that was in use */
};

enum step_state {
	STEP_RUNNING,
	STEP_WAITING,  /* the thread is off the CPU */
	STEP_AWAITING, /* the task is suspended */
	STEP_ENDED,    /* the thread or task has gone, or is no longer seen; `stack` is NO_CALLER */
	STEP_STATE_COUNT,
};

/* With --timeline: what a thread or a task was seen doing. It stands until its next step. */
struct step {
	int64_t time_ns;
	uint64_t task;	    /* 0 for a thread outside any task; else unique within the process */
	uint32_t task_name; /* string: as Python knows it, such as "Task-12" */
	uint32_t stack, thread;
	enum step_state state;
};

/* A request is stored only if it was seen to last this long. */
#define REQUEST_SHORTEST_NS INT64_C(50000000)
#define REQUEST_MAX_PARTS 32
/* Each minute keeps its slowest requests, and also the slowest one of each slowest endpoint. */
#define REQUESTS_KEPT 10
#define REQUEST_ENDPOINTS_KEPT 10

enum request_flag {
	REQUEST_CUT_SHORT = 1, /* its process or the recording ended while it ran */
	REQUEST_BEGAN_UNSEEN =
		2, /* it may have been running for any time before it could be seen */
};

/* The time that one request spent in one stack. */
struct request_part {
	uint32_t stack;
	uint64_t cpu_ns, wait_ns, await_ns;
};

/* One slow HTTP request or queued task. It lies in the chunk in which it ended. */
struct slow_request {
	int64_t start_ns, end_ns;	 /* when it was first and last seen */
	int64_t unseen_ns;		 /* it may have lasted up to this much longer */
	uint32_t thread;		 /* gives its process, task, windows and endpoint */
	uint32_t flags;			 /* of enum request_flag */
	uint32_t first_part, part_count; /* in the profile's request_parts; each stack comes once */
};

enum event_kind {
	EVENT_START, /* a process joined; the value is its parent's pid */
	EVENT_EXEC,
	EVENT_EXIT, /* the value is its exit status, or -1 when that is unknown */
	EVENT_KILL, /* the value is the signal */
	EVENT_KIND_COUNT,
};

struct event {
	int64_t time_ns;
	enum event_kind kind;
	int32_t pid, value;
};

/* A named moment, such as a deploy. */
struct mark {
	int64_t time_ns;
	uint32_t name; /* string */
};

/* A named stretch of time. Several may share a name, and they may overlap. */
struct window {
	int64_t start_ns, end_ns; /* the end is 0 while it is open */
	uint32_t name;		  /* string */
};

/* For a window that was opened on the whole recording. */
#define EVERY_PROCESS UINT32_MAX
/* The name that windows get once a recording has had too many names. */
#define WINDOW_OTHERS "[other windows]"
/*
 * The sums of these names only count: the openings that a program could not report, and those that
 * came so late that their samples may have been charged without them.
 */
#define WINDOW_LOST "[lost windows]"
#define WINDOW_LATE "[late windows]"

/* All openings of the windows of one name. Unlike a list of them, it is in the chunks. */
struct window_sum {
	uint32_t name;	    /* string */
	uint32_t process;   /* the one that opened them on itself, or EVERY_PROCESS */
	struct span extent; /* from the first moment at which one was open to the last */
	/*
	 * The time for which each was open within this profile, added up. It is negative where a
	 * closing came late, and takes back what an earlier chunk has counted.
	 */
	int64_t open_ns;
	struct histogram closed; /* the whole lengths of those that closed within this profile */
};

/* Sums that belong to no row. The reasons for losing a sample come first. */
enum counter_id {
	LOST_TORN,
	LOST_OVERRUN,
	LOST_CODE_REPLACED,
	LOST_UNREADABLE,
	LOST_STACK_LIMIT,
	COUNTER_TAKEN,
	COUNTER_UNSTOPPED,
	COUNTER_FAILED_UNWINDS,
	COUNTER_LOST_CPU_NS, /* only version 0.1.0 wrote this; later ones use FRAME_UNKNOWN */
	COUNTER_COST_NS,
	COUNTER_GPU_DEVICE_WIDE,
	COUNTER_GPU_LOST_NS,
	COUNTER_HEAP_LOST,
	/* The kernel's counts for the cgroups with a CPU quota that the processes are in. */
	COUNTER_QUOTA_PERIODS,
	COUNTER_THROTTLED_PERIODS,
	COUNTER_THROTTLED_NS,
	COUNTER_THROTTLED_MILLICORES,
	COUNTER_COUNT,
};

#define LOST_REASON_COUNT COUNTER_TAKEN

struct counter {
	const char *name, *help;
};

extern const struct counter counters[COUNTER_COUNT];
extern const char *const event_kind_names[EVENT_KIND_COUNT];

struct profile {
	struct intern strings, functions, frames, stacks, processes, threads;
	struct intern row_keys;
	VEC(struct row) rows;
	VEC(struct span) spans;		 /* in order and apart; what lies between them is a gap */
	VEC(struct memory_point) memory; /* in order for each process */
	VEC(struct heap_state) heaps;	 /* at most one for each process */
	VEC(struct step) steps;		 /* in order for each thread and each task */
	VEC(struct slow_request) requests;
	VEC(struct request_part) request_parts;
	VEC(struct event) events;
	VEC(struct death) deaths;
	VEC(struct mark) marks;	    /* in order of time */
	VEC(struct window) windows; /* in order of start */
	struct intern window_keys;
	VEC(struct window_sum) window_sums;
	uint64_t counters[COUNTER_COUNT];
	uint64_t measured; /* COLUMN_BIT of each stored column that was measured */
	uint32_t name;	   /* string: the recording's, in a saved file */
	uint32_t rate_hz;  /* of the latest part */
	uint32_t cores;	   /* that the target may run on */
};

/* String 0 of every profile is the empty one. */
void profile_init(struct profile *profile);
void profile_deinit(struct profile *profile);

uint32_t profile_add_string(struct profile *profile, const char *text);
uint32_t profile_add_function(struct profile *profile, struct function function);
uint32_t profile_add_frame(struct profile *profile, struct frame frame);
/* For FRAME_NO_PYTHON and its like. */
uint32_t profile_add_marker_frame(struct profile *profile, const char *name);
uint32_t profile_add_stack(struct profile *profile, uint32_t caller, uint32_t frame);
uint32_t profile_add_process(struct profile *profile, struct process process);
uint32_t profile_add_thread(struct profile *profile, struct thread thread);
/* The row for this stack and thread, all zeroes if it is new. */
struct row *profile_add_row(struct profile *profile, uint32_t stack, uint32_t thread);
void profile_add_span(struct profile *profile, struct span span);
/* One that is already there is not added again; a closed window replaces its open self. */
void profile_add_mark(struct profile *profile, struct mark mark);
void profile_add_window(struct profile *profile, struct window window);
/* Adds a copy of `part` to the sum with its name and process. */
void profile_add_window_sum(struct profile *profile, const struct window_sum *part);

/* Adds a request that has no parts yet. The pointer is valid until the next one is added. */
struct slow_request *profile_add_request(struct profile *profile, struct slow_request request);
/* Adds to the latest request, which must not come to have more than REQUEST_MAX_PARTS stacks. */
void profile_add_request_part(struct profile *profile, struct request_part part);
/* Adds a request with its parts, under `thread`. Stacks must have the same ids in both. */
void profile_copy_request(struct profile *into, const struct profile *from,
			  const struct slow_request *request, uint32_t thread);
/*
 * Drops the requests beyond each minute's bounds, and says whether there were any. The result is
 * the same whether or not this was done to the profiles that were merged into this one.
 */
bool profile_keep_slowest_requests(struct profile *profile);
/* For qsort_r: the slowest request comes first. */
int request_compare(const void *a_pointer, const void *b_pointer, void *profile);

/* Adds the times of `part`, whatever its name and process. `sum` may be all zeroes. */
void window_sum_merge(struct window_sum *sum, const struct window_sum *part);

/*
 * Keeps DEATHS_KEPT_ALIKE of each kind: those with details before the others, and then the first
 * and the latest. The rest are counted in `left_out`. Returns whether there were any.
 */
bool profile_thin_deaths(struct profile *profile);

/* NULL if that process has no sampled heap. */
struct heap_state *profile_find_heap(const struct profile *profile, uint32_t process);

/* Recorded time, without the gaps. */
int64_t profile_duration_ns(const struct profile *profile);
uint64_t profile_lost_samples(const struct profile *profile);

/* Adds all of `from` to `into`, each column by its rule. The order of merges does not matter. */
void profile_merge(struct profile *into, const struct profile *from);
/* Forgets the stacks that nothing refers to. Stacks get new ids. */
void profile_drop_unused_stacks(struct profile *profile);

struct renaming {
	const char *(*replace)(void *context, const char *text);
	void *context;
};

/* The same, and replaces each string. Entries that become equal are added up. */
void profile_rename(struct profile *profile, const struct renaming *renaming);

static inline const char *profile_string(const struct profile *profile, uint32_t id)
{
	return intern_get(&profile->strings, id);
}

static inline const struct function *profile_function(const struct profile *profile, uint32_t id)
{
	return intern_get(&profile->functions, id);
}

static inline const struct frame *profile_frame(const struct profile *profile, uint32_t id)
{
	return intern_get(&profile->frames, id);
}

static inline const struct stack *profile_stack(const struct profile *profile, uint32_t id)
{
	return intern_get(&profile->stacks, id);
}

static inline const struct process *profile_process(const struct profile *profile, uint32_t id)
{
	return intern_get(&profile->processes, id);
}

static inline const struct thread *profile_thread(const struct profile *profile, uint32_t id)
{
	return intern_get(&profile->threads, id);
}

static inline uint64_t row_cpu_ns(const struct row *row)
{
	return row->values[COLUMN_PYTHON] + row->values[COLUMN_NATIVE] +
	       row->values[COLUMN_SYSTEM] + row->values[COLUMN_UNSPLIT];
}

static inline int64_t request_duration_ns(const struct slow_request *request)
{
	return request->end_ns - request->start_ns;
}

/* `part` is a pointer to each in turn. */
#define REQUEST_EACH_PART(part, profile, request)                                        \
	for (const struct request_part *(part) =                                         \
		     (request)->part_count                                               \
			     ? &(profile)->request_parts.items[(request)->first_part]    \
			     : NULL;                                                     \
	     (part) && (part) < (profile)->request_parts.items + (request)->first_part + \
					(request)->part_count;                           \
	     (part)++)

/* From the first recorded moment to the last; all zeroes if there is none. */
static inline struct span profile_extent(const struct profile *profile)
{
	if (!profile->spans.len)
		return (struct span){ 0 };
	return (struct span){ profile->spans.items[0].start_ns,
			      profile->spans.items[profile->spans.len - 1].end_ns };
}
