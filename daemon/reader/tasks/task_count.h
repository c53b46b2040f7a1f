/* Turns the tasks of the look that is still to be applied into awaits, steps and sightings. */
#pragma once

#include "daemon/reader/model/sampler.h"

void task_count_all(struct sampler *sampler, struct image *image);
