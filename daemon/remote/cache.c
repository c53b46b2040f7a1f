#include "daemon/remote/cache.h"

#include <string.h>

static void read_block(struct remote_cache *cache, struct remote_block *block)
{
	size_t at = block->address % CACHE_PAGE_BYTES;
	raddr_t page = block->address - at;
	size_t slot = page / CACHE_PAGE_BYTES % CACHE_PAGES;

	if (block->bytes > CACHE_PAGE_BYTES - at) {
		cache->behind->read(cache->behind, block, 1);
		return;
	}
	if (page && cache->held[slot] != page)
		cache->held[slot] =
			remote_read(cache->behind, page, cache->data[slot], CACHE_PAGE_BYTES) ? page
											      : 0;
	if (page && cache->held[slot])
		memcpy(block->data, cache->data[slot] + at, block->bytes);
	else
		block->bytes = 0;
}

static void read_cache(struct remote *mem, struct remote_block *blocks, size_t count)
{
	for (size_t i = 0; i < count; i++)
		read_block((struct remote_cache *)mem, &blocks[i]);
}

void remote_cache_begin(struct remote_cache *cache, struct remote *behind)
{
	cache->remote.read = read_cache;
	cache->behind = behind;
	remote_cache_forget(cache);
}

void remote_cache_forget(struct remote_cache *cache)
{
	memset(cache->held, 0, sizeof(cache->held));
}
