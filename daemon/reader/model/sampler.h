/* What all the samples of one reader share, whichever process they come from. */
#pragma once

#include "daemon/reader/model/image.h"

/* The schedule of the looks at asyncio tasks; see daemon/reader/tasks/task_watch.h. */
struct looks {
	size_t watches;
	int64_t next_ns;	   /* monotonic */
	int64_t time_ns, chunk_ns; /* when this batch and this chunk began, by the wall clock */
	struct remote_cache *cache;
};

struct sampler {
	struct tally tally;
	struct shelf shelf;
	uint64_t batch, sample;
	int64_t now_ns;
	struct naming naming;
	struct looks looks;
	struct routes *routes; /* NULL until a sample has had clues */
	struct control_settings settings;
};

/* Moves on to the next batch: the records that were in the ring before this call. */
void sampler_begin_batch(struct sampler *sampler);

/* Returns the frame's id in the catalogue. The frame at a stack's leaf names its instruction too.
 */
uint32_t sampler_add_frame(struct tally *tally, const struct image *image,
			   struct located_frame located, bool is_leaf);
