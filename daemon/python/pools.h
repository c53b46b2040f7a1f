/*
 * Finds pymalloc's blocks of one size again and again, for much less than a sweep of the heap. A
 * free-threaded build and PYTHONMALLOC=malloc have no such pools.
 */
#pragma once

#include "daemon/python/container.h"
#include "daemon/remote/maps.h"

struct pool_block {
	raddr_t address;
	const uint64_t *words; /* a copy, which is only lent */
	size_t bytes;
};

/* Says whether the block is of interest. A freed block has lost its first word, and no other. */
typedef bool pool_block_fn(void *context, const struct pool_block *block);

/* What has been learnt of a process. All zeroes is nothing yet. */
struct pools {
	raddr_t table_pointer; /* the interpreter's variable that points to its table of arenas */
	raddr_t anchor;	       /* a pool that is never freed, by which that table is known */
	uint32_t anchor_arena;

	struct map watched;	   /* by the address of each pool that a look reads */
	VEC(uint32_t) fewest_free; /* by arena: how few free pools it has had since its last turn */
	size_t next_arena;
	raddr_t ring; /* the head of the list of those pools of the size that have room */
};

/* `lasting` is a small object that is never freed, and `interpreter` CPython's own module. */
MUST_CHECK bool pools_find(struct pools *pools, const struct objects *objects, raddr_t lasting,
			   const struct module *interpreter);
/* Gives every block whose size lies between these two. It reads the header of every pool. */
void pools_sweep(const struct pools *pools, const struct objects *objects, size_t least_bytes,
		 size_t most_bytes, pool_block_fn *on_block, void *context);
/*
 * Gives the blocks of one size, which must be the same at each call. The first look gives them all.
 * Later ones leave out pools that have long been full of other things, and come back to those in
 * turn, one arena at each look.
 */
MUST_CHECK bool pools_look(struct pools *pools, const struct objects *objects, size_t block_bytes,
			   pool_block_fn *on_block, void *context);
void pools_deinit(struct pools *pools);
