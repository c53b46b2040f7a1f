#include "daemon/reader/heap/mappings.h"

#include <unistd.h>

#define MAPPINGS_MAX 4096
#define PAGES_PER_READ 2048
#define READS_PER_TURN 128
/* Of a larger mapping, this many stretches stand for the whole. */
#define READS_PER_MAPPING 512
#define PAGE_PRESENT_OR_SWAPPED (UINT64_C(3) << 62)

static struct address_range pages_of(const struct agent_event *event)
{
	uint64_t mask = (uint64_t)getpagesize() - 1;

	return (struct address_range){ event->address,
				       (event->address + event->bytes + mask) & ~mask };
}

bool mappings_add(struct mappings *mappings, struct site *site, const struct agent_event *event)
{
	struct address_range range = pages_of(event);

	if (mappings->all.len == MAPPINGS_MAX || range.end <= range.start)
		return false;
	vec_push(&mappings->all,
		 (struct mapping){ range, (double)event->weight / (double)event->bytes,
				   .holding = ledger_hold(site, false) });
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
				  .scale = mapping->scale };

	if (gap.start <= range->start) {
		range->start = behind.range.start;
		behind.range.end = behind.range.start;
	} else {
		range->end = gap.start;
	}
	mapping->measured_pages = mapping->resident_pages = 0;
	set_resident(mapping, ledger, (uint64_t)((double)mapping->holding.bytes / mapping->scale),
		     0);
	return behind;
}

void mappings_remove(struct mappings *mappings, struct ledger *ledger,
		     const struct agent_event *event, int64_t now_ns)
{
	struct address_range gap = pages_of(event);

	for (size_t i = mappings->all.len; i-- > 0;) {
		struct mapping *mapping = &mappings->all.items[i];

		if (gap.end <= mapping->range.start || gap.start >= mapping->range.end)
			continue;
		if (gap.start <= mapping->range.start && gap.end >= mapping->range.end) {
			if (gap.start == mapping->range.start && event->weight != AGENT_UNMEASURED)
				set_resident(mapping, ledger, event->weight, now_ns);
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
}

/* Reads the next stretch. True once the whole mapping has been gone through. */
static bool measure_more(struct mapping *mapping, int pagemap_fd)
{
	uint64_t page_bytes = (uint64_t)getpagesize(), entries[PAGES_PER_READ];
	uint64_t pages = (mapping->range.end - mapping->range.start) / page_bytes;
	uint64_t stride = pages / ((uint64_t)PAGES_PER_READ * READS_PER_MAPPING + 1) + 1;
	uint64_t first = mapping->range.start / page_bytes + mapping->measured_pages;
	ssize_t got = pread(pagemap_fd, entries,
			    MIN(pages - mapping->measured_pages, PAGES_PER_READ) * sizeof(*entries),
			    (off_t)(first * sizeof(*entries)));

	for (ssize_t i = 0; i < got / (ssize_t)sizeof(*entries); i++)
		mapping->resident_pages += entries[i] & PAGE_PRESENT_OR_SWAPPED ? stride : 0;
	mapping->measured_pages += stride * PAGES_PER_READ;
	return mapping->measured_pages >= pages;
}

void mappings_measure(struct mappings *mappings, struct ledger *ledger, int pagemap_fd,
		      int64_t now_ns)
{
	size_t finished = 0;

	for (int reads = 0; reads < READS_PER_TURN && finished < mappings->all.len; reads++) {
		struct mapping *mapping = &mappings->all.items[mappings->next % mappings->all.len];

		if (!measure_more(mapping, pagemap_fd))
			continue;
		uint64_t bytes = mapping->resident_pages * (uint64_t)getpagesize();

		// Fewer pages may only mean that it was unmapped a moment ago, which the log will
		// say.
		if ((double)bytes * mapping->scale > (double)mapping->holding.bytes ||
		    mapping->had_fewer)
			set_resident(mapping, ledger, bytes, now_ns);
		mapping->had_fewer =
			(double)bytes * mapping->scale < (double)mapping->holding.bytes;
		mapping->measured_pages = mapping->resident_pages = 0;
		mappings->next++;
		finished++;
	}
}
