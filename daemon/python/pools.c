#include "daemon/python/pools.h"

#include "daemon/python/blocks.h"

#define FIRST_MINOR_WITH_LARGE_POOLS 10
/* An arena that is not aligned has one fewer. */
#define POOLS_PER_ARENA 64
#define ARENAS_MAX 65536
#define ARENAS_PER_READ 16
#define DATA_MAX_BYTES ((size_t)16 << 20)
#define WATCHED_MAX 65536
/* A pool is read whole for so many looks after it last held a block of interest. */
#define LOOKS_OF_INTEREST 200

/* An entry of the table. One whose arena has been freed keeps all but its start. */
struct arena {
	raddr_t start, unused_from;
	uint32_t free_pools, all_pools;
	raddr_t first_free, next, previous;
};

typedef VEC(struct arena) arena_vec;

struct watched_pool {
	struct pool_header header; /* when it was last read whole */
	uint32_t looks_left;
};

struct visit {
	const struct objects *objects;
	size_t least_bytes, most_bytes;
	pool_block_fn *on_block;
	void *context;
};

static size_t pool_bytes(const struct objects *objects)
{
	return objects->python->layout->minor >= FIRST_MINOR_WITH_LARGE_POOLS ? LARGE_POOL_BYTES
									      : SMALL_POOL_BYTES;
}

static bool is_sound(const struct objects *objects, const struct arena *arena)
{
	return (arena->all_pools == POOLS_PER_ARENA || arena->all_pools == POOLS_PER_ARENA - 1) &&
	       (!arena->start ||
		arena->unused_from - arena->start <= POOLS_PER_ARENA * pool_bytes(objects));
}

static bool holds_anchor(const struct pools *pools, const struct objects *objects, raddr_t table)
{
	struct arena arena;

	return remote_read(objects->mem, table + pools->anchor_arena * sizeof(arena), &arena,
			   sizeof(arena)) &&
	       is_sound(objects, &arena) && arena.start && arena.start <= pools->anchor &&
	       pools->anchor < arena.unused_from;
}

static bool has_table(const struct pools *pools, const struct objects *objects)
{
	return pools->table_pointer &&
	       holds_anchor(pools, objects, remote_word(objects->mem, pools->table_pointer));
}

bool pools_find(struct pools *pools, const struct objects *objects, raddr_t lasting,
		const struct module *interpreter)
{
	raddr_t words[SMALL_POOL_BYTES / sizeof(raddr_t)];
	struct address_range own = { interpreter->first.start, interpreter->data.end };
	struct pool_header header;

	if (has_table(pools, objects))
		return true;
	pools->table_pointer = 0;
	pools->anchor = lasting - lasting % pool_bytes(objects);
	if (!remote_read(objects->mem, pools->anchor, &header, sizeof(header)) ||
	    header.last_offset + pool_block_bytes(&header) != pool_bytes(objects))
		return false;
	pools->anchor_arena = header.arena;
	// Before 3.12 the variable is static and has no symbol, so every pointer is tried. It
	// mostly lies near the end, among the variables that start as zeroes.
	for (size_t back = sizeof(words);
	     back <= MIN(interpreter->data.end - interpreter->data.start, DATA_MAX_BYTES);
	     back += sizeof(words)) {
		raddr_t page = interpreter->data.end - back;

		if (!remote_read(objects->mem, page, words, sizeof(words)))
			continue;
		for (size_t i = 0; i < ARRAY_LEN(words); i++) {
			if (words[i] < LARGE_POOL_BYTES || words[i] % BLOCK_ALIGNMENT ||
			    range_holds(own, words[i]) || !holds_anchor(pools, objects, words[i]))
				continue;
			pools->table_pointer = page + i * sizeof(raddr_t);
			return true;
		}
	}
	return false;
}

/* The table's length is private too, but its entries come into use in order. */
static bool read_arenas(const struct pools *pools, const struct objects *objects, arena_vec *out)
{
	raddr_t table = remote_word(objects->mem, pools->table_pointer);
	struct arena some[ARENAS_PER_READ];

	while (out->len < ARENAS_MAX &&
	       remote_read(objects->mem, table + out->len * sizeof(*some), some, sizeof(some)))
		for (size_t i = 0; i < ARRAY_LEN(some); i++) {
			if (!is_sound(objects, &some[i]))
				return has_table(pools, objects);
			vec_push(out, some[i]);
		}
	return has_table(pools, objects);
}

/* False unless it is a pool in use, with blocks of a size that is wanted. */
static bool read_header(const struct visit *visit, raddr_t pool, struct pool_header *out)
{
	return remote_read(visit->objects->mem, pool, out, sizeof(*out)) && out->used &&
	       pool_block_bytes(out) >= visit->least_bytes &&
	       pool_block_bytes(out) <= visit->most_bytes &&
	       out->last_offset + pool_block_bytes(out) == pool_bytes(visit->objects);
}

