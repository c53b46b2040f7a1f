/* Serves many small reads of neighbouring objects from whole pages, each fetched once. */
#pragma once

#include "daemon/remote/remote.h"

#define CACHE_PAGES 127 /* a prime, as allocators' pools lie powers of two apart */
#define CACHE_PAGE_BYTES 4096

struct remote_cache {
	struct remote remote;
	struct remote *behind;
	raddr_t held[CACHE_PAGES]; /* 0 for none */
	char data[CACHE_PAGES][CACHE_PAGE_BYTES];
};

/* Starts afresh in front of `behind`, which is only borrowed. */
void remote_cache_begin(struct remote_cache *cache, struct remote *behind);
/* Makes every read that follows see the target as it is now. */
void remote_cache_forget(struct remote_cache *cache);
