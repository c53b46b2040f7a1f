#include "daemon/holders/index.h"

#define GRANULE_BYTES 16
#define PAGE_BYTES 4096
#define SPAN_PAGES 1024

/* Keys and values of maps must not be 0, so both are kept one higher. */
static uint64_t span_key(raddr_t address)
{
	return address / PAGE_BYTES / SPAN_PAGES + 1;
}

static uint32_t *find_span(struct node_index *index, raddr_t address)
{
	uint64_t key = span_key(address);
	struct map_slot *recent = &index->recent[key % INDEX_RECENT_SPANS];

	if (recent->key != key || !recent->value)
		*recent = (struct map_slot){ key, map_get(&index->spans, key) };
	return recent->value;
}

static struct index_page *page_for(struct node_index *index, raddr_t address)
{
	uint32_t *span = find_span(index, address);

	if (!span)
		map_put(&index->spans, span_key(address),
			span = xcalloc(SPAN_PAGES, sizeof(*span)));
	uint32_t *number = &span[address / PAGE_BYTES % SPAN_PAGES];

	if (!*number) {
		vec_push(&index->pages, (struct index_page){ address - address % PAGE_BYTES,
							     .first = index->count });
		*number = (uint32_t)index->pages.len;
	}
	return &index->pages.items[*number - 1];
}

static uint32_t starts_before(const struct index_page *page, size_t granule)
{
	int count = __builtin_popcountll(page->starts[granule / 64] &
					 ((UINT64_C(1) << granule % 64) - 1));

	for (size_t i = 0; i < granule / 64; i++)
		count += __builtin_popcountll(page->starts[i]);
	return (uint32_t)count;
}

static bool is_past_all_starts(const struct index_page *page, size_t granule)
{
	uint64_t later = page->starts[granule / 64] >> granule % 64;

	for (size_t i = granule / 64 + 1; i < INDEX_PAGE_WORDS; i++)
		later |= page->starts[i];
	return !later;
}

uint32_t index_add(struct node_index *index, raddr_t address)
{
	struct index_page *page = page_for(index, address);
	size_t granule = address % PAGE_BYTES / GRANULE_BYTES;
	uint32_t node = index->count++;

	if (address % GRANULE_BYTES == 0 && page->first + page->count == node &&
	    is_past_all_starts(page, granule)) {
		page->starts[granule / 64] |= UINT64_C(1) << granule % 64;
		page->count++;
	} else {
		page->has_strays = true;
		map_put(&index->stray_nodes, address, (void *)((uintptr_t)node + 1));
		map_put(&index->stray_addresses, (uint64_t)node + 1, (void *)address);
	}
	return node;
}

uint32_t index_find(struct node_index *index, raddr_t address)
{
	const uint32_t *span = find_span(index, address);
	uint32_t number = span ? span[address / PAGE_BYTES % SPAN_PAGES] : 0;

	if (!number)
		return NO_NODE;
	const struct index_page *page = &index->pages.items[number - 1];
	size_t granule = address % PAGE_BYTES / GRANULE_BYTES;
	uintptr_t stray = page->has_strays ? (uintptr_t)map_get(&index->stray_nodes, address) : 0;

	if (stray)
		return (uint32_t)(stray - 1);
	if (address % GRANULE_BYTES || !(page->starts[granule / 64] >> granule % 64 & 1))
		return NO_NODE;
	return page->first + starts_before(page, granule);
}

raddr_t index_address(const struct node_index *index, uint32_t node)
{
	raddr_t stray = (raddr_t)map_get(&index->stray_addresses, (uint64_t)node + 1);
	size_t low = 0, high = index->pages.len;

	if (stray)
		return stray;
	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (index->pages.items[middle].first <= node)
			low = middle;
		else
			high = middle;
	}
	const struct index_page *page = &index->pages.items[low];
	size_t granule = 0;

	for (uint32_t left = node - page->first + 1; left; granule++)
		left -= (uint32_t)(page->starts[granule / 64] >> granule % 64 & 1);
	return page->address + (granule - 1) * GRANULE_BYTES;
}

void index_deinit(struct node_index *index)
{
	vec_deinit(&index->pages);
	map_deinit_and_free(&index->spans);
	map_deinit(&index->stray_nodes);
	map_deinit(&index->stray_addresses);
}
