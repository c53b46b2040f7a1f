/*
 * Finds the blocks that a process's allocators have handed out. Each allocator is recognised by
 * the headers that it keeps beside its blocks, so no symbol is needed and no list is followed
 * across the heap: what changes during the walk can spoil only its own pool, page or chunk.
 */
#pragma once

#include "daemon/python/layout.h"
#include "daemon/remote/sweep.h"

#include <string.h>

#define BLOCK_ALIGNMENT 16
/* Enough for the headers before an object and for every member that its size depends on. */
#define BLOCK_HEAD_BYTES ((size_t)256)

/* What lies before the object in a block, where its allocator sorts blocks by that. */
enum block_headers {
	HEADERS_UNKNOWN,
	HEADERS_NONE,
	HEADERS_MANAGED, /* a dict and weak references */
};

struct block {
	raddr_t address;
	size_t bytes;
	const uint8_t *head; /* a copy of its start: `bytes`, or BLOCK_HEAD_BYTES if that is less */
	bool guessed;	     /* it may be no block at all, and `bytes` is only a limit */
	enum block_headers headers;
};

enum span_kind {
	SPAN_USED,     /* a block in use with its header, told just before it is visited */
	SPAN_DOUBTFUL, /* its allocator's records did not add up */
	/* All of an allocator's pool, segment or heap, told after the spans that lie in it. */
	SPAN_PYMALLOC,
	SPAN_MIMALLOC,
	SPAN_MALLOC,
	SPAN_KIND_COUNT,
};

/* For a caller that accounts for all of the memory, and not only for the objects. */
struct span_observer {
	void (*on_span)(void *context, enum span_kind kind, struct address_range range);
	void *context;
};

struct block_walk {
	struct sweep *sweep;
	const struct interpreter *python;
	const region_vec *regions;
	/* May peek but not view. Returns how far into the block an object reaches, or 0 for none.
	 */
	size_t (*visit)(void *context, const struct block *block);
	void *context;
	struct span_observer observer; /* or all zeroes */

	uint64_t allocated_bytes; /* in blocks that are in use */
	uint64_t doubtful_bytes;  /* whose allocator's records did not add up */
	bool has_pools;		  /* pymalloc is in use */
	bool foreign_malloc;	  /* the [heap] is neither glibc's nor musl's */
	VEC(struct address_range) unclaimed;
};

/* Visits the blocks in use of pymalloc, mimalloc and the C library, and lists what is left. */
void blocks_walk(struct block_walk *walk);
/* Then, for any other allocator: visits each aligned address of what is left, as a guess. */
void blocks_guess(struct block_walk *walk);
void blocks_deinit(struct block_walk *walk);

/*
 * The rest is between blocks.c and the allocators. Each of these looks at the page where `range`
 * starts; if its own memory begins there, it walks that and returns its length, and otherwise 0.
 */
size_t pymalloc_claim(struct block_walk *walk, struct address_range range);
size_t mimalloc_claim(struct block_walk *walk, struct address_range range);
size_t glibc_claim(struct block_walk *walk, struct address_range range);
size_t glibc_claim_main(struct block_walk *walk, struct address_range range);
size_t musl_claim(struct block_walk *walk, struct address_range range);
size_t musl_claim_main(struct block_walk *walk, struct address_range range);

/* Tells the observer, and adds up what is doubtful. */
void blocks_note(struct block_walk *walk, enum span_kind kind, raddr_t start, size_t bytes);

#define SLAB_BLOCKS_MAX 8192
#define SLAB_TRIES 3

/* Blocks of one size, side by side: a pool of pymalloc or a page of mimalloc. */
struct slab {
	raddr_t start;
	const uint8_t *data;
	size_t block_bytes, count, free_count;
	enum block_headers headers;
	bool has_no_objects; /* so its blocks are not visited */
	uint64_t free[SLAB_BLOCKS_MAX / 64];
};

/* Marks a list that is linked through first words. False if it strays or runs in a circle. */
bool slab_mark_free(struct slab *slab, raddr_t first);
/* If the marks are not `sound`, it visits every block, and leaves the dead to be told by sight. */
void slab_visit(struct block_walk *walk, const struct slab *slab, bool sound);

/* An unsigned number of up to 8 bytes, from a copy. */
static inline uint64_t number_at(const uint8_t *data, size_t offset, size_t bytes)
{
	uint64_t number = 0;

	memcpy(&number, data + offset, bytes);
	return number;
}

/* pymalloc's pools, which pools.c reads too. */
#define SMALL_POOL_BYTES 4096
#define LARGE_POOL_BYTES 16384

/* The same in every version, and private to obmalloc.c before 3.12. */
struct pool_header {
	uint32_t used, padding;
	raddr_t free, next, previous;
	uint32_t arena, size_class;
	uint32_t next_offset, last_offset;
};

static inline size_t pool_block_bytes(const struct pool_header *pool)
{
	return ((size_t)pool->size_class + 1) * BLOCK_ALIGNMENT;
}
