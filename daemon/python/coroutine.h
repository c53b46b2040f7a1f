/* Coroutines and generators, and what a suspended one awaits. The target runs on meanwhile. */
#pragma once

#include "common/base/vec.h"
#include "daemon/ipc/capture.h"
#include "daemon/python/object.h"

/* A longer chain keeps the coroutines nearest its root. */
#define CHAIN_MAX_FRAMES 256

enum coroutine_state {
	COROUTINE_OPAQUE, /* it has no Python frame, as one compiled by Cython */
	COROUTINE_CREATED,
	COROUTINE_SUSPENDED,
	COROUTINE_RUNNING,
	COROUTINE_FINISHED,
};

struct chain_link {
	raddr_t coroutine;
	struct captured_frame frame;
};

typedef VEC(struct chain_link) chain_vec;

/* These two are for any frame. */
struct captured_frame coroutine_read_frame(const struct objects *objects, raddr_t address);
bool coroutine_frame_is_shim(const struct objects *objects, raddr_t address);

/* From 3.10, the state of one that runs. One that has finished has a higher number. */
int coroutine_running_state(const struct python_layout *layout);
/* The object must be a generator or coroutine of CPython's own. Gives its frame unless finished. */
enum coroutine_state coroutine_read_link(const struct objects *objects, raddr_t coroutine,
					 struct chain_link *out);
/*
 * Appends the coroutine and, while each is suspended, the one that it awaits, and gives the state
 * of the first. A chain that was resumed while it was read counts as running. `types` remembers
 * what each type is; the caller keeps it with the process.
 */
enum coroutine_state coroutine_read_chain(const struct objects *objects, struct map *types,
					  raddr_t coroutine, chain_vec *out);
/*
 * Appends the frames that `root` has called on this thread state, or for 0 all of the state's, root
 * first. False if it does not run there, or if they would not hold still.
 */
bool coroutine_add_running(const struct objects *objects, raddr_t state, raddr_t root,
			   chain_vec *chain);
