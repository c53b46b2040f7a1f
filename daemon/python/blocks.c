#include "daemon/python/blocks.h"

#define UNCLAIMED_MAX ((size_t)1 << 22)

bool slab_mark_free(struct slab *slab, raddr_t first)
{
	for (raddr_t block = first; block;) {
		uint64_t offset = block - slab->start, index = offset / slab->block_bytes;
		uint64_t bit = UINT64_C(1) << index % 64;

		if (index >= slab->count || offset % slab->block_bytes ||
		    slab->free[index / 64] & bit)
			return false;
		slab->free[index / 64] |= bit;
		slab->free_count++;
		block = number_at(slab->data, offset, sizeof(raddr_t));
	}
	return true;
}

void blocks_note(struct block_walk *walk, enum span_kind kind, raddr_t start, size_t bytes)
{
	if (kind == SPAN_DOUBTFUL)
		walk->doubtful_bytes += bytes;
	if (walk->observer.on_span)
		walk->observer.on_span(walk->observer.context, kind,
				       (struct address_range){ start, start + bytes });
}

void slab_visit(struct block_walk *walk, const struct slab *slab, bool sound)
{
	walk->allocated_bytes += (slab->count - slab->free_count) * slab->block_bytes;
	if (!sound)
		blocks_note(walk, SPAN_DOUBTFUL, slab->start, slab->count * slab->block_bytes);
	for (size_t i = 0; i < slab->count; i++) {
		size_t offset = i * slab->block_bytes;

		if (sound && slab->free[i / 64] >> i % 64 & 1)
			continue;
		if (sound)
			blocks_note(walk, SPAN_USED, slab->start + offset, slab->block_bytes);
		if (!slab->has_no_objects)
			walk->visit(walk->context, &(struct block){ .address = slab->start + offset,
								    .bytes = slab->block_bytes,
								    .head = slab->data + offset,
								    .headers = slab->headers });
	}
}

static void leave_unclaimed(struct block_walk *walk, raddr_t page)
{
	size_t len = walk->unclaimed.len;

	if (len && walk->unclaimed.items[len - 1].end == page)
		walk->unclaimed.items[len - 1].end += SWEEP_PAGE_BYTES;
	else if (len < UNCLAIMED_MAX)
		vec_push(&walk->unclaimed, (struct address_range){ page, page + SWEEP_PAGE_BYTES });
}

static size_t claim(struct block_walk *walk, struct address_range range)
{
	static const struct {
		size_t (*claim)(struct block_walk *walk, struct address_range range);
		enum span_kind kind;
	} allocators[] = {
		{ mimalloc_claim, SPAN_MIMALLOC },
		{ pymalloc_claim, SPAN_PYMALLOC },
		{ glibc_claim, SPAN_MALLOC },
		{ musl_claim, SPAN_MALLOC },
	};

	for (size_t i = 0; i < ARRAY_LEN(allocators); i++) {
		size_t bytes = allocators[i].claim(walk, range);

		if (bytes) {
			blocks_note(walk, allocators[i].kind, range.start, bytes);
			return bytes;
		}
	}
	return 0;
}

static void walk_range(struct block_walk *walk, struct address_range range)
{
	while ((range.start = sweep_next_used(walk->sweep, range)) < range.end &&
	       !sweep_expired(walk->sweep)) {
		size_t claimed = claim(walk, range);

		if (!claimed)
			leave_unclaimed(walk, range.start);
		range.start += claimed ? claimed : SWEEP_PAGE_BYTES;
	}
}

void blocks_walk(struct block_walk *walk)
{
	VEC_EACH(region, walk->regions) {
		if (region->kind == REGION_OTHER ||
		    (region->kind == REGION_BREAK && (glibc_claim_main(walk, region->range) ||
						      musl_claim_main(walk, region->range))))
			continue;
		walk->foreign_malloc |= region->kind == REGION_BREAK;
		walk_range(walk, region->range);
	}
}

void blocks_guess(struct block_walk *walk)
{
	VEC_EACH(range, &walk->unclaimed) {
		for (raddr_t at = range->start; at < range->end && !sweep_expired(walk->sweep);) {
			// An object may run on into pages that were never touched.
			const struct region *region = regions_find(walk->regions, at);
			struct block block = { at, region->range.end - at, .guessed = true };

			block.head =
				sweep_view(walk->sweep, at, MIN(block.bytes, BLOCK_HEAD_BYTES));
			size_t step = block.head ? walk->visit(walk->context, &block)
						 : SWEEP_PAGE_BYTES - at % SWEEP_PAGE_BYTES;

			at += step > BLOCK_ALIGNMENT ? step - step % BLOCK_ALIGNMENT
						     : BLOCK_ALIGNMENT;
		}
	}
}

void blocks_deinit(struct block_walk *walk)
{
	vec_deinit(&walk->unclaimed);
}
