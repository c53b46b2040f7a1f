/* The stacks that an agent has described, by the fingerprints that its samples name them with. */
#pragma once

#include "common/base/cursor.h"
#include "daemon/ipc/heap.h"
#include "daemon/reader/heap/ledger.h"
#include "daemon/reader/model/sampler.h"

struct heap_stacks {
	struct map stacks, codes;
	size_t code_units; /* in all of the codes */
};

/* Each takes one whole entry of the log. What cannot be understood is left out. */
void heap_stacks_add_code(struct heap_stacks *stacks, struct sampler *sampler, struct image *image,
			  struct cursor entry, int64_t time_ns);
void heap_stacks_add(struct heap_stacks *stacks, struct sampler *sampler, struct image *image,
		     struct cursor entry, int64_t time_ns);
/* The place has NO_STACK if the fingerprint is unknown. */
struct place heap_stacks_find(const struct heap_stacks *stacks, uint64_t fingerprint);

/* Drops what the agent would have described again by now, were it still in use. */
void heap_stacks_expire(struct heap_stacks *stacks, int64_t time_ns);
void heap_stacks_list(struct heap_stacks *stacks, stack_refs *out);
void heap_stacks_deinit(struct heap_stacks *stacks);
