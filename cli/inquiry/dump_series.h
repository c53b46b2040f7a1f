/* Folders of tracemalloc dumps: `export --every` writes one, and `timeline` lists one. */
#pragma once

#include "cli/inquiry/inquiry.h"

/* Writes heap-00000.profile and onward into the folder of -o, after any that are there. */
MUST_CHECK bool dump_series_write(struct inquiry *inquiry, const struct options *options,
				  struct export_job job, struct error *err);
/* For an opened inquiry whose source is dumps. */
MUST_CHECK bool dump_series_print(struct inquiry *inquiry, const struct options *options,
				  struct error *err);
