/* Which of a process's pages have memory behind them, from /proc/PID/pagemap. */
#pragma once

#include "daemon/remote/maps.h"

/* A count that can be made in several steps. All zeroes is one that has not begun. */
struct page_count {
	uint64_t seen, resident; /* pages in swap count as resident */
};

/*
 * Counts one more stretch of a range of whole pages, and returns true once all of it is done. In
 * a range that would take more than `most_steps`, evenly spaced stretches stand for the rest.
 */
bool pagemap_count_more(int pagemap_fd, struct address_range range, uint64_t most_steps,
			struct page_count *count);
/* The whole pages that hold these bytes, which start at a page. */
struct address_range pagemap_range(raddr_t address, uint64_t bytes);
