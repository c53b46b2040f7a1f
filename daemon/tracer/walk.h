/* The pointer chase from an interpreter to a thread's frames: bounded, and free of allocation. */
#pragma once

#include "daemon/ipc/capture.h"
#include "daemon/ipc/plan.h"
#include "daemon/remote/pages.h"

/* Past this depth the walk gives up on reaching the root. */
#define WALK_MAX_DEPTH 16384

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
	bool cut;
	bool subinterpreters;	   /* the process has more than one interpreter */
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
