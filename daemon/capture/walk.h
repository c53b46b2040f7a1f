/* The pointer chase from an interpreter to a thread's frames: bounded, and free of allocation. */
#pragma once

#include "daemon/ipc/capture.h"
#include "daemon/ipc/plan.h"
#include "daemon/remote/pages.h"

/* How to tell a thread's state from the others, and where it was last found. */
struct identity {
	pid_t inner_tid; /* in the target's pid namespace */
	raddr_t pthread; /* 0 until known */
	raddr_t state;
	uint64_t searched_list; /* stands for the list of states in which it was not found */
	uint32_t failed_searches;
	bool began_collection; /* the one that was under way at its last walk */
};

/* Gives the identity of another thread, or NULL; one search then serves them all. */
struct identities {
	struct identity *(*find)(void *context, pid_t inner_tid);
	void *context;
};

struct walk {
	struct captured_frame frames[CAPTURE_MAX_FRAMES]; /* leaf first */
	uint32_t count;
	uint32_t depth; /* frames met, the dropped ones too */
	bool cut;
	bool attached, collecting; /* as the flags of a sample have them */
	raddr_t anchor;		   /* as in struct record_sample */
	uint64_t turn;		   /* changes with each callback of an event loop */
	raddr_t context;	   /* the thread's contextvars.Context, or 0 */
};

/* False when the chain is torn. A thread that runs no Python code has no frames. */
MUST_CHECK bool walk_thread(struct walk *walk, struct pages *pages, const struct capture_plan *plan,
			    struct identity *who, const struct identities *others);

/* Whether two walks found the same calls; the leaf may have moved on within its function. */
bool walk_same_calls(const struct walk *a, const struct walk *b);

/* The fields of one frame, as they lie in the target. */
struct walk_frame {
	raddr_t address, code;
	uint64_t position, extra;
	uint8_t owner, is_entry, is_joined;
};

/*
 * For a chase that was made elsewhere: begin, add each frame from the leaf on, and end. Adding
 * returns the frame's place, or NULL for a shim, which gets none.
 */
void walk_begin(struct walk *walk);
struct captured_frame *walk_add(struct walk *walk, const struct capture_plan *plan,
				struct walk_frame frame);
void walk_end(struct walk *walk);
