/*
 * Makes a pointer chase cost one system call. A thread's frames mostly lie where they lay at its
 * last samples, so those stretches are fetched together and the chase runs over the copies; a word
 * outside them fetches its whole page. Nothing here allocates, but pages_remember.
 */
#pragma once

#include "common/base/vec.h"
#include "daemon/remote/remote.h"

#include <string.h>

#define PAGE_BYTES 4096
#define PAGES_MAX 160

/* Bytes `from` up to `to` of a page. */
struct page_span {
	raddr_t page;
	uint16_t from, to;
};

typedef VEC(struct page_span) page_hints;

struct pages {
	struct remote *mem;
	size_t count, latest, hinted_bytes;
	struct remote_block extra;
	struct page_slot {
		struct page_span held; /* whole words */
		char *copy;	       /* of the first byte held */
		struct page_extent {
			uint16_t from, to;
		} hinted, used;
	} slots[PAGES_MAX];
	/* The hinted stretches, end to end so that they touch few pages here; then whole pages. */
	_Alignas(64) char data[2 * PAGES_MAX * PAGE_BYTES];
};

/*
 * Forgets all copies and fetches the hinted ones, with `extra` (if not NULL) in the same call. The
 * chase reads from that too, so its data must stay until the next pages_begin.
 */
void pages_begin(struct pages *pages, struct remote *mem, const page_hints *hints,
		 struct remote_block *extra);

/* The copy of an aligned word; NULL if it cannot be read. Callers want pages_read. */
const char *pages_find_word(struct pages *pages, raddr_t address);

static inline const char *pages_use_word(struct page_slot *slot, uint16_t from)
{
	slot->used.from = MIN(slot->used.from, from);
	slot->used.to = MAX(slot->used.to, (uint16_t)(from + sizeof(uint64_t)));
	return slot->copy + (from - slot->held.from);
}

/* Reads an aligned, unsigned number of 1, 2, 4 or 8 bytes. Inline, since a thread waits for it. */
MUST_CHECK static inline bool pages_read(struct pages *pages, raddr_t address, size_t bytes,
					 uint64_t *out)
{
	size_t skipped = address % sizeof(*out);
	struct page_slot *slot = &pages->slots[pages->latest];
	uint64_t from = address - skipped - slot->held.page;

	if (bytes - 1 >= sizeof(*out) - skipped || (skipped & (bytes - 1)))
		return false;
	const char *word = from >= slot->held.from && from < slot->held.to
				   ? pages_use_word(slot, (uint16_t)from)
				   : pages_find_word(pages, address - skipped);

	if (!word)
		return false;
	memcpy(out, word, sizeof(*out));
	*out = *out >> 8 * skipped & UINT64_MAX >> 8 * (sizeof(*out) - bytes);
	return true;
}

/* The same memory for code that takes any. Its reads must be of whole, aligned words. */
struct pages_remote {
	struct remote remote;
	struct pages *pages;
};

struct pages_remote pages_remote(struct pages *pages);

/* Turns what was read since pages_begin into hints for the next time. */
void pages_remember(const struct pages *pages, page_hints *hints);
