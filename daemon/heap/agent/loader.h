/*
 * glibc's loader: its list of libraries, and the lock that dlopen and dlclose hold from start to
 * end. While the agent has that lock, no library comes or goes.
 */
#pragma once

#include "daemon/heap/agent/library.h"

#include <pthread.h>

struct loader {
	const struct link_map *program; /* the first of the list */
	pthread_mutex_t *lock;
	uint64_t namespace_count; /* its address */
};

/* Returns false for any other loader. */
bool loader_find(struct loader *out);
/* Gives up after a millisecond or two, since the holder may be this thread or be waiting for it. */
bool loader_lock(const struct loader *loader);
void loader_unlock(const struct loader *loader);

/* Finds the first library that defines a name, as the loader would. Returns NULL if none does. */
const Elf64_Sym *loader_look_up(const struct loader *loader, const char *name,
				struct library *out_library);
