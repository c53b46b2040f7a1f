#include "daemon/target/fork_parent.h"

#include "common/base/io.h"
#include "daemon/ipc/control.h"
#include "daemon/remote/pagemap.h"
#include "daemon/sys/procfs.h"

#include <fcntl.h>

#define COMPARED_WORDS 512
/* Reference counts and flags move by less than this, and do not make a page another one. */
#define SMALL_CHANGE 256
/* Of the words that are in use, one in so many may have changed, or else this few. */
#define WORDS_PER_CHANGE 8
#define FEW_CHANGES 8

static bool is_theirs(int dir, uid_t only_uid)
{
	struct proc_status status;

	return only_uid == ANY_UID ||
	       (procfs_status(dir, &status, NULL) && procfs_owner(dir, &status) == only_uid);
}

enum fork_state fork_parent_open(struct fork_parent *parent, int dir, uid_t only_uid)
{
	AUTO(fd_release) int parent_dir = -1;
	struct proc_stat child, theirs;

	*parent = (struct fork_parent){ .pagemap_fd = -1, .mem_fd = -1 };
	if (!procfs_stat(dir, &child, NULL) || !child.is_fresh_fork ||
	    !procfs_open(child.parent_pid, &parent_dir, NULL))
		return FORK_NONE;
	AUTO(fd_release) int living_dir = procfs_open_living(parent_dir);

	// A parent that has exec'd, or one that took in an orphan, has its stack elsewhere. The
	// kernel gives 0 for a process that may not be read.
	if (!procfs_stat(living_dir, &theirs, NULL) ||
	    (theirs.stack_top && theirs.stack_top != child.stack_top))
		return FORK_NONE;
	parent->pid = child.parent_pid;
	if (theirs.stack_top && is_theirs(living_dir, only_uid)) {
		parent->pagemap_fd = openat(living_dir, "pagemap", O_RDONLY | O_CLOEXEC);
		parent->mem_fd = openat(living_dir, "mem", O_RDONLY | O_CLOEXEC);
	}
	// It may have exec'd something privileged between the check of its owner and the opening.
	if (parent->pagemap_fd >= 0 && parent->mem_fd >= 0 && is_theirs(living_dir, only_uid))
		return FORK_COMPARED;
	fork_parent_close(parent);
	return FORK_PARENT_DENIED;
}

void fork_parent_close(struct fork_parent *parent)
{
	fd_release(&parent->pagemap_fd);
	fd_release(&parent->mem_fd);
}

static bool are_apart(uint64_t ours, uint64_t theirs)
{
	if (ours & PAGEMAP_FRAME && theirs & PAGEMAP_FRAME)
		return (ours ^ theirs) & PAGEMAP_FRAME;
	return (ours | theirs) & PAGEMAP_EXCLUSIVE;
}

struct likeness {
	size_t used_words, changed_words;
};

static bool compare_page(const struct fork_parent *parent, int child_mem_fd, raddr_t address,
			 struct likeness *likeness)
{
	uint64_t ours[COMPARED_WORDS], theirs[COMPARED_WORDS];

	if (pread(child_mem_fd, ours, sizeof(ours), (off_t)address) != sizeof(ours) ||
	    pread(parent->mem_fd, theirs, sizeof(theirs), (off_t)address) != sizeof(theirs))
		return false;
	for (size_t i = 0; i < COMPARED_WORDS; i++) {
		likeness->used_words += ours[i] || theirs[i];
		likeness->changed_words += ours[i] - theirs[i] + SMALL_CHANGE >= 2 * SMALL_CHANGE;
	}
	return true;
}

/* The first and the last of the pages stand for all. */
static bool are_alike(const struct fork_parent *parent, int child_mem_fd, raddr_t start,
		      uint64_t pages)
{
	uint64_t page_bytes = (uint64_t)getpagesize();
	raddr_t first = start + (uint64_t)__builtin_ctzll(pages) * page_bytes;
	raddr_t last = start + (uint64_t)(63 - __builtin_clzll(pages)) * page_bytes;
	struct likeness likeness = { 0 };

	return compare_page(parent, child_mem_fd, first, &likeness) &&
	       compare_page(parent, child_mem_fd, last, &likeness) &&
	       likeness.changed_words <= MAX(likeness.used_words / WORDS_PER_CHANGE, FEW_CHANGES);
}

uint64_t fork_parent_find_copies(const struct fork_parent *parent, int child_mem_fd, raddr_t start,
				 const uint64_t *entries, size_t count)
{
	uint64_t theirs[STRETCH_PAGES], apart = 0;
	bool has_any = false, has_shared = false;

	for (size_t i = 0; i < count; i++)
		has_any |= pagemap_is_anonymous(entries[i]);
	if (parent->pagemap_fd < 0 || !has_any ||
	    pagemap_read(parent->pagemap_fd, start, theirs, count) != count)
		return 0;
	for (size_t i = 0; i < count; i++) {
		if (!pagemap_is_anonymous(entries[i]) || !pagemap_is_anonymous(theirs[i]))
			continue;
		if (are_apart(entries[i], theirs[i]))
			apart |= UINT64_C(1) << i;
		else
			has_shared = true;
	}
	return apart && (has_shared || are_alike(parent, child_mem_fd, start, apart)) ? apart : 0;
}
