/* Which of a process's pages have memory behind them, from /proc/PID/pagemap. */
#pragma once

#include "daemon/remote/maps.h"

/* The bits of a page's entry. */
#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_FILE (UINT64_C(1) << 61) /* or shared memory */
#define PAGEMAP_EXCLUSIVE (UINT64_C(1) << 56)
#define PAGEMAP_FRAME ((UINT64_C(1) << 55) - 1) /* 0 unless opened with CAP_SYS_ADMIN */
#define PAGEMAP_PRESENT_OR_SWAPPED (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)

/* Whether the entry is of a resident page that belongs to no file. */
static inline bool pagemap_is_anonymous(uint64_t entry)
{
	return (entry & (PAGEMAP_PRESENT | PAGEMAP_FILE)) == PAGEMAP_PRESENT;
}

/* Reads the entries of up to `count` pages from the one at `address`. Returns how many it got. */
size_t pagemap_read(int pagemap_fd, raddr_t address, uint64_t *out, size_t count);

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
