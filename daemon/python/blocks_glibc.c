/*
 * glibc's malloc. A heap is a row of chunks that each start with their size: the main one is the
 * [heap], and those of threads are aligned and have a header. A large chunk is a mapping of its
 * own.
 */
#include "daemon/python/blocks.h"

#define PREVIOUS_IN_USE UINT64_C(1)
#define IS_MAPPED UINT64_C(2)
#define SIZE_FLAGS UINT64_C(7)
#define CHUNK_MIN_BYTES 32
#define FAST_CHUNK_MAX_BYTES 176
#define CHUNK_MAX_BYTES (UINT64_C(1) << 36)
/* A heap that is full ends in stubs, which are too small for chunks. */
#define FENCE_MAX_BYTES 64
#define THREAD_HEAP_ALIGNMENT ((size_t)64 << 20)
#define THREAD_HEAP_HEADER_MAX_BYTES 64
/* An arena, whose size goes by the version, has at least its bins. */
#define ARENA_MIN_BYTES 2048
#define ARENA_MAX_BYTES 4096
#define CHUNKS_TO_CONVINCE 6

struct chunk_header {
	uint64_t previous_bytes; /* if that chunk is free; otherwise the end of its data */
	uint64_t size;
};

struct thread_heap_header {
	raddr_t arena, previous;
	uint64_t bytes, writable_bytes;
};

enum chunk_state {
	CHUNK_IN_USE,
	CHUNK_FREE,
	CHUNK_LAST,
	CHUNK_NONSENSE,
};

static bool is_size(uint64_t size)
{
	return !(size & IS_MAPPED) && (size & ~SIZE_FLAGS) % BLOCK_ALIGNMENT == 0 &&
	       size >= CHUNK_MIN_BYTES && size < CHUNK_MAX_BYTES;
}

/* Judges the chunk at the start of `rest` by the header that follows it. */
static enum chunk_state examine(struct sweep *sweep, struct address_range rest, size_t *out_bytes)
{
	struct chunk_header next;

	if (rest.end - rest.start <= FENCE_MAX_BYTES)
		return CHUNK_LAST;
	uint64_t size = sweep_peek_word(sweep, rest.start + offsetof(struct chunk_header, size));
	size_t bytes = size & ~SIZE_FLAGS;
	raddr_t end = rest.start + bytes;

	if (!is_size(size))
		return CHUNK_NONSENSE;
	// The free space at the top, which may have grown or shrunk since the map was read.
	bool may_be_top = size & PREVIOUS_IN_USE && end % SWEEP_PAGE_BYTES == 0;

	if (end >= rest.end || !sweep_peek(sweep, end, &next, sizeof(next)))
		return may_be_top ? CHUNK_LAST : CHUNK_NONSENSE;
	*out_bytes = bytes;
	if (!is_size(next.size) && rest.end - end > FENCE_MAX_BYTES)
		return may_be_top && !next.size ? CHUNK_LAST : CHUNK_NONSENSE;
	if (next.size & PREVIOUS_IN_USE)
		return CHUNK_IN_USE;
	return next.previous_bytes == bytes ? CHUNK_FREE : CHUNK_NONSENSE;
}

/* As the heap of a thread is once that has ended and freed everything. */
static bool is_all_top(struct sweep *sweep, struct address_range rest)
{
	return sweep_peek_word(sweep, rest.start + offsetof(struct chunk_header, size)) ==
	       ((rest.end - rest.start) | PREVIOUS_IN_USE);
}

static bool starts_row(struct sweep *sweep, struct address_range rest)
{
	for (int i = 0; i < CHUNKS_TO_CONVINCE; i++) {
		size_t bytes = 0;
		enum chunk_state state = examine(sweep, rest, &bytes);

		if (state == CHUNK_NONSENSE || state == CHUNK_LAST)
			return state == CHUNK_LAST && (i > 0 || is_all_top(sweep, rest));
		rest.start += bytes;
	}
	return true;
}

/* The first address before `limit` where a row of chunks starts, or `limit`. */
static raddr_t find_row(struct sweep *sweep, struct address_range rest, raddr_t limit)
{
	while ((rest.start = sweep_next_used(sweep, rest)) < limit &&
	       sweep_view(sweep, rest.start, sizeof(struct chunk_header))) {
		if (starts_row(sweep, rest))
			return rest.start;
		rest.start += BLOCK_ALIGNMENT;
	}
	return limit;
}

/*
 * A chunk in a fast bin passes for one in use, and only its first word has changed: to a link that
 * is mixed with its own address. In a program that is loaded low, that looks like a count.
 */