/* Says whether any was of interest. */
static bool visit_blocks(const struct visit *visit, raddr_t pool, const struct pool_header *header)
{
	uint64_t words[LARGE_POOL_BYTES / sizeof(uint64_t)];
	size_t end = MIN(header->next_offset, pool_bytes(visit->objects));
	size_t bytes = pool_block_bytes(header);
	bool any = false;

	if (!remote_read(visit->objects->mem, pool, words, end))
		return false;
	for (size_t at = sizeof(*header); at + bytes <= end; at += bytes)
		any |= visit->on_block(
			visit->context,
			&(struct pool_block){ pool + at, words + at / sizeof(*words), bytes });
	return any;
}

/* Appends the arena's pools that have blocks of a size that is wanted. */
static void list_pools(const struct visit *visit, const struct arena *arena, address_vec *out)
{
	size_t bytes = pool_bytes(visit->objects);
	struct pool_header header;

	for (raddr_t pool = (arena->start + bytes - 1) / bytes * bytes;
	     arena->start && pool < arena->unused_from; pool += bytes)
		if (read_header(visit, pool, &header))
			vec_push(out, pool);
}

void pools_sweep(const struct pools *pools, const struct objects *objects, size_t least_bytes,
		 size_t most_bytes, pool_block_fn *on_block, void *context)
{
	struct visit visit = { objects, least_bytes, most_bytes, on_block, context };
	arena_vec arenas = { 0 };
	address_vec found = { 0 };
	struct pool_header header;

	read_arenas(pools, objects, &arenas);
	VEC_EACH(arena, &arenas)
		list_pools(&visit, arena, &found);
	VEC_EACH(pool, &found)
		if (read_header(&visit, *pool, &header))
			visit_blocks(&visit, *pool, &header);
	vec_deinit(&arenas);
	vec_deinit(&found);
}

/*
 * A pool that is taken and filled between two looks is in no list. It shows as a new low in its
 * arena's free pools, or else at that arena's turn.
 */
static void survey_arenas(struct pools *pools, const struct visit *visit, const arena_vec *arenas,
			  address_vec *out)
{
	pools->next_arena = (pools->next_arena + 1) % MAX(arenas->len, 1);
	for (size_t i = 0; i < arenas->len; i++) {
		const struct arena *arena = &arenas->items[i];

		if (i == pools->fewest_free.len)
			vec_push(&pools->fewest_free, UINT32_MAX);
		if (arena->free_pools >= pools->fewest_free.items[i] && i != pools->next_arena &&
		    arena->start)
			continue;
		pools->fewest_free.items[i] = arena->start ? arena->free_pools : UINT32_MAX;
		list_pools(visit, arena, out);
	}
}

/* The list runs through a head that is no pool, and lies among the interpreter's variables. */
static void add_neighbour(struct pools *pools, const struct visit *visit, raddr_t neighbour,
			  address_vec *queue)
{
	if (neighbour % pool_bytes(visit->objects))
		pools->ring = neighbour;
	else if (neighbour)
		vec_push(queue, neighbour);
}

/* False if the pool need not be watched any longer. */
static bool look_at(struct pools *pools, const struct visit *visit, raddr_t address,
		    struct watched_pool *pool, address_vec *queue)
{
	struct pool_header header;

	if (!read_header(visit, address, &header))
		return false;
	if (pool->looks_left || header.used != pool->header.used ||
	    header.free != pool->header.free)
		pool->looks_left = visit_blocks(visit, address, &header)
					   ? LOOKS_OF_INTEREST
					   : pool->looks_left - (pool->looks_left > 0);
	pool->header = header;
	if (header.free) {
		add_neighbour(pools, visit, header.next, queue);
		add_neighbour(pools, visit, header.previous, queue);
	}
	return header.free || pool->looks_left;
}

bool pools_look(struct pools *pools, const struct objects *objects, size_t block_bytes,
		pool_block_fn *on_block, void *context)
{
	struct visit visit = { objects, block_bytes, block_bytes, on_block, context };
	AUTO(map_deinit_and_free) struct map before = pools->watched;
	AUTO(map_deinit) struct map done = { 0 };
	arena_vec arenas = { 0 };
	address_vec queue = { 0 };
	bool whole = read_arenas(pools, objects, &arenas);

	pools->watched = (struct map){ 0 };
	survey_arenas(pools, &visit, &arenas, &queue);
	size_t surveyed = queue.len;

	MAP_EACH(slot, &before)
		vec_push(&queue, slot->key);
	if (pools->ring)
		add_neighbour(
			pools, &visit,
			remote_word(objects->mem, pools->ring + offsetof(struct pool_header, next)),
			&queue);
	for (size_t i = 0; i < queue.len && pools->watched.len < WATCHED_MAX; i++) {
		raddr_t address = queue.items[i];

		if (map_get(&done, address))
			continue;
		map_put(&done, address, pools);
		struct watched_pool *pool =
			map_remove(&before, address) ?: xcalloc(1, sizeof(*pool));

		// One block may have taken the place of another, which leaves the header as it was.
		if (i < surveyed)
			pool->header.used = 0;
		if (look_at(pools, &visit, address, pool, &queue))
			map_put(&pools->watched, address, pool);
		else
			free(pool);
	}
	vec_deinit(&arenas);
	vec_deinit(&queue);
	return whole && pools->watched.len < WATCHED_MAX;
}

void pools_deinit(struct pools *pools)
{
	map_deinit_and_free(&pools->watched);
	vec_deinit(&pools->fewest_free);
}
