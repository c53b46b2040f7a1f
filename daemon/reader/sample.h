/* Turns a captured sample into a stack of lines, and charges it. */
#pragma once

#include "daemon/reader/image.h"

/* What all of a reader's samples share. */
struct sampler {
	struct tally tally;
	struct shelf shelf;
	uint64_t batch, sample;
	int64_t now_ns;
	struct naming naming;
	struct control_settings settings;
};

/* Moves on to the next batch: the records that were in the ring before this call. */
void sampler_begin_batch(struct sampler *sampler);

void sample_add(struct sampler *sampler, struct image *image, const struct record_sample *record);
void sample_add_again(struct sampler *sampler, struct image *image,
		      const struct record_again *record);
