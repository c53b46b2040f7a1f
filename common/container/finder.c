#include "common/container/finder.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "common/container/runtimes.h"

#include <pwd.h>
#include <xxhash.h>

#define CGROUPS_MAX_BYTES 65536
#define PID_BITS 22
#define KEEP_NS (60 * NS_PER_S)
/* Each question that containerd leaves unanswered holds the caller up for a second. */
#define SILENCE_NS (10 * NS_PER_S)

struct entry {
	struct container container;
	bool is_complete; /* containerd has nothing to add */
	bool was_used;	  /* since the last sweep */
};

/* Forgets the entries that were not used since the last time. */
static void sweep(struct container_finder *finder)
{
	struct map kept = { 0 };

	MAP_EACH(slot, &finder->entries) {
		struct entry *entry = slot->value;

		if (entry->was_used) {
			entry->was_used = false;
			map_put(&kept, slot->key, entry);
		} else {
			container_deinit(&entry->container);
			free(entry);
		}
	}
	map_deinit(&finder->entries);
	finder->entries = kept;
}

void container_finder_deinit(struct container_finder *finder)
{
	MAP_EACH(slot, &finder->entries)
		container_deinit(&((struct entry *)slot->value)->container);
	map_deinit_and_free(&finder->entries);
}

static bool verify(struct container_finder *finder, struct monitor *monitor)
{
	struct error why;

	if (monitor->arguments.len || monitor_verify(monitor, &why))
		return true;
	if (why.kind == ERR_DENIED)
		finder->trouble = why;
	return false;
}

static void name_after_user(struct container *container, uid_t uid)
{
	const struct passwd *user = getpwuid(uid);
	AUTO(mem_release) char *name = user ? xstrdup(user->pw_name) : xasprintf("%u", uid);

	container_set_user(container, name);
}

/* NULL if the runtime's files cannot be read. */
static struct entry *entry_create(const struct monitor *monitor, const char *cgroups)
{
	struct entry entry = { 0 };
	bool is_shim = monitor->kind == MONITOR_SHIM;

	if (!(is_shim ? shim_describe(monitor, cgroups, &entry.container)
		      : conmon_describe(monitor, &entry.container))) {
		container_deinit(&entry.container);
		return NULL;
	}
	if (!monitor_is_trusted(monitor))
		name_after_user(&entry.container, monitor->uid);
	entry.is_complete = !is_shim || !monitor_is_trusted(monitor);
	return xmemdup(&entry, sizeof(entry));
}

static void complete(struct container_finder *finder, struct monitor *monitor, struct entry *entry)
{
	struct error why;

	if (clock_monotonic_ns() < finder->ask_ns || !verify(finder, monitor))
		return;
	entry->is_complete = shim_ask_for_more(monitor, &entry->container, &why);
	if (entry->is_complete) {
		finder->trouble.message[0] = '\0';
	} else if (why.kind != ERR_NOT_FOUND || why.os_errno) {
		finder->trouble = why;
		if (why.kind == ERR_UNAVAILABLE)
			finder->ask_ns = clock_monotonic_ns() + SILENCE_NS;
	}
}

/* The processes of one container have one monitor, and mostly one cgroup. */
static struct entry *look_up(struct container_finder *finder, struct monitor *monitor, int dir)
{
	AUTO(buffer_deinit) struct buffer cgroups = { 0 };

	if (!io_read_file(dir, "cgroup", CGROUPS_MAX_BYTES, &cgroups, NULL))
		return NULL;
	// A user names their own cgroups, so those have no say in the bits that tell monitors
	// apart.
	uint64_t hash = XXH3_64bits_withSeed(cgroups.data, cgroups.len, monitor->start_ticks);
	uint64_t key = hash << PID_BITS | (uint64_t)monitor->pid;
	struct entry *entry = map_get(&finder->entries, key);

	if (!entry && verify(finder, monitor) && (entry = entry_create(monitor, cgroups.data)))
		map_put(&finder->entries, key, entry);
	return entry;
}

enum containment container_find(struct container_finder *finder, int dir, bool may_ask,
				const struct container **out)
{
	AUTO(monitor_deinit) struct monitor monitor = MONITOR_INIT;

	*out = NULL;
	if (clock_monotonic_ns() >= finder->sweep_ns) {
		sweep(finder);
		finder->sweep_ns = clock_monotonic_ns() + KEEP_NS;
	}
	if (!monitor_find(dir, &monitor))
		return CONTAINED_UNKNOWN;
	if (monitor.kind == MONITOR_NONE)
		return CONTAINED_NOT;
	struct entry *entry =
		monitor_contains(&monitor, dir) ? look_up(finder, &monitor, dir) : NULL;

	if (!entry || !entry->container.fields[CONTAINER_NAME])
		return CONTAINED_UNKNOWN;
	entry->was_used = true;
	if (may_ask && !entry->is_complete)
		complete(finder, &monitor, entry);
	*out = &entry->container;
	return CONTAINED;
}
