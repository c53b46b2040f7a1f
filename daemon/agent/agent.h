/*
 * The heap agent as the tracer and the reader see it: its image, its memory and its questions.
 *
 * The agent is a few kilobytes of code that use no library and wait for no lock. Pointers to the
 * allocators are swapped for its hooks, which pick blocks by counting bytes and note them in a log.
 * The tracer empties the log. An agent whose log nobody empties swaps the pointers back. It is
 * never unmapped, since a thread may be inside it; the next attach uses it again.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define AGENT_MAGIC UINT64_C(0x70616568dfd0f29f)
/* The code comes first, and `struct agent` at this offset. agent.ld says the same. */
#define AGENT_STATE_OFFSET 65536
#define AGENT_BYTES (AGENT_STATE_OFFSET + sizeof(struct agent))

#define AGENT_LOG_EVENTS 4096
#define AGENT_PATCHES_MAX 8192
#define AGENT_TRACKED_SLOTS 65536
#define AGENT_KNOWN_STACKS 8192
#define AGENT_STRIPES 64
/* Copies are this many times further apart than samples of allocations. */
#define AGENT_COPY_SPACING 8
/* The largest request that pymalloc serves itself. */
#define PYMALLOC_MAX_BYTES 512

/* Each throwing `new` is followed by the one that does not throw. */
#define AGENT_NEW_FUNCTIONS(X)                                       \
	X(NEW, "_Znwm")                                              \
	X(NEW_NOTHROW, "_ZnwmRKSt9nothrow_t")                        \
	X(NEW_ARRAY, "_Znam")                                        \
	X(NEW_ARRAY_NOTHROW, "_ZnamRKSt9nothrow_t")                  \
	X(NEW_ALIGNED, "_ZnwmSt11align_val_t")                       \
	X(NEW_ALIGNED_NOTHROW, "_ZnwmSt11align_val_tRKSt9nothrow_t") \
	X(NEW_ARRAY_ALIGNED, "_ZnamSt11align_val_t")                 \
	X(NEW_ARRAY_ALIGNED_NOTHROW, "_ZnamSt11align_val_tRKSt9nothrow_t")

#define AGENT_FREE_FUNCTIONS(X)                                          \
	X(FREE, "free")                                                  \
	X(FREE_SIZED, "free_sized")                                      \
	X(FREE_ALIGNED_SIZED, "free_aligned_sized")                      \
	X(DELETE, "_ZdlPv")                                              \
	X(DELETE_SIZED, "_ZdlPvm")                                       \
	X(DELETE_NOTHROW, "_ZdlPvRKSt9nothrow_t")                        \
	X(DELETE_ALIGNED, "_ZdlPvSt11align_val_t")                       \
	X(DELETE_SIZED_ALIGNED, "_ZdlPvmSt11align_val_t")                \
	X(DELETE_ALIGNED_NOTHROW, "_ZdlPvSt11align_val_tRKSt9nothrow_t") \
	X(DELETE_ARRAY, "_ZdaPv")                                        \
	X(DELETE_ARRAY_SIZED, "_ZdaPvm")                                 \
	X(DELETE_ARRAY_NOTHROW, "_ZdaPvRKSt9nothrow_t")                  \
	X(DELETE_ARRAY_ALIGNED, "_ZdaPvSt11align_val_t")                 \
	X(DELETE_ARRAY_SIZED_ALIGNED, "_ZdaPvmSt11align_val_t")          \
	X(DELETE_ARRAY_ALIGNED_NOTHROW, "_ZdaPvSt11align_val_tRKSt9nothrow_t")

/* Those that must all come from the library that defines malloc. */
#define AGENT_ALLOCATOR_FUNCTIONS(X)        \
	X(MALLOC, "malloc")                 \
	X(CALLOC, "calloc")                 \
	X(REALLOC, "realloc")               \
	X(POSIX_MEMALIGN, "posix_memalign") \
	X(ALIGNED_ALLOC, "aligned_alloc")   \
	X(MEMALIGN, "memalign")             \
	X(VALLOC, "valloc")                 \
	X(PVALLOC, "pvalloc")               \
	AGENT_NEW_FUNCTIONS(X)              \
	AGENT_FREE_FUNCTIONS(X)

#define AGENT_COPY_FUNCTIONS(X)           \
	X(MEMCPY, "memcpy")               \
	X(MEMMOVE, "memmove")             \
	X(MEMCPY_CHECKED, "__memcpy_chk") \
	X(MEMMOVE_CHECKED, "__memmove_chk")

