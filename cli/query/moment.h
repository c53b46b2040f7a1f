/* A time as people type and read it. profctl(1) lists the spellings. */
#pragma once

#include "common/base/error.h"
#include "common/base/units.h"

#include <stdint.h>

/* What a time names: "03:12" is a minute long, and "yesterday" a day. */
struct moment {
	int64_t start_ns, end_ns;
	bool has_clock; /* a time of day was typed */
};

struct moment_context {
	int64_t now_ns;
	/* A time of day without a date is the last one up to this, or else the first one past it.
	 */
	int64_t anchor_ns;
	bool after_anchor;
};

/* Fails with ERR_USAGE and the reason for a time that is unclear, ambiguous or never was. */
MUST_CHECK bool moment_parse(const char *text, struct moment_context context, struct moment *out,
			     struct error *err);

/* Local time: "03:12:44" today, and "2024-05-01 03:12:44" on another day. */
struct short_text moment_text(int64_t time_ns);
