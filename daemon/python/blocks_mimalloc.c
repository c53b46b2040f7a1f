/*
 * The copy of mimalloc in CPython 3.13 and later. A segment starts with a table of its slices, and
 * a run of slices is a page of equal blocks. Segments of threads that have ended look the same.
 */
#include "daemon/python/blocks.h"

#define SEGMENT_ALIGNMENT ((size_t)32 << 20)
#define SLICE_BYTES ((size_t)64 << 10)
#define SLICES_MAX (SEGMENT_ALIGNMENT / SLICE_BYTES)
#define DESCRIPTOR_MAX_BYTES 256
#define TAG_MASK 0xfU
#define TAG_BUFFERS 0
#define TAG_MANAGED 3
#define THREAD_FREE_FLAGS UINT64_C(3)

struct page {
	size_t slices, block_bytes, capacity, used;
	unsigned tag;
	raddr_t free, local_free, thread_free;
};

/* Always from the target, since its free lists must match the blocks that are copied next. */
static bool read_page(struct block_walk *walk, raddr_t segment, size_t index, struct page *out)
{
	const struct python_offsets *at = &walk->python->offsets;
	uint8_t data[DESCRIPTOR_MAX_BYTES];

	sweep_forget(walk->sweep);
	if (at->mi_page_bytes > sizeof(data) ||
	    !sweep_peek(walk->sweep, segment + at->mi_segment_pages + index * at->mi_page_bytes,
			data, at->mi_page_bytes))
		return false;
	*out = (struct page){
		.slices = number_at(data, at->mi_page_slices, sizeof(uint32_t)),
		.block_bytes = number_at(data, at->mi_page_block_bytes, sizeof(uint32_t)),
		.capacity = number_at(data, at->mi_page_capacity, sizeof(uint16_t)),
		.used = number_at(data, at->mi_page_used, sizeof(uint32_t)),
		.tag = (unsigned)(data[at->mi_page_tag_bit / 8] >> at->mi_page_tag_bit % 8) &
		       TAG_MASK,
		.free = number_at(data, at->mi_page_free, sizeof(raddr_t)),
		.local_free = number_at(data, at->mi_page_local_free, sizeof(raddr_t)),
		.thread_free = number_at(data, at->mi_page_thread_free, sizeof(raddr_t)) &
			       ~THREAD_FREE_FLAGS,
	};
	return true;
}

static size_t first_block_offset(size_t block_bytes)
{
	if (block_bytes <= 64)
		return 3 * block_bytes;
	return block_bytes <= 512 ? block_bytes : 0;
}

static void walk_lone_block(struct block_walk *walk, const struct slab *slab, size_t bytes)
{
	struct block block = { .address = slab->start,
			       .bytes = bytes,
			       .headers = slab->headers,
			       .head = sweep_view(walk->sweep, slab->start, BLOCK_HEAD_BYTES) };

	walk->allocated_bytes += bytes;
	blocks_note(walk, SPAN_USED, slab->start, bytes);
	if (block.head && !slab->has_no_objects)
		walk->visit(walk->context, &block);
}

/* False if it was caught in the middle of a change, and is worth another look. */
static bool walk_page(struct block_walk *walk, raddr_t start, const struct page *page,
		      bool last_try)
{
	size_t room = page->slices * SLICE_BYTES, bytes = page->capacity * page->block_bytes;
	struct slab slab = { .start = start + first_block_offset(page->block_bytes),
			     .block_bytes = page->block_bytes,
			     .count = page->capacity };

	if (!page->block_bytes || !page->used)
		return true;
	if (page->block_bytes < sizeof(raddr_t) || slab.count > SLAB_BLOCKS_MAX || bytes > room ||
	    page->used > slab.count || (slab.count > 1 && bytes > SWEEP_VIEW_MAX_BYTES))
		return false;
	// Only a free-threaded build keeps objects apart from other memory.
	slab.has_no_objects = walk->python->layout->free_threaded && page->tag == TAG_BUFFERS;
	if (slab.has_no_objects && !walk->observer.on_span) {
		walk->allocated_bytes += page->used * page->block_bytes;
		return true;
	}
	if (walk->python->layout->free_threaded)
		slab.headers = page->tag == TAG_MANAGED ? HEADERS_MANAGED : HEADERS_NONE;
	// A block of gigabytes does not have its true size in the descriptor.
	if (slab.count == 1 && bytes > SLICE_BYTES) {
		if (!page->thread_free)
			walk_lone_block(walk, &slab, room > SEGMENT_ALIGNMENT ? room : bytes);
		return true;
	}
	if (!(slab.data = sweep_view(walk->sweep, slab.start, bytes)))
		return true;
	// Blocks that another thread has freed still count as used.
	bool sound = slab_mark_free(&slab, page->free) && slab_mark_free(&slab, page->local_free) &&
		     slab.free_count + page->used == slab.count &&
		     slab_mark_free(&slab, page->thread_free);

	if (sound || last_try)
		slab_visit(walk, &slab, sound);
	return sound || last_try;
}

/* Returns how many slices it has dealt with. */
static size_t walk_slice(struct block_walk *walk, raddr_t segment, size_t index, size_t slices_left)
{
	struct page page;

	for (int try = 1; try <= SLAB_TRIES; try++) {
		if (!read_page(walk, segment, index, &page))
			return slices_left;
		if (page.slices && page.slices <= slices_left &&
		    walk_page(walk, segment + index * SLICE_BYTES, &page, try == SLAB_TRIES))
			return page.slices;
	}
	blocks_note(walk, SPAN_DOUBTFUL, segment + index * SLICE_BYTES, SLICE_BYTES);
	return 1;
}

size_t mimalloc_claim(struct block_walk *walk, struct address_range range)
{
	const struct python_offsets *at = &walk->python->offsets;
	raddr_t segment = range.start;
	struct page header;

	if (!at->mi_segment_pages || segment % SEGMENT_ALIGNMENT ||
	    !read_page(walk, segment, 0, &header))
		return 0;
	size_t slices = sweep_peek_word(walk->sweep, segment + at->mi_segment_slices);
	size_t entries = sweep_peek_word(walk->sweep, segment + at->mi_segment_entries);

	// The table is itself the first page.
	if (!header.slices || header.slices >= slices || entries != MIN(slices, SLICES_MAX) ||
	    header.slices != sweep_peek_word(walk->sweep, segment + at->mi_segment_info_slices) ||
	    slices > (range.end - range.start) / SLICE_BYTES)
		return 0;
	// Another segment may since have been put where a freed huge one reached beyond this size.
	if (!sweep_peek_word(walk->sweep, segment + at->mi_segment_used))
		return entries * SLICE_BYTES;
	for (size_t i = header.slices; i < entries && !sweep_expired(walk->sweep);)
		i += walk_slice(walk, segment, i, slices - i);
	return slices * SLICE_BYTES;
}
