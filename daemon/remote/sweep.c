#include "daemon/remote/sweep.h"

#include "common/base/clock.h"
#include "daemon/remote/pagemap.h"

#include <string.h>
#include <unistd.h>

/* Small enough to stay in the processor's cache between the copy and its use. */
#define AHEAD_MAX_BYTES ((size_t)256 << 10)
#define PEEK_BYTES 1024
#define PEEK_SLOTS 256
#define PAGEMAP_BATCH 4096

struct peek {
	raddr_t address;
	uint64_t generation;
	uint8_t data[PEEK_BYTES];
};

struct sweep {
	struct remote peeker;
	struct remote *mem;
	int pagemap_fd;
	int64_t deadline_ns;
	bool expired;
	uint64_t read_bytes;

	struct address_range held;
	size_t ahead_bytes;
	uint64_t generation; /* of the view; older peeks are stale */
	uint8_t view[SWEEP_VIEW_MAX_BYTES];
	struct peek peeks[PEEK_SLOTS];

	uint64_t page_bytes, first_page, page_count;
	uint64_t pagemap[PAGEMAP_BATCH];
};

static void peek_blocks(struct remote *peeker, struct remote_block *blocks, size_t count)
{
	struct sweep *sweep = (struct sweep *)peeker;

	for (size_t i = 0; i < count; i++)
		if (!sweep_peek(sweep, blocks[i].address, blocks[i].data, blocks[i].bytes))
			sweep->mem->read(sweep->mem, &blocks[i], 1);
}

struct sweep *sweep_create(struct remote *mem, int pagemap_fd, int64_t deadline_ns)
{
	struct sweep *sweep = xcalloc(1, sizeof(*sweep));

	sweep->peeker.read = peek_blocks;
	sweep->mem = mem;
	sweep->pagemap_fd = pagemap_fd;
	sweep->deadline_ns = deadline_ns;
	sweep->generation = 1;
	sweep->page_bytes = (uint64_t)getpagesize();
	return sweep;
}

void sweep_release(struct sweep **sweep)
{
	free(*sweep);
	*sweep = NULL;
}

static bool has_time(struct sweep *sweep)
{
	sweep->expired = clock_monotonic_ns() > sweep->deadline_ns;
	return !sweep->expired;
}

static size_t copy(struct sweep *sweep, raddr_t address, void *out, size_t bytes)
{
	struct remote_block block = { address, out, bytes };

	sweep->mem->read(sweep->mem, &block, 1);
	sweep->read_bytes += block.bytes;
	return block.bytes;
}

static bool is_used(struct sweep *sweep, raddr_t address)
{
	uint64_t page = address / sweep->page_bytes;

	if (sweep->pagemap_fd < 0)
		return true;
	if (page - sweep->first_page >= sweep->page_count) {
		if (!has_time(sweep))
			return true;
		sweep->first_page = page;
		sweep->page_count =
			pagemap_read(sweep->pagemap_fd, address, sweep->pagemap, PAGEMAP_BATCH);
		if (!sweep->page_count)
			return true;
	}
	return sweep->pagemap[page - sweep->first_page] & PAGEMAP_PRESENT_OR_SWAPPED;
}

static raddr_t next_page(raddr_t address)
{
	return (address | (SWEEP_PAGE_BYTES - 1)) + 1;
}

raddr_t sweep_next_used(struct sweep *sweep, struct address_range range)
{
	raddr_t at = range.start;

	while (at < range.end && !is_used(sweep, at))
		at = next_page(at);
	return MIN(at, range.end);
}

static bool holds(const struct sweep *sweep, raddr_t address, size_t bytes)
{
	return range_holds(sweep->held, address) && bytes <= sweep->held.end - address;
}

static void load(struct sweep *sweep, raddr_t address, size_t bytes)
{
	// Reading ahead pays while the caller goes on from where it was, and not while it leaps.
	bool onward = address >= sweep->held.start && address < sweep->held.end + SWEEP_PAGE_BYTES;
	raddr_t end = next_page(address + bytes - 1);

	sweep->ahead_bytes =
		onward ? CLAMP(2 * sweep->ahead_bytes, SWEEP_PAGE_BYTES, AHEAD_MAX_BYTES) : 0;
	while (end < address + sweep->ahead_bytes && is_used(sweep, end))
		end += SWEEP_PAGE_BYTES;
	size_t got = copy(sweep, address, sweep->view, MIN(end - address, sizeof(sweep->view)));

	sweep->held = (struct address_range){ address, address + got };
	sweep->generation++;
}

const uint8_t *sweep_view(struct sweep *sweep, raddr_t address, size_t bytes)
{
	if (!holds(sweep, address, bytes)) {
		if (!has_time(sweep))
			return NULL;
		load(sweep, address, bytes);
		if (!holds(sweep, address, bytes))
			return NULL;
	}
	return sweep->view + (address - sweep->held.start);
}

void sweep_forget(struct sweep *sweep)
{
	sweep->held.end = sweep->held.start;
	sweep->generation++;
}

bool sweep_peek(struct sweep *sweep, raddr_t address, void *out, size_t bytes)
{
	struct peek *peek = &sweep->peeks[address / PEEK_BYTES % PEEK_SLOTS];
	size_t offset = address % PEEK_BYTES;

	if (holds(sweep, address, bytes)) {
		memcpy(out, sweep->view + (address - sweep->held.start), bytes);
		return true;
	}
	if (offset + bytes > PEEK_BYTES)
		return copy(sweep, address, out, bytes) == bytes;
	if (peek->generation != sweep->generation || peek->address != address - offset) {
		peek->generation = 0;
		peek->address = address - offset;
		if (copy(sweep, peek->address, peek->data, PEEK_BYTES) != PEEK_BYTES)
			return false;
		peek->generation = sweep->generation;
	}
	memcpy(out, peek->data + offset, bytes);
	return true;
}

uint64_t sweep_peek_word(struct sweep *sweep, raddr_t address)
{
	uint64_t word;

	return sweep_peek(sweep, address, &word, sizeof(word)) ? word : 0;
}

struct remote *sweep_peeker(struct sweep *sweep)
{
	return &sweep->peeker;
}

void sweep_stop(struct sweep *sweep)
{
	sweep->deadline_ns = 0;
	sweep->expired = true;
}

bool sweep_expired(const struct sweep *sweep)
{
	return sweep->expired;
}

uint64_t sweep_read_bytes(const struct sweep *sweep)
{
	return sweep->read_bytes;
}
