/* Adds to a sample the clues that name its request. See daemon/ipc/chase.h. */
#pragma once

#include "daemon/collect/kernel/bpf/items.h"

struct chaser {
	struct chase *chase;
	struct chase_table *table;
};

static __always_inline void chaser_read(const struct chaser *c, void *to, uint64_t address,
					uint32_t bytes)
{
	(void)c;
	bpf_probe_read_user(to, bytes, (void *)address);
}

#include "daemon/ipc/chase_steps.h"

_Static_assert(CLUES_MAX_BYTES <= CHUNK_BYTES, "the clues are one item");

static __always_inline struct chase_table *table_of(const struct scratch *s)
{
	uint64_t image = s->tick.cookie - cookie_tid(s->tick.cookie);

	return bpf_map_lookup_elem(&chases, &image);
}

static __always_inline void begin_clues(struct scratch *s)
{
	const struct chase_table *table = table_of(s);

	s->anchor_filter = table ? table->filter : 0;
	chase_begin(&s->chase, 0);
}

int note_anchor(uint64_t frame, uint64_t code);
int take_clues(void);

__noinline int note_anchor(uint64_t frame, uint64_t code)
{
	struct scratch *s = only_value(&scratch);

	if (!s)
		return 0;
	struct chaser c = { &s->chase, table_of(s) };

	if (c.table)
		chase_note_frame(&c, frame, code);
	return 0;
}

static long take_clue_step(uint32_t index, struct chaser *c)
{
	(void)index;
	return ends_loop_if(!chase_step(c));
}

__noinline int take_clues(void)
{
	struct scratch *s = only_value(&scratch);

	if (!s)
		return 0;
	struct chaser c = { &s->chase, table_of(s) };

	if (!c.table)
		return 0;
	bpf_loop(CHASE_MAX_STEPS, take_clue_step, &c, 0);

	struct kernel_item *room = item_room(s);
	uint64_t bytes = CHASE_INDEX(s->chase.clues.bytes, CLUES_MAX_BYTES);

	if (!bpf_probe_read_kernel(room + 1, (uint32_t)bytes, s->chase.clues.words))
		item_add(s, room, (struct kernel_item){ ITEM_CLUES, .bytes = (uint16_t)bytes });
	return 0;
}
