/*
 * One greenlet, of release 2.0 or later. Its state lies in a private C++ object, its *body*, whose
 * layout changes with greenlet and with CPython. The offsets are therefore learnt from live
 * objects.
 */
#pragma once

#include "daemon/python/asyncio.h"
#include "daemon/python/pools.h"

#define GREENLET_BODY_LEAST_BYTES 128
#define GREENLET_BODY_MOST_BYTES 320

/* Offsets in a body. All zeroes is nothing yet. */
struct greenlet_layout {
	uint32_t stack;	     /* where it last stood in the C stack; 0 unless it is under way */
	uint32_t self, main; /* not in a main greenlet: its object, and its thread's main one */
	struct map drivers;  /* by code: whether it is SQLAlchemy's greenlet_spawn */
};

/* The greenlet in which a thread began. */
struct main_greenlet {
	raddr_t object, body;
	raddr_t thread_pointer; /* where it points to greenlet's own record of the thread */
};

/* These follow from `stack`. While a greenlet runs, it has saved nothing, and each member is 0. */
static inline uint32_t greenlet_saved_bytes_offset(const struct greenlet_layout *layout)
{
	return layout->stack + 3 * (uint32_t)sizeof(raddr_t);
}

static inline uint32_t greenlet_context_offset(const struct greenlet_layout *layout)
{
	return layout->stack + 5 * (uint32_t)sizeof(raddr_t);
}

static inline uint32_t greenlet_top_frame_offset(const struct greenlet_layout *layout)
{
	return layout->stack + 6 * (uint32_t)sizeof(raddr_t);
}

/* The greenlet whose body the block is, or 0. */
raddr_t greenlet_of_block(const struct objects *objects, const struct pool_block *block);
/* False unless the object is the main greenlet of a thread that lives. It teaches `stack`. */
MUST_CHECK bool greenlet_read_main(struct greenlet_layout *layout, const struct objects *objects,
				   raddr_t object, struct main_greenlet *out);
/* False unless the object is any other greenlet that has started. It teaches all offsets. */
MUST_CHECK bool greenlet_learn(struct greenlet_layout *layout, const struct objects *objects,
			       raddr_t object);
/* The frame object in which the greenlet is suspended, or 0. */
raddr_t greenlet_top_frame(const struct greenlet_layout *layout, const struct objects *objects,
			   raddr_t object);
/* Appends a suspended greenlet's frames, root first. False, and none, if it has moved on. */
MUST_CHECK bool greenlet_read_frames(const struct objects *objects, raddr_t top_frame,
				     chain_vec *out);
/*
 * Where a task awaits on behalf of a greenlet, as it does for async SQLAlchemy, puts that
 * greenlet's frames into the task's chain, which must be the last in `chains`.
 */
void greenlet_splice(struct greenlet_layout *layout, const struct objects *objects,
		     chain_vec *chains, struct task *task);
void greenlet_layout_deinit(struct greenlet_layout *layout);
