/*
 * A snapshot: one question about one process, answered by an inspector and a reader of its own.
 *
 * The reader starts as `profd --role=snapshot`. It is told one `struct snapshot_request` on
 * CONTROL_FD, with its end of the *pause socket*, and sends its answer, in JSON, as one chunk. The
 * other end goes to whoever can stop the process: its recording's tracer, or else the inspector.
 * Before the answer, a header with no bytes may say in `taken` how many objects have been read.
 *
 * A second socket may come with the request. Its other end goes through the recording's tracer to
 * that recording's reader, which sends one byte with a file, or hangs up if it samples no heap. The
 * file lists the live sampled blocks in JSON, by stack, each leaf first:
 * [[[[function, file, line], ...], [[address, bytes], ...]], ...]
 */
#pragma once

#include "daemon/ipc/capture.h"

#define ROLE_FLAG_SNAPSHOT "--role=snapshot"
#define SNAPSHOT_TRACER_NAME "profd-glance"
#define SNAPSHOT_PATIENCE_S 120
#define SNAPSHOT_KIND_BYTES 16
#define SNAPSHOT_OPTIONS_BYTES 2048
#define BLOCK_LIST_MAX_BYTES ((size_t)32 << 20)
/* No pause is longer, and the process then runs for at least as long as it was paused. */
#define PAUSE_MAX_NS INT64_C(200000000)

struct snapshot_request {
	char kind[SNAPSHOT_KIND_BYTES];
	char options[SNAPSHOT_OPTIONS_BYTES]; /* a JSON object, as the client gave it */
};

#define CALL_RUNNING (-2)
#define CALL_NONE (-1)
#define CALL_ARGUMENTS 6

/* What /proc says of a thread. A file of these answers LINK_SURVEY. */
struct thread_facts {
	int32_t tid, inner_tid;
	char name[CAPTURE_NAME_BYTES];
	uint64_t slices; /* how often it has been given a CPU; read before the rest */
	int64_t cpu_ns;
	int64_t off_cpu_ns; /* since it last ran; -1 if unknown, as it may be after a pause */
	int64_t call;	    /* the system call that it sleeps in, CALL_NONE or CALL_RUNNING */
	uint64_t arguments[CALL_ARGUMENTS];
	uint64_t pc, sp; /* 0 while it runs */
	uint32_t state;	 /* R, S, D, T or t */
};

enum pause_type {
	/* To the tracer. */
	PAUSE_BEGIN, /* `ns`: for this long at most */
	PAUSE_END,
	/* To the reader. REFUSED or BEGUN answers a BEGIN, and ENDED or LAPSED follows a BEGUN. */
	PAUSE_REFUSED,
	PAUSE_BEGUN,
	PAUSE_HELD,   /* `tid` and `registers` */
	PAUSE_ENDED,  /* `ns`: how long the first thread was held */
	PAUSE_LAPSED, /* the same, before the reader asked */
};

struct pause_message {
	uint32_t type;
	int32_t tid;
	int64_t ns;
	struct captured_registers registers;
};
