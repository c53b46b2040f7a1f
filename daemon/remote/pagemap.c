#include "daemon/remote/pagemap.h"

#include <unistd.h>

#define PAGES_PER_READ 2048
#define PAGE_PRESENT_OR_SWAPPED (UINT64_C(3) << 62)

bool pagemap_count_more(int pagemap_fd, struct address_range range, uint64_t most_steps,
			struct page_count *count)
{
	uint64_t page_bytes = (uint64_t)getpagesize(), entries[PAGES_PER_READ];
	uint64_t pages = (range.end - range.start) / page_bytes;
	uint64_t stride = pages / (PAGES_PER_READ * most_steps + 1) + 1;
	uint64_t first = range.start / page_bytes + count->seen;
	ssize_t got = pread(pagemap_fd, entries,
			    MIN(pages - count->seen, PAGES_PER_READ) * sizeof(*entries),
			    (off_t)(first * sizeof(*entries)));

	for (ssize_t i = 0; i < got / (ssize_t)sizeof(*entries); i++)
		count->resident += entries[i] & PAGE_PRESENT_OR_SWAPPED ? stride : 0;
	count->seen += stride * PAGES_PER_READ;
	return count->seen >= pages;
}

struct address_range pagemap_range(raddr_t address, uint64_t bytes)
{
	uint64_t mask = (uint64_t)getpagesize() - 1;

	return (struct address_range){ address, (address + bytes + mask) & ~mask };
}
