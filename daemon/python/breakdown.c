#include "daemon/python/breakdown.h"

#include "common/base/text.h"

/*
 * A large buffer may be mostly untouched, so it is matched with its object and weighed itself.
 * Small ones are taken to weigh what the other small blocks do.
 */
#define LARGE_BYTES ((size_t)64 << 10)
#define LARGE_MAX ((size_t)1 << 22)
/* A library's .bss goes on in anonymous memory, and the map does not say where it ends. */
#define BSS_MAX_BYTES ((uint64_t)1 << 20)
#define GUARD_MAX_BYTES ((uint64_t)64 << 10)

struct large_block {
	struct address_range range;
	bool is_object, is_buffer;
};

/* A mapping whose pages have this use, unless an allocator claims them. */
struct place {
	struct address_range range;
	bool is_stack;
	double claimed_weight;
};

struct ledger {
	struct page_weights *weights;
	const address_vec *stack_pointers;
	VEC(struct place) places;
	struct maps_entry previous; /* while the places are listed */

	double pending_weight; /* of the blocks in the territory that is being walked */
	double used_weight, object_weight, free_weights[SPAN_KIND_COUNT];
	struct {
		double weight;
		uint64_t bytes;
	} small;		      /* the blocks in use that are not large, and hold no object */
	uint64_t buffer_bytes;	      /* that objects own outside their blocks */
	double guessed_buffer_weight; /* the same without their blocks, for an unknown malloc */
	VEC(struct large_block) large;
	address_vec pointers; /* the words of the objects that own a large buffer */
};

static bool is_stack(const struct ledger *ledger, const struct maps_entry *map)
{
	const struct maps_entry *below = &ledger->previous;

	if (text_equal(map->path, "[stack]"))
		return true;
	if (map->inode || !map->writable)
		return false;
	// The C library puts an unreadable guard below each thread's stack.
	if (below->range.end == map->range.start && !below->readable && !below->inode &&
	    below->range.end - below->range.start <= GUARD_MAX_BYTES)
		return true;
	VEC_EACH(pointer, ledger->stack_pointers)
		if (range_holds(map->range, *pointer))
			return true;
	return false;
}

static void add_place(void *context, const struct maps_entry *map)
{
	struct ledger *ledger = context;
	const struct maps_entry *below = &ledger->previous;
	bool may_be_bss = below->range.end == map->range.start && below->inode && below->writable &&
			  !below->shared && !*map->path;
	struct address_range bss = { map->range.start,
				     MIN(map->range.end, map->range.start + BSS_MAX_BYTES) };

	if (is_stack(ledger, map))
		vec_push(&ledger->places, (struct place){ map->range, .is_stack = true });
	else if (map->inode || may_be_bss)
		vec_push(&ledger->places, (struct place){ .range = map->inode ? map->range : bss });
	ledger->previous = *map;
}

static int compare_with_range(const void *address_pointer, const void *range_pointer)
{
	const struct address_range *range = range_pointer;
	raddr_t address = *(const raddr_t *)address_pointer;

	return address < range->start ? -1 : address >= range->end;
}

/* Finds, among items in order that each start with a range, the one that holds the address. */
#define FIND_HOLDER(vec, address)                                                       \
	((vec)->len ? bsearch(address, (vec)->items, (vec)->len, sizeof(*(vec)->items), \
			      compare_with_range)                                       \
		    : NULL)

static void on_span(void *context, enum span_kind kind, struct address_range range)
{
	struct ledger *ledger = context;
	double weight = page_weights_of(ledger->weights, range);
	size_t bytes = range.end - range.start;

	if (kind != SPAN_USED && kind != SPAN_DOUBTFUL) {
		struct place *place = FIND_HOLDER(&ledger->places, &range.start);

		if (place)
			place->claimed_weight += weight;
		ledger->free_weights[kind] += MAX(weight - ledger->pending_weight, 0);
		ledger->pending_weight = 0;
		return;
	}
	ledger->pending_weight += weight;
	if (kind == SPAN_DOUBTFUL)
		return;
	ledger->used_weight += weight;
	if (bytes >= LARGE_BYTES && ledger->large.len < LARGE_MAX) {
		vec_push(&ledger->large, (struct large_block){ .range = range });
	} else {
		ledger->small.weight += weight;
		ledger->small.bytes += bytes;
	}
}

/*
 * Weighs a buffer that may lie in no known block. Any of the object's words that has room for it
 * may be its address, so the lightest of them counts.
 */
static double guess_buffer_weight(struct ledger *ledger, const struct census_object *object,
				  const raddr_t *words, size_t count)
{
	double least = -1;

	for (size_t i = 0; i < count; i++) {
		const struct region *region = regions_find(object->types->regions, words[i]);

		if (!region || region->kind == REGION_OTHER ||
		    region->range.end - words[i] < object->buffer_bytes)
			continue;
		double weight = page_weights_of(
			ledger->weights,
			(struct address_range){ words[i], words[i] + object->buffer_bytes });

		least = least < 0 ? weight : MIN(least, weight);
	}
	return MAX(least, 0);
}

