#include "daemon/remote/pages.h"

#include <string.h>

/* Room for the stack to have grown or shrunk by a few frames. */
#define HINT_SLACK_BYTES 384

static const struct page_span nothing_used = { .from = PAGE_BYTES };

void pages_begin(struct pages *pages, struct remote *mem, const page_hints *hints,
		 struct remote_block *extra)
{
	struct remote_block blocks[PAGES_MAX + 1];
	size_t count = MIN(hints->len, PAGES_MAX);

	for (size_t i = 0; i < count; i++) {
		struct page_span hint = hints->items[i];

		blocks[i] =
			(struct remote_block){ hint.page + hint.from, pages->data[i] + hint.from,
					       (size_t)(hint.to - hint.from) };
	}
	if (extra)
		blocks[count] = *extra;
	mem->read(mem, blocks, count + (extra != NULL));
	if (extra)
		*extra = blocks[count];
	for (size_t i = 0; i < count; i++) {
		pages->held[i] = hints->items[i];
		pages->held[i].to = (uint16_t)(pages->held[i].from + blocks[i].bytes);
		pages->used[i] = nothing_used;
	}
	pages->mem = mem;
	pages->count = count;
	pages->latest = 0;
}

static size_t slot_for(struct pages *pages, raddr_t page)
{
	// Hints are in the order of use, so the answer is usually the latest slot or the next.
	for (size_t step = 0, slot = pages->latest; step < pages->count; step++, slot++) {
		if (slot == pages->count)
			slot = 0;
		if (pages->held[slot].page == page)
			return slot;
	}
	size_t slot = pages->count < PAGES_MAX ? pages->count++ : PAGES_MAX - 1;

	pages->held[slot] = (struct page_span){ .page = page };
	pages->used[slot] = nothing_used;
	return slot;
}

bool pages_read(struct pages *pages, raddr_t address, size_t bytes, uint64_t *out)
{
	uint16_t from = address % PAGE_BYTES, to = (uint16_t)(from + bytes);

	if (!bytes || bytes > sizeof(*out) || (from & (bytes - 1)) || to > PAGE_BYTES)
		return false;
	size_t slot = pages->latest = slot_for(pages, address - from);
	struct page_span *held = &pages->held[slot], *used = &pages->used[slot];

	if (from < held->from || to > held->to) {
		held->from = held->to = 0;
		if (!remote_read(pages->mem, held->page, pages->data[slot], PAGE_BYTES))
			return false;
		held->to = PAGE_BYTES;
	}
	used->from = MIN(used->from, from);
	used->to = MAX(used->to, to);
	if (bytes == sizeof(*out)) {
		memcpy(out, pages->data[slot] + from, sizeof(*out));
		return true;
	}
	*out = 0;
	memcpy(out, pages->data[slot] + from, bytes);
	return true;
}

void pages_remember(const struct pages *pages, page_hints *hints)
{
	hints->len = 0;
	for (size_t i = 0; i < pages->count; i++) {
		struct page_span used = pages->used[i];

		if (used.from >= used.to)
			continue;
		used.page = pages->held[i].page;
		used.from = (uint16_t)MAX(used.from - HINT_SLACK_BYTES, 0);
		used.to = (uint16_t)MIN(used.to + HINT_SLACK_BYTES, PAGE_BYTES);
		vec_push(hints, used);
	}
}
