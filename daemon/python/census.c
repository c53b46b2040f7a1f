#include "daemon/python/census.h"

#include "common/base/intern.h"
#include "daemon/arch/machine.h"

#define WORD sizeof(uint64_t)
#define BEFORE_MAX_BYTES 32
#define POOLED_MAX_BYTES 512
#define LOWEST_ADDRESS 0x10000
#define GC_LINK_FLAGS UINT64_C(3)
#define GC_BIT_TRACKED 1U
#define SHARED_COUNT_FLAGS UINT64_C(3)
/* From 3.14, flags share the word of the reference count. */
#define COUNT_FLAGS (UINT64_C(0xff) << 48)
#define COUNT_IMMORTAL (UINT64_C(3) << 30)
/* PYTHONMALLOC=debug puts a size, a letter and these before a block; twice before a large one. */
#define DEBUG_HEADER_BYTES 16
#define DEBUG_GUARD UINT64_C(0xfdfdfdfdfdfdfd)
#define DEBUG_HEADERS_MAX 2

struct counter {
	struct census_types types;
	const struct block_walk *walk;
	struct census_visitor visitor;
	uint64_t classes;
};

/*
 * A freed object keeps its type, but its count is zero or has given way to a link. Arrays of
 * pointers to types are told from objects the same way.
 */
static bool is_referenced(const struct census_types *types, const struct specimen *object)
{
	const struct interpreter *python = types->objects->python;
	const struct python_offsets *at = &python->offsets;

	if (python->layout->free_threaded)
		return specimen_member(object, at->object_local_count, sizeof(uint32_t)) ||
		       specimen_member(object, at->object_shared_count, WORD) & ~SHARED_COUNT_FLAGS;
	uint64_t count = specimen_member(object, at->object_type - WORD, WORD);

	if (python->layout->minor >= 14)
		count &= ~COUNT_FLAGS;
	if (!count || count > UINT32_MAX)
		return false;
	return count < LOWEST_ADDRESS || count % WORD || count == COUNT_IMMORTAL ||
	       !regions_find(types->regions, count);
}

/* False if its header for the garbage collector cannot be one. */
static bool read_tracked(const struct interpreter *python, const struct specimen *object,
			 bool *out_tracked)
{
	*out_tracked = false;
	if (!object->type->collected)
		return true;
	if (python->layout->free_threaded) {
		*out_tracked =
			specimen_member(object, python->offsets.object_gc_bits, 1) & GC_BIT_TRACKED;
		return true;
	}
	const uint8_t *links = object->block->head + object->offset - GC_HEADER_BYTES;
	raddr_t next = number_at(links, 0, WORD) & ~GC_LINK_FLAGS;
	// During a collection this one holds a count, so it need not be an address.
	uint64_t previous = number_at(links, WORD, WORD);

	*out_tracked = next != 0;
	if (!next)
		return previous <= GC_LINK_FLAGS;
	return previous && next >= LOWEST_ADDRESS && next % WORD == 0 &&
	       !(next >> MACHINE_ADDRESS_BITS);
}

/* Any small number before a pointer to a type looks like an object, so a guess must pass more. */
static bool is_unlikely(const struct counter *counter, const struct specimen *object,
			raddr_t type_address)
{
	const struct census_type *type = object->type;

	// In a table, a type's hash stands before it, and is made of its address.
	if (specimen_member(object, 0, WORD) == type_address >> 4)
		return true;
	// Only one that has shrunk can be small and yet come from malloc.
	return counter->walk->has_pools && !type->item_bytes && type->rule != SIZE_STRING &&
	       type->before_bytes + type->fixed_bytes <= POOLED_MAX_BYTES;
}

/* Counts the object that lies behind `before` bytes of headers, if there is one. Returns its end.
 */
