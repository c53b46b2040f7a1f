#include "daemon/reader/heap/mappings.h"

#include <unistd.h>

#define MAPPINGS_MAX 4096
#define READS_PER_TURN 128
/* Of a larger mapping, this many stretches stand for the whole. */
#define READS_PER_MAPPING 512

bool mappings_add(struct mappings *mappings, struct site *site, uint32_t stack,
		  const struct heap_sample *sample)
{
	struct address_range range = pagemap_range(sample->address, sample->bytes);

	if (mappings->all.len == MAPPINGS_MAX || range.end <= range.start)
		return false;
	vec_push(&mappings->all,
		 (struct mapping){ range, (double)sample->weight / (double)sample->bytes,
				   .holding = ledger_hold(site, false),
				   .kind = ((uint64_t)stack << 40 ^ sample->bytes << 1) | 1 });
	return true;
}

static void set_resident(struct mapping *mapping, struct ledger *ledger, uint64_t bytes,
			 int64_t now_ns)
{
	struct holding *holding = &mapping->holding;
	uint64_t most = mapping->range.end - mapping->range.start;
	uint64_t scaled = (uint64_t)((double)MIN(bytes, most) * mapping->scale);

	if (scaled > holding->bytes)
		ledger_grow(ledger, holding, scaled - holding->bytes,
			    holding->count ? 0 : mapping->scale, now_ns);
	else
		ledger_shrink(ledger, holding, holding->bytes - scaled);
}

/* What remains is measured again in its turn. Returns the part behind the cut, which may be empty.
 */
static struct mapping cut(struct mapping *mapping, struct ledger *ledger, struct address_range gap)
{
	struct address_range *range = &mapping->range;
	struct mapping behind = { { MIN(gap.end, range->end), range->end },
				  .scale = mapping->scale,
				  .is_measured = mapping->is_measured };

	if (gap.start <= range->start) {
		range->start = behind.range.start;
		behind.range.end = behind.range.start;
	} else {
		range->end = gap.start;
	}
	mapping->count = (struct page_count){ 0 };
	set_resident(mapping, ledger, (uint64_t)((double)mapping->holding.bytes / mapping->scale),
		     0);
	return behind;
}

static bool measure_at_end(struct mappings *mappings, struct mapping *mapping,
			   struct ledger *ledger, uint64_t resident_bytes, int64_t now_ns)
{
	struct map *last = &mappings->last_resident;

	if (resident_bytes != HEAP_UNMEASURED && mapping->kind) {
		free(map_remove(last, mapping->kind));
		if (last->len < MAPPINGS_MAX)
			map_put(last, mapping->kind,
				xmemdup(&resident_bytes, sizeof(resident_bytes)));
	} else if (resident_bytes == HEAP_UNMEASURED) {
		const uint64_t *like = mapping->kind ? map_get(last, mapping->kind) : NULL;

		if (mapping->is_measured || !like)
			return mapping->is_measured;
		resident_bytes = *like;
	}
	set_resident(mapping, ledger, resident_bytes, now_ns);
	return true;
}

bool mappings_remove(struct mappings *mappings, struct ledger *ledger,
		     const struct heap_unmap *unmap, int64_t now_ns)
{
	struct address_range gap = pagemap_range(unmap->address, unmap->bytes);
	bool is_measured = true;

	for (size_t i = mappings->all.len; i-- > 0;) {
		struct mapping *mapping = &mappings->all.items[i];

		if (gap.end <= mapping->range.start || gap.start >= mapping->range.end)
			continue;
		if (gap.start <= mapping->range.start && gap.end >= mapping->range.end) {
			bool is_same = gap.start == mapping->range.start;

			is_measured &= measure_at_end(
				mappings, mapping, ledger,
				is_same ? unmap->resident_bytes : HEAP_UNMEASURED, now_ns);
			ledger_release(ledger, &mapping->holding);
			vec_swap_remove(&mappings->all, i);
			continue;
		}
		struct mapping behind = cut(mapping, ledger, gap);

		if (behind.range.end > behind.range.start && mappings->all.len < MAPPINGS_MAX) {
			behind.holding = ledger_hold(mapping->holding.site, false);
			vec_push(&mappings->all, behind);
		}
	}
	return is_measured;
}

void mappings_measure(struct mappings *mappings, struct ledger *ledger, int pagemap_fd,
		      int64_t now_ns)
{
	size_t finished = 0;

	for (int reads = 0; reads < READS_PER_TURN && finished < mappings->all.len; reads++) {
		struct mapping *mapping = &mappings->all.items[mappings->next % mappings->all.len];

		if (!pagemap_count_more(pagemap_fd, mapping->range, READS_PER_MAPPING,
					&mapping->count))
			continue;
		uint64_t bytes = mapping->count.resident * (uint64_t)getpagesize();

		// Fewer pages may only mean that it was unmapped a moment ago, which the log will
		// say.
		if ((double)bytes * mapping->scale > (double)mapping->holding.bytes ||
		    mapping->had_fewer)
			set_resident(mapping, ledger, bytes, now_ns);
		mapping->had_fewer =
			(double)bytes * mapping->scale < (double)mapping->holding.bytes;
		mapping->count = (struct page_count){ 0 };
		mapping->is_measured = true;
		mappings->next++;
		finished++;
	}
}

void mappings_deinit(struct mappings *mappings)
{
	vec_deinit(&mappings->all);
	map_deinit_and_free(&mappings->last_resident);
}
