#include "daemon/remote/pagemap.h"

#include <unistd.h>

#define PAGES_PER_READ 2048

size_t pagemap_read(int pagemap_fd, raddr_t address, uint64_t *out, size_t count)
{
	ssize_t got = pread(pagemap_fd, out, count * sizeof(*out),
			    (off_t)(address / (uint64_t)getpagesize() * sizeof(*out)));

	return (size_t)MAX(got, 0) / sizeof(*out);
}

bool pagemap_count_more(int pagemap_fd, struct address_range range, uint64_t most_steps,
			struct page_count *count)
{
	uint64_t page_bytes = (uint64_t)getpagesize(), entries[PAGES_PER_READ];
	uint64_t pages = (range.end - range.start) / page_bytes;
	uint64_t stride = pages / (PAGES_PER_READ * most_steps + 1) + 1;
	size_t got = pagemap_read(pagemap_fd, range.start + count->seen * page_bytes, entries,
				  MIN(pages - count->seen, PAGES_PER_READ));

	for (size_t i = 0; i < got; i++)
		count->resident += entries[i] & PAGEMAP_PRESENT_OR_SWAPPED ? stride : 0;
	count->seen += stride * PAGES_PER_READ;
	return count->seen >= pages;
}

struct address_range pagemap_range(raddr_t address, uint64_t bytes)
{
	uint64_t mask = (uint64_t)getpagesize() - 1;

	return (struct address_range){ address, (address + bytes + mask) & ~mask };
}
