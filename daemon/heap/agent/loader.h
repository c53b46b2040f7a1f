/*
 * The loader, glibc's or musl's, and its list of libraries.
 *
 * glibc's has a lock that dlopen and dlclose hold from start to end. While the agent has that lock,
 * no library comes or goes. musl's lock cannot be found, but musl never unloads a library once its
 * dlopen has succeeded. So there the agent keeps to those, and other threads may go on loading.
 */
#pragma once

#include "daemon/heap/agent/library.h"

#include <pthread.h>

struct loader {
	const struct link_map *program; /* the first of the list */
	/* glibc's */
	pthread_mutex_t *lock;
	uint64_t namespace_count; /* its address */
	/* musl's */
	const struct r_debug *musl;
	const struct link_map *last; /* of those that are known to stay */
};

/* Returns false for any other loader. */
bool loader_find(struct loader *out);
/* Gives up after a millisecond or two, since the holder may be this thread or be waiting for it. */
bool loader_lock(struct loader *loader);
/* Takes in the libraries that have come since loader_lock, and gives up as that does. */
bool loader_catch_up(struct loader *loader);
void loader_unlock(const struct loader *loader);

// NOLINTBEGIN(bugprone-macro-parentheses): it declares `map`
#define LOADER_EACH(map, loader)                                  \
	for (const struct link_map *map = (loader)->program; map; \
	     map = map == (loader)->last ? NULL : map->l_next)
// NOLINTEND(bugprone-macro-parentheses)

/* Finds the first library that defines a name, as the loader would. Returns NULL if none does. */
const Elf64_Sym *loader_look_up(const struct loader *loader, const char *name,
				struct library *out_library);
