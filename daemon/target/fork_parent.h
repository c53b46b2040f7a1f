/*
 * Tells which pages of a forked process have been unshared from its parent's.
 *
 * The kernel does not say. A *copy* is a page that both have at the same address, in different
 * memory. But both may also have got a page there since the fork, so the stretch around it must
 * prove to be inherited: by a page that is still shared, or by contents that are nearly the same.
 * Nothing of the parent's memory leaves this module.
 */
#pragma once

#include "daemon/ipc/page_list.h"
#include "daemon/remote/remote.h"

#define STRETCH_PAGES ((size_t)64)

struct fork_parent {
	pid_t pid;		/* 0 if the process is no fork of its parent */
	int pagemap_fd, mem_fd; /* -1 unless they can be compared */
};

/* `dir` is the child's folder in /proc. The parent is read only if `only_uid` may attach to it. */
enum fork_state fork_parent_open(struct fork_parent *parent, int dir, uid_t only_uid);
void fork_parent_close(struct fork_parent *parent);

/* Takes the child's pagemap entries for up to STRETCH_PAGES, and returns a bit for each copy. */
uint64_t fork_parent_find_copies(const struct fork_parent *parent, int child_mem_fd, raddr_t start,
				 const uint64_t *entries, size_t count);
