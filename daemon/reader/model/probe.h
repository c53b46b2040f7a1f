/* Looks through a process's program and libraries for a running CPython. */
#pragma once

#include "daemon/reader/model/image.h"

/* What is known of the files looked at so far; most processes map the same few. */
struct probe_memory {
	struct map files;
};

/* With VERDICT_PYTHON, the image knows its interpreter afterwards. */
struct link_verdict probe_image(struct image *image, const struct record_open *record,
				struct shelf *shelf, struct probe_memory *memory);
