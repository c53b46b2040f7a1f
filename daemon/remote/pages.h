/*
 * Makes a pointer chase cost one system call. A thread's frames mostly lie where they lay at its
 * last sample, so those stretches are fetched together and the chase runs over the copies; a word
 * outside them fetches its whole page. Nothing here allocates, but pages_remember.
 */
#pragma once

#include "common/base/vec.h"
#include "daemon/remote/remote.h"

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
	size_t count, latest;
	struct page_span held[PAGES_MAX], used[PAGES_MAX];
	_Alignas(64) char data[PAGES_MAX][PAGE_BYTES];
};

/* Forgets all copies and fetches the hinted ones, with `extra` (if not NULL) in the same call. */
void pages_begin(struct pages *pages, struct remote *mem, const page_hints *hints,
		 struct remote_block *extra);

/* Reads an aligned, unsigned number of 1, 2, 4 or 8 bytes. */
MUST_CHECK bool pages_read(struct pages *pages, raddr_t address, size_t bytes, uint64_t *out);

/* Turns what was read since pages_begin into hints for the next time. */
void pages_remember(const struct pages *pages, page_hints *hints);
