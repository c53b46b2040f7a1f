/* Gives each thread the name that Python knows it by, or failing that the kernel's. */
#pragma once

#include "daemon/reader/model/image.h"

void names_set_kernel(struct image_thread *thread, const char name[CAPTURE_NAME_BYTES]);
/*
 * For a thread that has just been sampled. It looks at the target about once a second. `now_ns` is
 * monotonic, and the same throughout a batch.
 */
void names_update(struct image *image, struct image_thread *thread, uint64_t pthread,
		  int64_t now_ns);
/* For one that sleeps on: nothing, once it has a name or has been looked for a few times. */
void names_retry(struct image *image, struct image_thread *thread, int64_t now_ns);
