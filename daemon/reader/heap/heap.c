#include "daemon/reader/heap/heap.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/reader/endpoints/routes.h"
#include "daemon/reader/heap/block_list.h"
#include "daemon/reader/heap/mappings.h"
#include "daemon/reader/heap/stacks.h"
#include "daemon/reader/model/names.h"

/* The target wrote the entries. Nothing true comes near these, and no sum of them overflows. */
#define BLOCKS_MAX (2 * (size_t)HEAP_TRACKED_MAX)
#define ANNOUNCED_MAX 4096
#define WEIGHT_MAX_BYTES (UINT64_C(1) << 45)

struct heap {
	struct ledger ledger;
	struct heap_stacks stacks;
	struct map blocks; /* holdings, by address */
	struct mappings mappings;
	struct map announced; /* the endpoints of samples that are still to come, by sample_key */
	int pagemap_fd;
	bool has_asked_for_pagemap;
};

void heap_destroy(struct heap *heap)
{
	if (!heap)
		return;
	ledger_deinit(&heap->ledger);
	heap_stacks_deinit(&heap->stacks);
	map_deinit_and_free(&heap->blocks);
	map_deinit(&heap->announced);
	mappings_deinit(&heap->mappings);
	fd_release(&heap->pagemap_fd);
	free(heap);
}

static uint64_t sample_key(uint64_t pthread, int64_t time_ns)
{
	return (pthread * UINT64_C(0x9e3779b97f4a7c15) + (uint64_t)time_ns) * 2 + 1;
}

static void add_clues(struct sampler *sampler, struct image *image, struct cursor entry)
{
	struct map *announced = &image->heap->announced;
	struct found_clues clues;
	struct heap_clues head;

	if (!cursor_read(&entry, &head, sizeof(head)))
		return;
	clues_read(entry, &clues);
	const char *endpoint = routes_name(sampler, image, &clues, true).endpoint;

	// No sample comes for an allocation that failed.
	if (announced->len >= ANNOUNCED_MAX)
		map_deinit(announced);
	if (endpoint)
		map_put(announced, sample_key(head.pthread, head.time_ns), (void *)endpoint);
}

static struct site *site_of(struct sampler *sampler, struct image *image,
			    const struct heap_sample *sample)
{
	struct place place = heap_stacks_find(&image->heap->stacks, sample->stack);
	struct image_thread *thread = image_thread(image, (pid_t)sample->thread.tid);

	place.claim.is_heap_sample = true;
	names_update(image, thread, sample->thread.pthread, sampler->now_ns);
	const char *windows = image_cover(&sampler->tally, image, thread, &place);

	return ledger_site(&image->heap->ledger, &sampler->tally, place.stack, &thread->tally,
			   windows,
			   map_remove(&image->heap->announced,
				      sample_key(sample->thread.pthread, sample->time_ns)));
}

static void end_block(struct heap *heap, raddr_t address)
{
	AUTO(mem_release) struct holding *holding = map_remove(&heap->blocks, address);

	if (holding)
		ledger_release(&heap->ledger, holding);
}

static bool add_block(struct heap *heap, struct site *site, const struct heap_sample *sample,
		      int64_t time_ns)
{
	// If the address is still known, its free went by a way that has no hook.
	end_block(heap, sample->address);
	if (heap->blocks.len == BLOCKS_MAX)
		return false;
	struct holding holding = ledger_hold(site, sample->entry.kind == HEAP_ALLOC_PYTHON);

	ledger_grow(&heap->ledger, &holding, sample->weight,
		    (double)sample->weight / (double)sample->bytes, time_ns);
	map_put(&heap->blocks, sample->address, xmemdup(&holding, sizeof(holding)));
	return true;
}

static bool add_sample(struct sampler *sampler, struct image *image, struct cursor entry,
		       int64_t now_ns)
{
	struct heap *heap = image->heap;
	struct heap_sample sample;

	if (!cursor_read(&entry, &sample, sizeof(sample)) || !sample.address || !sample.bytes ||
	    sample.weight < sample.bytes || sample.weight > WEIGHT_MAX_BYTES)
		return false;
	struct site *site = site_of(sampler, image, &sample);

	ledger_set_interval(&heap->ledger, MIN(sample.interval_bytes, WEIGHT_MAX_BYTES));
	if (sample.entry.kind == HEAP_MAP)
		return mappings_add(&heap->mappings, site,
				    heap_stacks_find(&heap->stacks, sample.stack).stack, &sample);
	if (sample.entry.kind == HEAP_COPY) {
		ledger_copy(site, sample.weight);
		return true;
	}
	return add_block(heap, site, &sample, CLAMP(sample.time_ns, now_ns - 2 * NS_PER_S, now_ns));
}