static bool is_in_fast_bin(const struct block_walk *walk, const struct block *block)
{
	uint64_t word = number_at(block->head, 0, sizeof(word));
	raddr_t link = word ^ block->address / SWEEP_PAGE_BYTES;

	// An address, as in a collector's header, may still be one after the mixing.
	if (block->bytes >= FAST_CHUNK_MAX_BYTES || link % BLOCK_ALIGNMENT ||
	    (link && !regions_find(walk->regions, link)) ||
	    regions_find(walk->regions, word & ~SIZE_FLAGS))
		return false;
	// A larger word may be data of any kind, so the link must lead to a chunk of the same size.
	return !link || word <= UINT32_MAX ||
	       (sweep_peek_word(walk->sweep, link + offsetof(struct chunk_header, size)) &
		~SIZE_FLAGS) == block->bytes + sizeof(uint64_t);
}

static void visit_chunk(struct block_walk *walk, raddr_t chunk, size_t usable_bytes)
{
	struct block block = { .address = chunk + sizeof(struct chunk_header),
			       .bytes = usable_bytes };

	block.head = sweep_view(walk->sweep, block.address, MIN(block.bytes, BLOCK_HEAD_BYTES));
	if (!block.head || is_in_fast_bin(walk, &block))
		return;
	walk->allocated_bytes += block.bytes;
	blocks_note(walk, SPAN_USED, block.address - sizeof(uint64_t),
		    block.bytes + sizeof(uint64_t));
	if (!walk->python->layout->free_threaded)
		walk->visit(walk->context, &block);
}

static void walk_row(struct block_walk *walk, struct address_range rest)
{
	struct sweep *sweep = walk->sweep;

	while (rest.start < rest.end &&
	       sweep_view(sweep, rest.start, sizeof(struct chunk_header))) {
		size_t bytes = 0;
		enum chunk_state state = examine(sweep, rest, &bytes);

		if (state == CHUNK_NONSENSE) {
			sweep_forget(sweep);
			state = examine(sweep, rest, &bytes);
		}
		if (state == CHUNK_LAST)
			return;
		if (state == CHUNK_IN_USE)
			visit_chunk(walk, rest.start, bytes - sizeof(uint64_t));
		// The boundary has gone since the chunk before it was read, or the heap is damaged.
		if (state == CHUNK_NONSENSE) {
			struct address_range after = { rest.start + BLOCK_ALIGNMENT, rest.end };

			bytes = find_row(sweep, after, rest.end) - rest.start;
			blocks_note(walk, SPAN_DOUBTFUL, rest.start, bytes);
		}
		rest.start += bytes;
	}
}

size_t glibc_claim_main(struct block_walk *walk, struct address_range range)
{
	if (!starts_row(walk->sweep, range))
		return 0;
	walk_row(walk, range);
	blocks_note(walk, SPAN_MALLOC, range.start, range.end - range.start);
	return range.end - range.start;
}

static size_t claim_thread_heap(struct block_walk *walk, struct address_range range)
{
	struct thread_heap_header heap;

	if (range.start % THREAD_HEAP_ALIGNMENT ||
	    !sweep_peek(walk->sweep, range.start, &heap, sizeof(heap)))
		return 0;
	// An arena lies right behind the header of its first heap.
	size_t header_bytes = heap.arena % THREAD_HEAP_ALIGNMENT;

	if (header_bytes < sizeof(heap) || header_bytes > THREAD_HEAP_HEADER_MAX_BYTES ||
	    heap.previous % THREAD_HEAP_ALIGNMENT || !heap.bytes || heap.bytes % SWEEP_PAGE_BYTES ||
	    heap.bytes > heap.writable_bytes || heap.writable_bytes > THREAD_HEAP_ALIGNMENT)
		return 0;
	struct address_range row = { range.start + header_bytes,
				     MIN(range.start + heap.bytes, range.end) };

	if (heap.arena == row.start) {
		row.start += ARENA_MIN_BYTES;
		row.start = find_row(walk->sweep, row, MIN(heap.arena + ARENA_MAX_BYTES, row.end));
	}
	walk_row(walk, row);
	return row.end - range.start;
}

static size_t claim_mapped_chunk(struct block_walk *walk, struct address_range range)
{
	struct chunk_header chunk;

	if (!sweep_peek(walk->sweep, range.start, &chunk, sizeof(chunk)) || chunk.previous_bytes ||
	    chunk.size % SWEEP_PAGE_BYTES != IS_MAPPED)
		return 0;
	size_t bytes = chunk.size - IS_MAPPED;

	if (!bytes || bytes > range.end - range.start)
		return 0;
	visit_chunk(walk, range.start, bytes - sizeof(chunk));
	return bytes;
}

size_t glibc_claim(struct block_walk *walk, struct address_range range)
{
	size_t bytes = claim_thread_heap(walk, range);

	return bytes ? bytes : claim_mapped_chunk(walk, range);
}
