#include "daemon/reader/heap/heap.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/reader/heap/mappings.h"

#define STACK_LIFE_NS ((FINGERPRINT_HOLDS_MS + 2000) * NS_PER_MS)
#define STACKS_MAX 262144
/* The target wrote the events. Nothing true comes near these, and no sum of them overflows. */
#define BLOCKS_MAX (2 * (size_t)AGENT_TRACKED_SLOTS)
#define WEIGHT_MAX_BYTES (UINT64_C(1) << 45)

struct named_stack {
	struct place place;
	int64_t until_ns;
};

struct heap {
	struct ledger ledger;
	struct map stacks; /* by fingerprint */
	struct map blocks; /* holdings, by address */
	struct mappings mappings;
	int pagemap_fd;
	bool has_asked_for_pagemap;
};

void heap_destroy(struct heap *heap)
{
	if (!heap)
		return;
	ledger_deinit(&heap->ledger);
	map_deinit_and_free(&heap->stacks);
	map_deinit_and_free(&heap->blocks);
	vec_deinit(&heap->mappings.all);
	fd_release(&heap->pagemap_fd);
	free(heap);
}

static void name_stack(struct image *image, const struct record_heap *record)
{
	struct map *stacks = &image->heap->stacks;
	struct named_stack named = {
		image_thread(image, record->header.tid)->memos[MEMO_ALLOCATING],
		record->time_ns + STACK_LIFE_NS
	};

	free(map_remove(stacks, record->value));
	if (record->value && stacks->len < STACKS_MAX)
		map_put(stacks, record->value, xmemdup(&named, sizeof(named)));
}

static struct site *site_of(struct tally *tally, struct image *image,
			    const struct agent_event *event)
{
	const struct named_stack *named = map_get(&image->heap->stacks, event->fingerprint);
	struct place place = named ? named->place : (struct place){ .stack = NO_STACK };
	struct image_thread *thread = image_thread(image, event->tid);
	const char *windows = image_cover(tally, image, thread, &place);

	return ledger_site(&image->heap->ledger, tally, place.stack, &thread->tally, windows);
}

static void end_block(struct heap *heap, raddr_t address)
{
	AUTO(mem_release) struct holding *holding = map_remove(&heap->blocks, address);

	if (holding)
		ledger_release(&heap->ledger, holding);
}

static bool add_block(struct heap *heap, struct site *site, const struct agent_event *event,
		      int64_t time_ns)
{
	// If the address is still known, its free went by a way that has no hook.
	end_block(heap, event->address);
	if (heap->blocks.len == BLOCKS_MAX)
		return false;
	struct holding holding = ledger_hold(site, event->kind == AGENT_ALLOC_PYTHON);

	ledger_grow(&heap->ledger, &holding, event->weight,
		    (double)event->weight / (double)event->bytes, time_ns);
	map_put(&heap->blocks, event->address, xmemdup(&holding, sizeof(holding)));
	return true;
}

/* False if it is a sample and had to be left out. */
static bool add_event(struct tally *tally, struct image *image, const struct agent_event *event,
		      int64_t now_ns)
{
	struct heap *heap = image->heap;

	if (event->kind == AGENT_FREE) {
		end_block(heap, event->address);
		return true;
	}
	if (event->kind == AGENT_UNMAP) {
		mappings_remove(&heap->mappings, &heap->ledger, event, now_ns);
		return true;
	}
	if (!event->address || !event->bytes || event->weight < event->bytes ||
	    event->weight > WEIGHT_MAX_BYTES)
		return false;
	struct site *site = site_of(tally, image, event);

	if (event->kind == AGENT_MAP)
		return mappings_add(&heap->mappings, site, event);
	if (event->kind == AGENT_COPY) {
		ledger_copy(site, event->weight);
		return true;
	}
	return add_block(heap, site, event, CLAMP(event->time_ns, now_ns - 2 * NS_PER_S, now_ns));
}

static void add_events(struct tally *tally, struct image *image, const struct record_heap *record)
{
	const struct agent_event *events = (const void *)(record + 1);
	size_t room = (record->header.bytes - sizeof(*record)) / sizeof(*events);
	uint64_t *lost = &tally->chunk.counters[COUNTER_HEAP_LOST];

	ledger_set_interval(&image->heap->ledger, record->value);
	*lost += record->lost;
	for (size_t i = 0; i < MIN(record->count, room); i++)
		*lost += !add_event(tally, image, &events[i], record->time_ns);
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

void heap_apply(struct tally *tally, struct image *image, const struct record_heap *record)
{
	if (record->kind == HEAP_START && !image->heap) {
		image->heap = xcalloc(1, sizeof(*image->heap));
		image->heap->pagemap_fd = -1;
		image->last_heap = (struct memory_point){ 0 };
		ledger_init(&image->heap->ledger, record->time_ns);
		ledger_set_interval(&image->heap->ledger, record->value);
	} else if (image->heap && record->kind == HEAP_STACK) {
		name_stack(image, record);
	} else if (image->heap && record->kind == HEAP_EVENTS) {
		add_events(tally, image, record);
	} else if (image->heap && record->kind == HEAP_STOP) {
		ledger_write(&image->heap->ledger, tally, &image->process, record->time_ns);
		heap_fill_point(image, &image->last_heap);
		heap_destroy(image->heap);
		image->heap = NULL;
	}
}

static void forget_old_stacks(struct map *stacks, int64_t now_ns)
{
	VEC(uint64_t) old = { 0 };

	MAP_EACH(slot, stacks)
		if (((struct named_stack *)slot->value)->until_ns < now_ns)
			vec_push(&old, slot->key);
	VEC_EACH(key, &old)
		free(map_remove(stacks, *key));
	vec_deinit(&old);
}

void heap_end_chunk(struct tally *tally, struct image *image, int64_t now_ns)
{
	if (!image->heap)
		return;
	measure_mappings(image, now_ns);
	ledger_write(&image->heap->ledger, tally, &image->process, now_ns);
	forget_old_stacks(&image->heap->stacks, now_ns);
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

void heap_list_stacks(struct image *image, stack_refs *out)
{
	if (!image->heap)
		return;
	ledger_list_stacks(&image->heap->ledger, out);
	MAP_EACH(slot, &image->heap->stacks)
		vec_push(out, &((struct named_stack *)slot->value)->place.stack);
}

void heap_reindex(struct image *image)
{
	if (image->heap)
		ledger_reindex(&image->heap->ledger);
}