/* Returns false if a sample had to be left out. */
static bool add_entry(struct sampler *sampler, struct image *image, uint16_t kind,
		      struct cursor entry, int64_t now_ns)
{
	struct heap *heap = image->heap;
	struct heap_unmap unmap;
	struct heap_free freed;

	if (kind <= HEAP_COPY)
		return add_sample(sampler, image, entry, now_ns);
	if (kind == HEAP_UNMAP && cursor_read(&entry, &unmap, sizeof(unmap)))
		return mappings_remove(&heap->mappings, &heap->ledger, &unmap, now_ns);
	if (kind == HEAP_FREE && cursor_read(&entry, &freed, sizeof(freed)))
		end_block(heap, freed.address);
	else if (kind == HEAP_CODE)
		heap_stacks_add_code(&heap->stacks, sampler, image, entry, now_ns);
	else if (kind == HEAP_CLUES)
		add_clues(sampler, image, entry);
	else if (kind == HEAP_STACK)
		heap_stacks_add(&heap->stacks, sampler, image, entry, now_ns);
	return true;
}

static void add_entries(struct sampler *sampler, struct image *image,
			const struct record_heap *record)
{
	struct cursor rest = cursor_over(record + 1, MIN(record->header.bytes - sizeof(*record),
							 record->words * sizeof(uint64_t)));
	uint64_t *lost = &sampler->tally.chunk.counters[COUNTER_HEAP_LOST];

	*lost += record->lost;
	while (rest.left >= sizeof(struct heap_entry)) {
		const struct heap_entry *entry = (const void *)rest.at;
		size_t bytes = entry->words * sizeof(uint64_t);

		if (!bytes || !cursor_take(&rest, bytes))
			break;
		*lost += !add_entry(sampler, image, entry->kind, cursor_over(entry, bytes),
				    record->time_ns);
	}
	ledger_set_interval(&image->heap->ledger, record->interval_bytes);
}

static void measure_mappings(struct image *image, int64_t now_ns)
{
	struct heap *heap = image->heap;

	if (heap->mappings.all.len && !heap->has_asked_for_pagemap) {
		heap->has_asked_for_pagemap = true;
		heap->pagemap_fd = channel_open_pagemap(image->channel, image->id);
	}
	if (heap->pagemap_fd >= 0)
		mappings_measure(&heap->mappings, &heap->ledger, heap->pagemap_fd, now_ns);
}

void heap_apply(struct sampler *sampler, struct image *image, const struct record_heap *record)
{
	if (record->kind == HEAP_RECORD_START && image->python.layout && !image->heap) {
		image->heap = xcalloc(1, sizeof(*image->heap));
		image->heap->pagemap_fd = -1;
		image->last_heap = (struct memory_point){ 0 };
		ledger_init(&image->heap->ledger, record->time_ns);
		ledger_set_interval(&image->heap->ledger, record->interval_bytes);
	} else if (image->heap && record->kind == HEAP_RECORD_ENTRIES) {
		add_entries(sampler, image, record);
	} else if (image->heap && record->kind == HEAP_RECORD_STOP) {
		ledger_write(&image->heap->ledger, &sampler->tally, &image->process,
			     record->time_ns);
		heap_fill_point(image, &image->last_heap);
		heap_destroy(image->heap);
		image->heap = NULL;
	}
}

void heap_end_chunk(struct tally *tally, struct image *image, int64_t now_ns)
{
	if (!image->heap)
		return;
	measure_mappings(image, now_ns);
	ledger_write(&image->heap->ledger, tally, &image->process, now_ns);
	heap_stacks_expire(&image->heap->stacks, now_ns);
}

void heap_fill_point(struct image *image, struct memory_point *point)
{
	if (!image->heap) {
		point->heap_bytes = point->rss_bytes ? image->last_heap.heap_bytes : 0;
		point->max_heap_bytes = image->last_heap.max_heap_bytes;
		image->last_heap = (struct memory_point){ 0 };
		return;
	}
	struct ledger *ledger = &image->heap->ledger;

	point->heap_bytes = ledger->state.live_bytes;
	point->max_heap_bytes = MAX(ledger->recent_max_bytes, point->heap_bytes);
	ledger->recent_max_bytes = 0;
}

bool heap_list_blocks(const struct tally *tally, const struct image *image, int fd)
{
	if (image->heap)
		block_list_write(&image->heap->blocks, &tally->catalogue, fd);
	return image->heap;
}

void heap_list_stacks(struct image *image, stack_refs *out)
{
	if (!image->heap)
		return;
	ledger_list_stacks(&image->heap->ledger, out);
	heap_stacks_list(&image->heap->stacks, out);
}

void heap_reindex(struct image *image)
{
	if (image->heap)
		ledger_reindex(&image->heap->ledger);
}
