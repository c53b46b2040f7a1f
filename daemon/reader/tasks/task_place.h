/* Tells from a sample's frames whether it ran in a task, and in which. */
#pragma once

#include "daemon/reader/model/sampler.h"

/* Gives a sample's place its task, and the windows that the task inherited. */
void task_place(struct sampler *sampler, struct image *image, const struct record_sample *record,
		const struct captured_frame *frames, const struct located_frame *located,
		struct place *place);
