/* The file that answers LINK_PAGE_LIST: one page_list, and then page_runs in order of address. */
#pragma once

#include <stdint.h>

#define PAGE_LIST_CGROUP_BYTES 512
#define PAGE_RUNS_MAX ((size_t)1 << 23)

/* Whether the pages could be compared with those of the process that this one was forked from. */
enum fork_state {
	FORK_NONE,
	FORK_COMPARED,
	FORK_PARENT_DENIED,
};

struct page_list {
	uint64_t rss_bytes, swap_bytes;
	uint64_t pss_bytes, anonymous_pss_bytes; /* the first is 0 if they are unknown */
	uint64_t cgroup_used_bytes, cgroup_limit_bytes;
	char cgroup[PAGE_LIST_CGROUP_BYTES]; /* empty if unknown */
	int32_t parent_pid;
	uint32_t fork_state;
	uint32_t pss_is_sampled, unfinished;
};

enum page_flag {
	PAGE_SHARED = 1,  /* another process maps it too */
	PAGE_COPY = 2,	  /* it was the parent's page too, until one of them wrote to it */
	PAGE_SWAPPED = 4, /* it has no other flag then */
};

/* Anonymous pages side by side, with the same flags. Those of files are not listed. */
struct page_run {
	uint64_t start;
	uint32_t bytes, flags;
};