static size_t count_object(struct counter *counter, const struct block *block, size_t start,
			   size_t before)
{
	struct census_types *types = &counter->types;
	const struct interpreter *python = types->objects->python;
	struct specimen object = { .block = block, .offset = start + before };
	raddr_t type_address = specimen_member(&object, python->offsets.object_type, WORD);
	bool tracked;

	if (type_address < LOWEST_ADDRESS || !is_referenced(types, &object))
		return 0;
	struct census_type *type = census_type_at(types, type_address);

	object.type = type;
	if (!type || type->before_bytes != before || !read_tracked(python, &object, &tracked))
		return 0;
	size_t within = census_size_within(types, &object);

	if (!within || (block->guessed && is_unlikely(counter, &object, type_address)))
		return 0;
	struct census_object found = { types, &object, type_address, before + within,
				       census_size_outside(types, &object) };

	if (counter->visitor.visit && !counter->visitor.visit(counter->visitor.context, &found))
		sweep_stop(types->sweep);
	type->sums.count++;
	type->sums.tracked += tracked;
	type->sums.bytes += found.own_bytes + found.buffer_bytes;
	counter->classes += type->rule == SIZE_CLASS;
	return object.offset + within;
}

static size_t count_block(void *context, const struct block *block)
{
	struct specimen start = { .block = block };
	size_t end = 0;

	for (int i = 0;
	     i < DEBUG_HEADERS_MAX && specimen_member(&start, WORD, WORD) >> 8 == DEBUG_GUARD; i++)
		start.offset += DEBUG_HEADER_BYTES;
	if (block->headers != HEADERS_UNKNOWN)
		return count_object(context, block, start.offset,
				    block->headers == HEADERS_MANAGED ? MANAGED_HEADER_BYTES : 0);
	for (size_t before = 0; before <= BEFORE_MAX_BYTES && !end; before += BLOCK_ALIGNMENT)
		end = count_object(context, block, start.offset, before);
	return end;
}

static int by_bytes(const void *left, const void *right)
{
	const struct census_row *a = left, *b = right;

	if (a->sums.bytes != b->sums.bytes)
		return a->sums.bytes > b->sums.bytes ? -1 : 1;
	return strcmp(a->type, b->type);
}

static void gather_rows(const struct census_types *types, struct census *census)
{
	AUTO(intern_deinit) struct intern names = { 0 };

	vec_reserve(&census->rows, types->known.len);
	MAP_EACH(slot, &types->known) {
		const struct census_type *type = slot->value;

		if (!type->sums.count)
			continue;
		uint32_t index = intern_add(&names, type->name, strlen(type->name));

		if (index == census->rows.len)
			vec_push(&census->rows, (struct census_row){ .type = xstrdup(type->name) });
		census_sums_add(&census->rows.items[index].sums, type->sums);
	}
	qsort(census->rows.items, census->rows.len, sizeof(struct census_row), by_bytes);
}

bool census_take(const struct objects *objects, struct census_files files, int64_t deadline_ns,
		 struct census *out, struct error *err)
{
	return census_visit(objects, files, deadline_ns, (struct census_visitor){ 0 }, out, err);
}

bool census_visit(const struct objects *objects, struct census_files files, int64_t deadline_ns,
		  struct census_visitor visitor, struct census *out, struct error *err)
{
	region_vec regions = { 0 };

	if (!regions_read(files.maps_fd, &regions, err))
		return false;
	AUTO(sweep_release)
	struct sweep *sweep = sweep_create(objects->mem, files.pagemap_fd, deadline_ns);
	struct objects peeked = { sweep_peeker(sweep), objects->python, objects->kinds };
	struct counter counter = {
		.types = { .objects = &peeked, .sweep = sweep, .regions = &regions },
		.visitor = visitor,
	};
	struct block_walk walk = { .sweep = sweep,
				   .python = objects->python,
				   .regions = &regions,
				   .visit = count_block,
				   .context = &counter,
				   .observer = visitor.spans };

	counter.walk = &walk;
	blocks_walk(&walk);
	// Every interpreter has classes, and they are too large for pymalloc.
	bool guessed = !sweep_expired(sweep) &&
		       (!counter.classes ||
			(walk.foreign_malloc && !objects->python->layout->free_threaded));

	if (guessed)
		blocks_guess(&walk);
	*out = (struct census){
		.allocated_bytes = walk.allocated_bytes,
		.doubtful_bytes = walk.doubtful_bytes,
		.read_bytes = sweep_read_bytes(sweep),
		.guessed = guessed,
		.unfinished = sweep_expired(sweep) || counter.types.overflowed,
	};
	gather_rows(&counter.types, out);
	blocks_deinit(&walk);
	census_types_deinit(&counter.types);
	vec_deinit(&regions);
	return true;
}

void census_deinit(struct census *census)
{
	VEC_EACH(row, &census->rows)
		free(row->type);
	vec_deinit(&census->rows);
}
