/* Turns a captured sample into a stack of lines, and charges it. */
#pragma once

#include "daemon/reader/model/sampler.h"

/* Neither drops any time: what finds no line is charged to the thread's FRAME_UNKNOWN. */
void sample_add(struct sampler *sampler, struct image *image, const struct record_sample *record);
void sample_add_again(struct sampler *sampler, struct image *image,
		      const struct record_again *record);
/* Charges what needs all of the chunk's samples. Call it before the image or the chunk ends. */
void sample_end_chunk(struct tally *tally, struct image *image);
