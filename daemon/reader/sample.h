/* Turns a captured sample into a stack of lines, and charges it. */
#pragma once

#include "daemon/reader/image.h"

/* What its watches of tasks share; see task_watch.h. */
struct looks {
	size_t watches;
	int64_t next_ns;	   /* monotonic */
	int64_t time_ns, chunk_ns; /* when this batch and this chunk began, by the wall clock */
	struct remote_cache *cache;
};

/* What all of a reader's samples share. */
struct sampler {
	struct tally tally;
	struct shelf shelf;
	uint64_t batch, sample;
	int64_t now_ns;
	struct naming naming;
	struct looks looks;
	struct control_settings settings;
};

/* Moves on to the next batch: the records that were in the ring before this call. */
void sampler_begin_batch(struct sampler *sampler);

/* The frame's id in the catalogue. A leaf names its instruction too. */
uint32_t sample_frame(struct tally *tally, const struct image *image, struct located_frame located,
		      bool is_leaf);

void sample_add(struct sampler *sampler, struct image *image, const struct record_sample *record);
void sample_add_again(struct sampler *sampler, struct image *image,
		      const struct record_again *record);
