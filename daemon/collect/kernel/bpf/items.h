/* Puts a sample's items together, and copies the target's memory into them. */
#pragma once

#include "daemon/collect/kernel/bpf/maps.h"

#define MOST_CHUNKS (CAPTURE_NATIVE_STACK_BYTES / CHUNK_BYTES + 1)

/* bpf_loop can pass on only a pointer to the stack. */
struct loop {
	struct scratch *s;
};

/* Hides a value from the compiler, which would else drop or move a check that the verifier needs.
 */
#define OPAQUE(value)                                \
	({                                           \
		uint64_t hidden = (value);           \
		__asm__ volatile("" : "+r"(hidden)); \
		hidden;                              \
	})

/* The verifier must be able to see that a step of a loop returns 0 or 1. */
static __always_inline long ends_loop_if(bool condition)
{
	return (long)(OPAQUE(condition) & 1);
}

/* Samples leave an eighth of the ring to births and exits. */
static __always_inline void send_piece(struct scratch *s, bool wakes)
{
	void *ring = ring_of(cookie_seat(s->tick.cookie));
	uint64_t bytes = OPAQUE(s->used_bytes);

	if (!ring || bytes > sizeof(s->items) ||
	    bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) + bytes >
		    bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) / 8 * 7 ||
	    bpf_ringbuf_output(ring, &s->piece, sizeof(s->piece) + bytes, wake_flag(ring, wakes)))
		s->has_overrun = true;
	s->piece.is_first = false;
	s->used_bytes = 0;
}

/* Room for an item with up to CHUNK_BYTES after it. It counts only after item_add. */
static __always_inline struct kernel_item *item_room(struct scratch *s)
{
	if (s->used_bytes >= PIECE_BYTES)
		send_piece(s, false);
	return (struct kernel_item *)(s->items + (OPAQUE(s->used_bytes) & (PIECE_BYTES - 8)));
}

static __always_inline void item_add(struct scratch *s, struct kernel_item *room,
				     struct kernel_item item)
{
	*room = item;
	s->used_bytes += (uint32_t)sizeof(item) + ((item.bytes + 7U) & ~7U);
}

static long copy_chunk(uint32_t index, struct loop *loop)
{
	struct scratch *s = loop->s;
	struct kernel_item *room = item_room(s);
	// No chunk crosses the end of a page, so that all which can be read is read.
	uint64_t bytes = OPAQUE(MIN(s->block_end - s->block, CHUNK_BYTES - s->block % CHUNK_BYTES));

	(void)index;
	if (bytes > CHUNK_BYTES || bpf_probe_read_user(room + 1, (uint32_t)bytes, (void *)s->block))
		return true;
	item_add(s, room,
		 (struct kernel_item){ s->block_kind, (uint16_t)bytes, .address = s->block });
	s->block += bytes;
	return ends_loop_if(s->block == s->block_end || s->has_overrun);
}

/* The functions that are not static are verified once each, and not at every call. */
int copy_block(uint64_t address, uint64_t bytes, enum kernel_item_kind kind);

__noinline int copy_block(uint64_t address, uint64_t bytes, enum kernel_item_kind kind)
{
	struct loop loop = { only_value(&scratch) };

	if (!loop.s || !bytes)
		return false;
	loop.s->block = address;
	loop.s->block_end = address + bytes;
	loop.s->block_kind = (uint16_t)kind;
	bpf_loop(MOST_CHUNKS, copy_chunk, &loop, 0);
	return loop.s->block == loop.s->block_end;
}

/* For what the frames can do without: 0 if it cannot be read. */
static __always_inline uint64_t peek(uint64_t address, uint32_t bytes)
{
	uint64_t value = 0;

	bpf_probe_read_user(&value, bytes, (void *)address);
	return value;
}

static __always_inline uint64_t pointer_at(struct scratch *s, uint64_t base, uint32_t offset)
{
	uint64_t value = 0;

	if (bpf_probe_read_user(&value, sizeof(value), (void *)(base + offset)))
		s->tick.is_torn = true;
	return value;
}
