/* The packets between a tracer and a reader. Whatever has a place in time goes through the ring. */
#pragma once

#include "daemon/ipc/capture.h"
#include "daemon/ipc/chase.h"
#include "daemon/ipc/control.h"
#include "daemon/ipc/plan.h"

enum to_reader_type {
	LINK_RING,  /* with the ring's descriptor; comes first */
	LINK_WAKE,  /* there are records to read */
	LINK_IMAGE, /* with the image's `mem` and `maps`, both read-only */
	LINK_FILE,  /* answers LINK_OPEN_FILE, with a descriptor if the file could be opened */
	LINK_PUBLIC_FILE, /* the same, for a source file that every user of the host may read */
	LINK_BLOCKS,	  /* with a snapshot's socket and an empty file; see snapshot.h */
};

struct to_reader {
	uint32_t type, image;
	int64_t linked_ns; /* with a source file: see symlinks_newest_ns */
};

enum to_tracer_type {
	LINK_VERDICT,
	LINK_OPEN_FILE,
	LINK_OPEN_PATH,	  /* a debug file; LINK_FILE answers it */
	LINK_OPEN_SOURCE, /* a source file; the same */
	LINK_SURVEY,	  /* for a snapshot; LINK_FILE answers it */
	LINK_PAGEMAP,	  /* the same, with /proc/PID/pagemap */
	LINK_PAGE_LIST,	  /* the same; see page_list.h */
	LINK_GREENLET,	  /* this thread's stacks are to be joined; see plan.h */
	LINK_SETTLE,	  /* these code objects have proved to last: stop copying them */
	LINK_UNSETTLE,	  /* copy them again */
	LINK_ANCHOR,	  /* see chase.h */
};

enum verdict {
	VERDICT_PYTHON,
	VERDICT_STARTING, /* CPython, with no interpreter state yet */
	VERDICT_NOT_PYTHON,
	VERDICT_UNSUPPORTED,
};

#define LINK_PATH_BYTES 1024
#define LINK_CODES_PER_PACKET 48
#define SETTLED_CODES_MAX 65536

struct link_verdict {
	struct capture_plan plan;
	uint32_t kind;
	char python[PYTHON_VERSION_BYTES];
};

struct link_mapping {
	uint64_t start, end;
};

struct link_greenlet {
	struct plan_greenlet thread;
	uint64_t stack; /* an address in the C stack that the main greenlet runs on */
};

struct link_codes {
	uint64_t count;
	uint64_t addresses[LINK_CODES_PER_PACKET];
};

/* One entry of the image's table, and the table's layout as it is now. */
struct link_anchor {
	struct chase_layout layout;
	struct chase_anchor anchor;
	uint64_t index;
};

struct to_tracer {
	uint32_t type, image;
	union {
		struct link_codes codes;
		struct link_anchor anchor;
		struct link_verdict verdict;
		struct link_mapping mapping;
		struct link_greenlet greenlet;
		char path[LINK_PATH_BYTES];
	};
};
