#include "daemon/target/page_list.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/remote/pagemap.h"
#include "daemon/remote/pss.h"
#include "daemon/sys/cgroup.h"
#include "daemon/target/fork_parent.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#define SCAN_MAX_NS (15 * NS_PER_S)
#define PSS_FALLBACK_MAX_BYTES ((uint64_t)1 << 30)
#define BATCH_PAGES (64 * STRETCH_PAGES)
#define RUN_MAX_BYTES (UINT32_C(1) << 30)
/* A file that cannot be written has anonymous pages only where the loader has relocated it. */
#define RELOCATED_MAX_BYTES ((uint64_t)64 << 20)

struct scan {
	int pagemap_fd, mem_fd;
	uint64_t page_bytes;
	int64_t deadline_ns;
	struct fork_parent parent;
	VEC(struct page_run) runs;
	bool unfinished;
};

static void add_page(struct scan *scan, raddr_t address, uint32_t flags)
{
	struct page_run *last = scan->runs.len ? &scan->runs.items[scan->runs.len - 1] : NULL;

	if (last && last->start + last->bytes == address && last->flags == flags &&
	    last->bytes < RUN_MAX_BYTES)
		last->bytes += (uint32_t)scan->page_bytes;
	else if (scan->runs.len < PAGE_RUNS_MAX)
		vec_push(&scan->runs,
			 (struct page_run){ address, (uint32_t)scan->page_bytes, flags });
	else
		scan->unfinished = true;
}

static void add_stretch(struct scan *scan, raddr_t start, const uint64_t *entries, size_t count)
{
	uint64_t copies =
		fork_parent_find_copies(&scan->parent, scan->mem_fd, start, entries, count);

	for (size_t i = 0; i < count; i++) {
		raddr_t address = start + i * scan->page_bytes;

		if (pagemap_is_anonymous(entries[i]))
			add_page(scan, address,
				 (entries[i] & PAGEMAP_EXCLUSIVE ? 0 : PAGE_SHARED) |
					 (copies >> i & 1 ? PAGE_COPY : 0));
		else if (entries[i] & PAGEMAP_SWAPPED)
			add_page(scan, address, PAGE_SWAPPED);
	}
}

static void add_mapping(void *context, const struct maps_entry *map)
{
	struct scan *scan = context;
	uint64_t entries[BATCH_PAGES];

	if (!map->readable || (map->inode && !map->writable &&
			       map->range.end - map->range.start > RELOCATED_MAX_BYTES))
		return;
	for (raddr_t at = map->range.start; at < map->range.end && !scan->unfinished;
	     at += BATCH_PAGES * scan->page_bytes) {
		size_t count =
			pagemap_read(scan->pagemap_fd, at, entries,
				     MIN((map->range.end - at) / scan->page_bytes, BATCH_PAGES));

		for (size_t i = 0; i < count; i += STRETCH_PAGES)
			add_stretch(scan, at + i * scan->page_bytes, entries + i,
				    MIN(count - i, STRETCH_PAGES));
		scan->unfinished |= clock_monotonic_ns() > scan->deadline_ns;
	}
}

static bool describe(int dir, const struct proc_status *status, struct page_list *out)
{
	struct cgroup_memory cgroup;
	struct pss pss;

	if (!pss_read(dir, status, PSS_FALLBACK_MAX_BYTES, &pss))
		return false;
	*out = (struct page_list){ pss.rss_bytes, pss.swap_bytes, pss.bytes, pss.anonymous_bytes,
				   .pss_is_sampled = pss.sampled };
	if (cgroup_read_memory(dir, status->tgid, &cgroup)) {
		out->cgroup_used_bytes = cgroup.used_bytes;
		out->cgroup_limit_bytes = cgroup.limit_bytes;
		snprintf(out->cgroup, sizeof(out->cgroup), "%s", cgroup.path);
	}
	return true;
}

int page_list_write(const struct target *target, uid_t only_uid)
{
	struct proc_status status;
	struct page_list list;
	AUTO(fd_release) int dir = target_open_live_dir(target, &status);

	if (dir < 0 || !describe(dir, &status, &list))
		return -1;
	AUTO(fd_release) int file = memfd_create("pages", MFD_CLOEXEC);
	AUTO(fd_release) int maps = openat(dir, "maps", O_RDONLY | O_CLOEXEC);
	AUTO(fd_release) int pagemap = openat(dir, "pagemap", O_RDONLY | O_CLOEXEC);
	struct scan scan = { pagemap, target->mem_fd, (uint64_t)getpagesize(),
			     .deadline_ns = clock_monotonic_ns() + SCAN_MAX_NS };

	list.fork_state = fork_parent_open(&scan.parent, dir, only_uid);
	list.parent_pid = scan.parent.pid;
	// After an exec, what has been read is another program's.
	bool ok = pagemap >= 0 && maps_each(maps, add_mapping, &scan, NULL) &&
		  target_is_unchanged(target, only_uid);

	list.unfinished = scan.unfinished;
	ok = ok && io_write_all(file, &list, sizeof(list), NULL) &&
	     io_write_all(file, scan.runs.items, scan.runs.len * sizeof(*scan.runs.items), NULL) &&
	     lseek(file, 0, SEEK_SET) == 0;
	fork_parent_close(&scan.parent);
	vec_deinit(&scan.runs);
	return ok ? fd_take(&file) : -1;
}
