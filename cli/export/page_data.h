/*
 * All that the page knows of one stretch of a recording, as JSON: the same in a file and from a
 * server. web/types.d.ts describes its members. Times are microseconds since 1970.
 */
#pragma once

#include "cli/export/export.h"

/* The caller owns *out. */
MUST_CHECK bool page_data_create(const struct export_job *job, json_t **out, struct error *err);
/* What the page shows of a recording in its heading, and in a server's list. */
json_t *page_data_recording(const struct recording *recording);
