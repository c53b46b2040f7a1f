/* The maps, and the room in which a CPU puts a sample together. */
#pragma once

#include "daemon/collect/kernel/bpf/types.h"
#include "daemon/collect/kernel/shared.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))

#define MAX(a, b) ((a) > (b) ? (a) : (b))

#define PIECE_BYTES 8192
#define CHUNK_BYTES 2048
#define WINDOW_BYTES 2048
#define COPIED_CODE_SLOTS 64

/*
 * All that changes during a sample lives here and not on the stack. The verifier does not follow
 * the values in a map, so it has few paths to try.
 */
struct scratch {
	struct kernel_image image;
	struct kernel_thread thread;
	struct kernel_tick tick;
	uint64_t registers[REGISTER_COUNT];

	uint64_t driver; /* the frame with which the stack goes on after its root, or 0 */
	bool is_joined;
	uint64_t interp, state, context;	  /* where the search is */
	uint64_t frame, last_frame, milestone;	  /* where the chase is */
	uint64_t ahead, checkpoint, resume_frame; /* where the scout of a deep stack is */
	uint64_t block, block_end;		  /* what is left of a copy */
	uint64_t window_start, window_end;	  /* the addresses of what `window` holds */
	uint64_t last_code, serial;
	uint32_t depth, steps, interpreters, scouted, skipped, copied_bytes, used_bytes;
	uint16_t block_kind;
	bool has_subinterpreters, has_scouted, last_was_copied, last_was_generator, has_overrun;

	uint64_t anchor_filter; /* as in struct chase_table */
	struct chase chase;

	uint64_t copied_codes[COPIED_CODE_SLOTS];
	uint8_t window[WINDOW_BYTES + 256], code_bytes[COPY_CODE_MAX_BYTES + 8];
	struct kernel_piece piece;
	uint8_t items[PIECE_BYTES + sizeof(struct kernel_item) + CHUNK_BYTES];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct scratch));
} scratch SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct kernel_board));
} board SEC(".maps");

#define HASH(name, key_type, value_type, most)          \
	struct {                                        \
		__uint(type, BPF_MAP_TYPE_HASH);        \
		__uint(map_flags, BPF_F_NO_PREALLOC);   \
		__uint(max_entries, most);              \
		__uint(key_size, sizeof(key_type));     \
		__uint(value_size, sizeof(value_type)); \
	} name SEC(".maps")

HASH(images, uint64_t, struct kernel_image, KERNEL_MAX_IMAGES);
HASH(chases, uint64_t, struct chase_table, KERNEL_MAX_IMAGES); /* for images with anchors */
HASH(threads, uint64_t, struct kernel_thread, KERNEL_MAX_THREADS);
HASH(followed, uint32_t, struct kernel_followed, KERNEL_MAX_FOLLOWED);

/* This only shows the kernel what kind of map a ring is. Each tracer chooses the size of its own.
 */
struct ring {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 16);
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, KERNEL_SEATS);
	__uint(key_size, sizeof(uint32_t));
	__array(values, struct ring);
} rings SEC(".maps");

static __always_inline void *only_value(void *map)
{
	uint32_t zero = 0;

	return bpf_map_lookup_elem(map, &zero);
}

static __always_inline void *ring_of(uint32_t seat)
{
	return bpf_map_lookup_elem(&rings, &seat);
}

/* A wake-up costs the target an interrupt, so there is one only on request or as a ring fills. */
static __always_inline uint64_t wake_flag(void *ring, bool is_asked_for)
{
	return is_asked_for || bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) >
				       bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) / 4
		       ? BPF_RB_FORCE_WAKEUP
		       : BPF_RB_NO_WAKEUP;
}

static __always_inline bool take_request(volatile uint8_t *is_asked_for)
{
	if (!*is_asked_for)
		return false;
	*is_asked_for = false;
	return true;
}
