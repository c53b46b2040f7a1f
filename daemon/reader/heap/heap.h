/* Follows the heap agent's log: gives each sample its stack, and each free the block that it ends.
 */
#pragma once

#include "daemon/ipc/heap.h"
#include "daemon/reader/heap/ledger.h"
#include "daemon/reader/model/sampler.h"

void heap_apply(struct sampler *sampler, struct image *image, const struct record_heap *record);
/* The rest do nothing for an image whose heap is not sampled. */
void heap_end_chunk(struct tally *tally, struct image *image, int64_t now_ns);
void heap_fill_point(struct image *image, struct memory_point *point);
/* Writes the live samples for a snapshot, and returns true. */
bool heap_list_blocks(const struct tally *tally, const struct image *image, int fd);
/* Around a renewal of the catalogue. */
void heap_list_stacks(struct image *image, stack_refs *out);
void heap_reindex(struct image *image);
void heap_destroy(struct heap *heap);
