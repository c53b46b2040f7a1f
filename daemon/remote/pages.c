#include "daemon/remote/pages.h"

#define WORD_BYTES sizeof(uint64_t)
/* A hint that proved too short grows by room for a few more frames. */
#define HINT_SLACK_BYTES 384

static const struct page_extent nothing = { .from = PAGE_BYTES };

void pages_begin(struct pages *pages, struct remote *mem, const page_hints *hints,
		 struct remote_block *extra)
{
	struct remote_block blocks[PAGES_MAX + 1];
	size_t count = MIN(hints->len, PAGES_MAX);

	pages->hinted_bytes = 0;
	for (size_t i = 0; i < count; i++) {
		struct page_span hint = hints->items[i];

		blocks[i] = (struct remote_block){ hint.page + hint.from,
						   pages->data + pages->hinted_bytes,
						   (size_t)(hint.to - hint.from) };
		pages->hinted_bytes += blocks[i].bytes;
	}
	blocks[count] = extra ? *extra : (struct remote_block){ 0 };
	mem->read(mem, blocks, count + (extra != NULL));
	if (extra)
		*extra = blocks[count];
	pages->slots[0].held = (struct page_span){ 0 };
	for (size_t i = 0; i < count; i++) {
		struct page_span hint = hints->items[i];
		size_t got = blocks[i].bytes - blocks[i].bytes % WORD_BYTES;

		pages->slots[i] = (struct page_slot){
			{ hint.page, hint.from, (uint16_t)(hint.from + got) },
			blocks[i].data,
			{ hint.from, hint.to },
			nothing,
		};
	}
	pages->extra = blocks[count];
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
		if (pages->slots[slot].held.page == page)
			return slot;
	}
	size_t slot = pages->count < PAGES_MAX ? pages->count++ : PAGES_MAX - 1;

	pages->slots[slot] = (struct page_slot){ { .page = page }, NULL, nothing, nothing };
	return slot;
}

const char *pages_find_word(struct pages *pages, raddr_t address)
{
	uint16_t from = address % PAGE_BYTES;
	uint64_t into_extra = address - pages->extra.address;

	if (into_extra < pages->extra.bytes && pages->extra.bytes - into_extra >= WORD_BYTES)
		return (const char *)pages->extra.data + into_extra;
	pages->latest = slot_for(pages, address - from);
	struct page_slot *slot = &pages->slots[pages->latest];

	if (from < slot->held.from || from >= slot->held.to) {
		slot->held.from = slot->held.to = 0;
		slot->copy = pages->data + pages->hinted_bytes + pages->latest * PAGE_BYTES;
		if (!remote_read(pages->mem, slot->held.page, slot->copy, PAGE_BYTES))
			return NULL;
		slot->held.to = PAGE_BYTES;
	}
	return pages_use_word(slot, from);
}

static void read_words(struct remote *mem, struct remote_block *blocks, size_t count)
{
	struct pages *pages = ((struct pages_remote *)mem)->pages;

	for (struct remote_block *block = blocks; block < blocks + count; block++) {
		size_t done = 0;

		while (done < block->bytes / WORD_BYTES &&
		       pages_read(pages, block->address + done * WORD_BYTES, WORD_BYTES,
				  (uint64_t *)block->data + done))
			done++;
		block->bytes = done * WORD_BYTES;
	}
}

struct pages_remote pages_remote(struct pages *pages)
{
	return (struct pages_remote){ { read_words }, pages };
}

/* Most pages hold a few fixed fields, and every byte more is a cache line taken from the thread. */
static struct page_span next_hint(const struct page_slot *slot)
{
	struct page_extent old = slot->hinted, used = slot->used;

	if (old.from >= old.to)
		return (struct page_span){ slot->held.page, used.from, used.to };
	if (used.from < old.from)
		old.from = (uint16_t)MAX(used.from - HINT_SLACK_BYTES, 0);
	if (used.to > old.to)
		old.to = (uint16_t)MIN(used.to + HINT_SLACK_BYTES, PAGE_BYTES);
	return (struct page_span){ slot->held.page, old.from, old.to };
}

void pages_remember(const struct pages *pages, page_hints *hints)
{
	hints->len = 0;
	for (const struct page_slot *slot = pages->slots; slot < pages->slots + pages->count;
	     slot++)
		if (slot->used.from < slot->used.to)
			vec_push(hints, next_hint(slot));
}