/* Every function that is hooked in the tables by which libraries call each other. */
#define AGENT_IMPORTED_FUNCTIONS(X)  \
	AGENT_ALLOCATOR_FUNCTIONS(X) \
	X(MMAP, "mmap")              \
	X(MMAP64, "mmap64")          \
	X(MUNMAP, "munmap")          \
	X(MREMAP, "mremap")          \
	X(DLOPEN, "dlopen")          \
	X(DLSYM, "dlsym")            \
	X(DLCLOSE, "dlclose")        \
	X(PRCTL, "prctl")            \
	X(SYSCALL, "syscall")        \
	AGENT_COPY_FUNCTIONS(X)

/* Indexes `real` and, up to FUNCTION_FIRST_UNHOOKED, `hooks`. */
enum agent_function {
#define X(id, name) FUNCTION_##id,
	AGENT_IMPORTED_FUNCTIONS(X)
#undef X
	FUNCTION_IMPORTED_COUNT,
	/* CPython's own allocator, and a second one where buffers have another than objects. */
	FUNCTION_OBJECT_MALLOC = FUNCTION_IMPORTED_COUNT,
	FUNCTION_OBJECT_CALLOC,
	FUNCTION_OBJECT_REALLOC,
	FUNCTION_OBJECT_FREE,
	FUNCTION_BUFFER_MALLOC,
	FUNCTION_BUFFER_CALLOC,
	FUNCTION_BUFFER_REALLOC,
	FUNCTION_BUFFER_FREE,
	/* Three calls that only read a variable of the interpreter. Any may be missing. */
	FUNCTION_FIRST_UNHOOKED,
	FUNCTION_OWN_STATE = FUNCTION_FIRST_UNHOOKED,
	FUNCTION_RUNNING_STATE,
	FUNCTION_IS_FINALIZING,
	FUNCTION_COUNT,
};

#define FUNCTION_ALLOCATOR_COUNT FUNCTION_MMAP

/* Hooks besides the one that each function has. */
enum agent_hook {
	/* For the interpreter's own calls: its blocks are Python's, and its arenas are not blocks.
	 */
	HOOK_PYTHON_MALLOC = FUNCTION_FIRST_UNHOOKED,
	HOOK_PYTHON_CALLOC,
	HOOK_PYTHON_REALLOC,
	HOOK_PYTHON_MMAP,
	HOOK_PYTHON_MMAP64,
	HOOK_PYTHON_MUNMAP,
	/* For pymalloc over a hooked malloc, where free needs no hook. */
	HOOK_SMALL_MALLOC,
	HOOK_SMALL_CALLOC,
	HOOK_SMALL_REALLOC,
	HOOK_COUNT,
};

/* The start of the image. Every address in it counts from there. */
struct agent_header {
	uint64_t magic;
	uint64_t start;		       /* void start(void) */
	uint64_t boot, boot_end;       /* see boot.c */
	uint64_t peek, peek_recovered; /* a fault at the first goes on at the second */
	uint64_t hooks[HOOK_COUNT];
};

/* Where the running frames are; as in struct capture_plan. */
struct agent_layout {
	uint32_t state_frame, state_cframe, cframe_frame;
	uint32_t frame_previous, frame_code, frame_position;
};

/* What needs a stop when its stack is not known. */
enum agent_topic {
	TOPIC_BLOCK,
	TOPIC_MAPPING,
	TOPIC_COPY,
	TOPIC_COUNT,
};

/* The tracer writes this while the agent runs, so any value wider than a byte may be read torn. */
struct agent_control {
	uint8_t wanted;
	uint8_t muted;		       /* a system call might kill the process: do nothing at all */
	uint8_t doorbell;	       /* changes when there are new patches */
	uint8_t thinning[TOPIC_COUNT]; /* stops are 2^N intervals apart */
	uint8_t small_weight; /* of a sample from pymalloc's hooks; 0 while they are to be out */
	uint32_t tail;
	uint32_t patch_count;
	int32_t only_pid; /* unless 0: no other process that has this memory is traced */
	uint32_t page_bytes;
	uint64_t interval_bytes;
	uint64_t salt;	       /* of fingerprints */
	uint64_t object_limit; /* larger objects go on to malloc, and are counted there */
	struct agent_layout layout;
	uint64_t real[FUNCTION_COUNT];
};

struct agent_status {
	uint32_t head;
	uint32_t tracked; /* blocks whose frees are looked out for */
	uint32_t lost;	  /* samples for which there was no room */
	uint8_t active;
	uint8_t patching;
};

