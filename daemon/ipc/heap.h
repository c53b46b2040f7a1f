/*
 * What a reader is told about a heap. The agent writes the entries of its log, and the tracer
 * passes them on. Nothing goes the other way: a reader has no say in what the agent hooks or calls.
 */
#pragma once

#include "daemon/ipc/capture.h"

/* The agent describes each stack and code object anew once in this long, if it is still in use. */
#define HEAP_DESCRIPTIONS_LAST_S 8
/* The most blocks whose frees the agent can look out for. */
#define HEAP_TRACKED_MAX 65536
#define HEAP_UNMEASURED UINT64_MAX

enum heap_record_kind {
	HEAP_RECORD_START,   /* from here on blocks are counted, from none */
	HEAP_RECORD_ENTRIES, /* `words` 8-byte words of whole entries follow */
	HEAP_RECORD_STOP,
};

struct record_heap {
	struct record header;
	int64_t time_ns;
	uint64_t interval_bytes; /* as it is now, for a sample that is not thinned further */
	uint64_t lost;		 /* samples, since the last record */
	uint32_t kind, words;
};

enum heap_entry_kind {
	HEAP_ALLOC, /* the first four are a struct heap_sample */
	HEAP_ALLOC_PYTHON,
	HEAP_MAP,
	HEAP_COPY,
	HEAP_FREE,
	HEAP_UNMAP,
	HEAP_CODE,
	HEAP_STACK,
	HEAP_CLUES,
};

/* The first word of each entry. */
struct heap_entry {
	uint16_t kind;
	uint16_t words; /* with this one */
	uint32_t check; /* tells the tracer that the entry is whole */
};

struct heap_thread {
	uint64_t pthread;
	int64_t tid; /* the agent gives the one in its pid namespace, and the tracer the host's */
};

struct heap_sample {
	struct heap_entry entry;
	struct heap_thread thread;
	uint64_t address, bytes;
	uint64_t weight;	 /* the bytes that it stands for */
	uint64_t interval_bytes; /* at which it was picked */
	uint64_t stack;		 /* the fingerprint of an earlier heap_stack, or 0 */
	int64_t time_ns;
};

struct heap_free {
	struct heap_entry entry;
	uint64_t address;
};

struct heap_unmap {
	struct heap_entry entry;
	uint64_t address, bytes;
	/* Unless this is 0, the mapping stays until that monotonic time for the tracer to measure.
	 */
	int64_t stays_until_ns;
	uint64_t resident_bytes; /* or HEAP_UNMEASURED */
};

/* Copies of the code object and its parts follow, each a heap_copy and then its padded bytes. */
struct heap_code {
	struct heap_entry entry;
	uint64_t fingerprint, address;
	uint64_t extra; /* as in the captured_frame that ran it */
};

struct heap_copy {
	uint64_t address, bytes;
};

/* The words of a struct clues follow. They are for the later sample of that thread and time. */
struct heap_clues {
	struct heap_entry entry;
	uint64_t pthread;
	int64_t time_ns;
};

/* Captured frames follow, leaf first. The `code` of each is the fingerprint of a heap_code. */
struct heap_stack {
	struct heap_entry entry;
	struct heap_thread thread;
	uint64_t fingerprint;
	uint64_t context_variables; /* as in struct record_sample */
	uint32_t is_cut;	    /* frames are missing after CAPTURE_LEAF_FRAMES */
	uint32_t is_for_task;	    /* it stands for one sample, whose task may have windows */
};