static void note_buffer(struct ledger *ledger, const struct census_object *object)
{
	raddr_t words[BLOCK_HEAD_BYTES / sizeof(raddr_t)];
	size_t count = MIN(object->own_bytes / sizeof(raddr_t), ARRAY_LEN(words));

	ledger->buffer_bytes += object->buffer_bytes;
	if (object->buffer_bytes < LARGE_BYTES || ledger->pointers.len >= LARGE_MAX) {
		ledger->guessed_buffer_weight += (double)object->buffer_bytes *
						 ledger->weights->weight /
						 (double)MAX(ledger->weights->resident_bytes, 1);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		words[i] = specimen_member(object->specimen, i * sizeof(raddr_t), sizeof(raddr_t));
		vec_push(&ledger->pointers, words[i]);
	}
	ledger->guessed_buffer_weight += guess_buffer_weight(ledger, object, words, count);
}

static bool on_object(void *context, const struct census_object *object)
{
	struct ledger *ledger = context;
	const struct block *block = object->specimen->block;
	size_t bytes = block->guessed ? MIN(object->own_bytes, block->bytes) : block->bytes;
	double weight = page_weights_of(
		ledger->weights, (struct address_range){ block->address, block->address + bytes });
	struct large_block *last =
		ledger->large.len ? &ledger->large.items[ledger->large.len - 1] : NULL;

	ledger->object_weight += weight;
	if (block->guessed) {
		ledger->used_weight += weight;
	} else if (last && range_holds(last->range, block->address)) {
		last->is_object = true;
	} else {
		ledger->small.weight -= MIN(weight, ledger->small.weight);
		ledger->small.bytes -= MIN(bytes, ledger->small.bytes);
	}
	if (object->buffer_bytes)
		note_buffer(ledger, object);
	return true;
}

static double weigh_buffers(struct ledger *ledger)
{
	double weight = 0;

	VEC_EACH(pointer, &ledger->pointers) {
		struct large_block *block = FIND_HOLDER(&ledger->large, pointer);

		if (!block || block->is_buffer)
			continue;
		block->is_buffer = true;
		ledger->buffer_bytes -=
			MIN(block->range.end - block->range.start, ledger->buffer_bytes);
		weight += block->is_object ? 0 : page_weights_of(ledger->weights, block->range);
	}
	uint64_t small_bytes = MIN(ledger->buffer_bytes, ledger->small.bytes);

	return weight +
	       ledger->small.weight * (double)small_bytes / (double)MAX(ledger->small.bytes, 1);
}

static double weigh_places(struct ledger *ledger, bool stacks)
{
	double weight = 0;

	VEC_EACH(place, &ledger->places)
		if (place->is_stack == stacks)
			weight += MAX(page_weights_of(ledger->weights, place->range) -
					      place->claimed_weight,
				      0);
	return weight;
}

/* A process that changes during the walk can have a page counted twice, so nothing is overdrawn. */
static uint64_t take(uint64_t *left_bytes, double weight)
{
	uint64_t bytes = MIN((uint64_t)MAX(weight, 0), *left_bytes);

	*left_bytes -= bytes;
	return bytes;
}

static void settle(struct ledger *ledger, struct breakdown *out)
{
	const struct page_weights *weights = ledger->weights;
	double object_weight = ledger->object_weight + (out->guessed ? 0 : weigh_buffers(ledger));
	uint64_t left = (uint64_t)weights->weight;

	out->object_bytes = take(&left, object_weight);
	out->other_heap_bytes = take(&left, ledger->used_weight - object_weight);
	out->pymalloc_free_bytes = take(&left, ledger->free_weights[SPAN_PYMALLOC]);
	out->mimalloc_free_bytes = take(&left, ledger->free_weights[SPAN_MIMALLOC]);
	out->malloc_free_bytes = take(&left, ledger->free_weights[SPAN_MALLOC]);
	out->stack_bytes = take(&left, weigh_places(ledger, true));
	out->library_bytes = take(&left, weigh_places(ledger, false));
	// Under a malloc that is not known, the buffers lie in memory that nothing has claimed.
	if (out->guessed)
		out->object_bytes += take(&left, ledger->guessed_buffer_weight);
	out->unexplained_bytes = left;
}

bool breakdown_take(const struct objects *objects, struct census_files files,
		    struct page_weights *weights, const address_vec *stack_pointers,
		    int64_t deadline_ns, struct breakdown *out, struct error *err)
{
	struct ledger ledger = { weights, .stack_pointers = stack_pointers };
	struct census_visitor visitor = { on_object, &ledger, { on_span, &ledger } };
	struct objects unswapped = *objects;
	AUTO(census_deinit) struct census census = { 0 };

	unswapped.mem = page_weights_unswapped(weights);
	bool ok = maps_each(files.maps_fd, add_place, &ledger, err) &&
		  census_visit(&unswapped, files, deadline_ns, visitor, &census, err);

	if (ok) {
		*out = (struct breakdown){ .guessed = census.guessed,
					   .unfinished = census.unfinished };
		settle(&ledger, out);
	}
	vec_deinit(&ledger.places);
	vec_deinit(&ledger.large);
	vec_deinit(&ledger.pointers);
	return ok;
}