enum agent_patch_flag {
	PATCH_READ_ONLY = 1 << 0, /* the loader protects the slot once it has filled it */
};

/* A word that tells a file from any other that may be loaded at its address. */
struct agent_witness {
	uint64_t address, value; /* the address is 0 where none is needed */
};

/* One pointer to swap, if it still holds `old`. */
struct agent_patch {
	uint64_t slot, old, hook, flags;
	struct agent_witness witness;
	uint64_t check; /* the agent clears `pending`, which this does not cover */
	uint64_t pending;
};

enum agent_event_kind {
	AGENT_ALLOC,
	AGENT_ALLOC_PYTHON,
	AGENT_FREE,
	AGENT_MAP,
	AGENT_UNMAP, /* `weight` is what was resident, or AGENT_UNMEASURED */
	AGENT_COPY,
	AGENT_PING,
};

#define AGENT_UNMEASURED UINT64_MAX

struct agent_event {
	uint32_t kind;
	int32_t tid; /* 0 for the kinds that belong to no thread, as are the last two fields */
	uint64_t address, bytes;
	uint64_t weight; /* the bytes that it stands for */
	uint64_t fingerprint;
	int64_t time_ns; /* wall clock */
};

struct agent_log_entry {
	struct agent_event event;
	uint64_t check;
};

/* Counts bytes down to a point that lies at random in each interval. */
struct agent_meter {
	_Alignas(64) int64_t left;
	int64_t rest, interval;
};

struct agent_known_stack {
	uint64_t fingerprint;
	int64_t until_ns;
};

struct agent {
	struct agent_control control;
	_Alignas(64) struct agent_status status;
	struct agent_patch patches[AGENT_PATCHES_MAX];
	struct agent_log_entry log[AGENT_LOG_EVENTS];

	/* The rest is the agent's alone. */
	struct agent_meter small_meter, thinners[TOPIC_COUNT];
	struct agent_meter block_meters[AGENT_STRIPES], copy_meters[AGENT_STRIPES];
	uint64_t random;
	int64_t waiting_since_ns, pinged_ns;
	uint32_t waiting_at;
	uint8_t answered_doorbell, unanswered, library_loaded;
	void *last_reallocated;
	struct agent_known_stack known[AGENT_KNOWN_STACKS];
	uint8_t tracked_filter[65536];
	uint64_t tracked[AGENT_TRACKED_SLOTS];
};

enum agent_question_kind {
	ASK_STACK, /* + topic. Note this thread's stack under the fingerprint `subject` */
	ASK_DRAIN = ASK_STACK + TOPIC_COUNT,
	ASK_SURVEY, /* a library has been loaded */
	ASK_IMAGE,  /* fill the memory at `subject`, which is 0 if none could be had */
	ASK_STARTED,
};

/* To ASK_STACK the answer is for how many milliseconds the fingerprint holds, or ANSWER_NO. */
enum {
	ANSWER_NO = 1,
	ANSWER_YES,
};

#define QUESTION_SIGNAL 23 /* SIGURG */
#define QUESTION_CODE 3	   /* POLL_MSG */
#define QUESTION_TOKEN UINT64_C(0x6b7361dfd0f29f51)

/* The siginfo of a signal that the agent sends itself, and that the tracer takes away. */
struct agent_question {
	int32_t signal, error, code, padding;
	uint64_t token, kind, subject;
	uint64_t answer_at; /* holds the token until the tracer stores its answer there */
};

static inline uint64_t agent_mix(uint64_t sum, uint64_t word)
{
	sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return sum ^ sum >> 29;
}

/* Neither side can read the other's records in one go, so each has a check. */
static inline uint64_t agent_patch_check(const struct agent_patch *patch)
{
	uint64_t sum = agent_mix(agent_mix(agent_mix(0, patch->slot), patch->old), patch->hook);

	sum = agent_mix(agent_mix(sum, patch->flags), patch->witness.address);
	return agent_mix(sum, patch->witness.value) | 1;
}

static inline uint64_t agent_event_check(const struct agent_event *event, uint32_t position)
{
	uint64_t sum = agent_mix((uint64_t)position << 8 | event->kind, (uint64_t)event->tid << 40);

	sum = agent_mix(agent_mix(agent_mix(sum, event->address), event->bytes), event->weight);
	return agent_mix(agent_mix(sum, event->fingerprint), (uint64_t)event->time_ns) | 1;
}
