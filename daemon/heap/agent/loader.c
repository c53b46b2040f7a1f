#include "daemon/heap/agent/loader.h"

#include "daemon/heap/agent/system.h"

#define NAMESPACES_MAX 16
#define MOST_NAPS 5
#define TRIES_PER_NAP 2048
#define LOOKS_TO_AGREE 32

enum lock_state {
	LOCK_FREE,
	LOCK_HELD,
	LOCK_AWAITED,
};

static bool is_recursive_mutex(const pthread_mutex_t *mutex)
{
	return mutex->__data.__kind == PTHREAD_MUTEX_RECURSIVE_NP &&
	       (unsigned)mutex->__data.__lock <= LOCK_AWAITED && !mutex->__data.__list.__prev &&
	       !mutex->__data.__list.__next;
}

/*
 * The layout of _rtld_global is private, but it has always begun with the list, and has had the
 * number of namespaces just before a row of recursive mutexes, of which this lock is the first.
 */
static bool find_glibc(const struct library *library, struct loader *out)
{
	const Elf64_Sym *symbol = library_definition(library, "_rtld_global");

	if (!symbol)
		return false;
	uint64_t start = library->base + symbol->st_value, end = start + symbol->st_size;

	for (uint64_t at = start + 8; at + 2 * sizeof(pthread_mutex_t) <= end; at += 8) {
		pthread_mutex_t *locks = (pthread_mutex_t *)at;

		if (word_at(at - 8) - 1 < NAMESPACES_MAX && is_recursive_mutex(&locks[0]) &&
		    is_recursive_mutex(&locks[1])) {
			*out = (struct loader){ (const struct link_map *)word_at(start), locks,
						.namespace_count = at - 8 };
			return out->program;
		}
	}
	return false;
}

/* musl tells debuggers of a dlopen that is under way from 1.2.2 on, which also brought _Fork. */
static bool find_musl(const struct library *library, struct loader *out)
{
	uint64_t pointer = library_address(library, "_dl_debug_addr");

	if (!pointer || !library_definition(library, "_Fork"))
		return false;
	const struct r_debug *debug = (const struct r_debug *)word_at(pointer);

	*out = (struct loader){ debug->r_map, .musl = debug, .last = debug->r_map };
	return out->program;
}

bool loader_find(struct loader *out)
{
	struct library library;

	library_from_header(&library, LASTING.setup.loader);
	return find_glibc(&library, out) || find_musl(&library, out);
}

/*
 * A dlopen that fails takes its libraries off the list again, so an entry stays only if it is there
 * while none is under way. Those two facts cannot be read at once. To deceive all of these looks,
 * a dlopen would have to end or begin between each two reads, with its record at one address.
 */
static bool is_settled(const struct loader *loader, const struct link_map *next)
{
	for (int looks = 0; looks < LOOKS_TO_AGREE; looks++)
		if (__atomic_load_n(&loader->musl->r_state, __ATOMIC_SEQ_CST) != RT_CONSISTENT ||
		    __atomic_load_n(&loader->last->l_next, __ATOMIC_SEQ_CST) != next)
			return false;
	return true;
}

static bool try_to_reach_end(struct loader *loader)
{
	for (;;) {
		const struct link_map *next = LOAD(loader->last->l_next);

		if (!is_settled(loader, next))
			return false;
		if (!next)
			return true;
		loader->last = next;
	}
}

static bool try_lock(pthread_mutex_t *lock)
{
	int expected = LOCK_FREE;

	// Before glibc 2.34, a program without threads only counts.
	return !LOAD(lock->__data.__count) &&
	       __atomic_compare_exchange_n(&lock->__data.__lock, &expected, LOCK_HELD, false,
					   __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

bool loader_lock(struct loader *loader)
{
	// A thread that loads one library after another leaves the lock free only for moments.
	for (int tries = 1; !(loader->musl ? try_to_reach_end(loader) : try_lock(loader->lock));
	     tries++) {
		if (tries == MOST_NAPS * TRIES_PER_NAP)
			return false;
		if (tries % TRIES_PER_NAP)
			machine_relax();
		else
			nap();
	}
	return true;
}

bool loader_catch_up(struct loader *loader)
{
	return !loader->musl || loader_lock(loader);
}

void loader_unlock(const struct loader *loader)
{
	if (loader->musl)
		return;
	int *word = &loader->lock->__data.__lock;

	if (__atomic_exchange_n(word, LOCK_FREE, __ATOMIC_RELEASE) == LOCK_AWAITED)
		SYSTEM_CALL(wake_one, word);
}

const Elf64_Sym *loader_look_up(const struct loader *loader, const char *name,
				struct library *out_library)
{
	LOADER_EACH(map, loader) {
		library_from_map(out_library, map);
		const Elf64_Sym *symbol = library_definition(out_library, name);

		if (symbol)
			return symbol;
	}
	return NULL;
}
