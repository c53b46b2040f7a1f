#include "daemon/sys/cgroup.h"

#include "common/base/io.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <stdio.h>

#define LIST_MAX_BYTES 65536
#define NUMBER_MAX_BYTES 64
/* Version 1 has no word for "no limit", and gives a number close to 2^63. */
#define LIMIT_MAX_BYTES (UINT64_C(1) << 62)

static const struct hierarchy {
	const char *prefix; /* of the path, in /proc/PID/cgroup */
	const char *mount, *used_file, *limit_file;
} hierarchies[] = {
	{ ":memory:/", "/sys/fs/cgroup/memory", "memory.usage_in_bytes", "memory.limit_in_bytes" },
	{ "0::/", "/sys/fs/cgroup", "memory.current", "memory.max" },
};

/* Returns 0 for a missing file, and for the word "max". */
static uint64_t read_number(const struct hierarchy *hierarchy, const char *cgroup, const char *name)
{
	AUTO(mem_release) char *path = xasprintf("%s/%s/%s", hierarchy->mount, cgroup, name);
	AUTO(buffer_deinit) struct buffer text = { 0 };

	if (!io_read_file(AT_FDCWD, path, NUMBER_MAX_BYTES, &text, NULL) || !text.len)
		return 0;
	return strtoull(text.data, NULL, 10);
}

/* Cuts `cgroup` short as it climbs. */
static bool climb(const struct hierarchy *hierarchy, char *cgroup, struct cgroup_memory *out)
{
	struct cgroup_memory best = { 0 };

	for (bool at_top = false; !at_top;) {
		uint64_t used_bytes = read_number(hierarchy, cgroup, hierarchy->used_file);
		uint64_t limit_bytes = read_number(hierarchy, cgroup, hierarchy->limit_file);
		char *slash = strrchr(cgroup, '/');

		limit_bytes = limit_bytes < LIMIT_MAX_BYTES ? limit_bytes : 0;
		if ((used_bytes && !best.used_bytes) ||
		    (limit_bytes && (!best.limit_bytes || limit_bytes < best.limit_bytes))) {
			best = (struct cgroup_memory){ "", used_bytes, limit_bytes };
			snprintf(best.path, sizeof(best.path), "/%s", cgroup);
		}
		at_top = !*cgroup;
		*(slash ?: cgroup) = '\0';
	}
	if (best.path[0])
		*out = best;
	return best.path[0];
}

bool cgroup_read_memory(int dir, struct cgroup_memory *out)
{
	AUTO(buffer_deinit) struct buffer list = { 0 };

	if (!io_read_file(dir, "cgroup", LIST_MAX_BYTES, &list, NULL))
		return false;
	for (char *rest = list.data, *line; (line = strsep(&rest, "\n"));) {
		for (size_t i = 0; i < ARRAY_LEN(hierarchies); i++) {
			const struct hierarchy *hierarchy = &hierarchies[i];
			char *at = strstr(line, hierarchy->prefix);

			if (!at)
				continue;
			char *cgroup = at + strlen(hierarchy->prefix);

			// A path that leads upwards lies outside this cgroup namespace.
			if (cgroup - 1 == strchr(line, '/') && !text_starts_with(cgroup, "..") &&
			    climb(hierarchy, cgroup, out))
				return true;
		}
	}
	return false;
}
