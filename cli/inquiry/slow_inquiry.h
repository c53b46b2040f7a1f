/* Loads single slow requests, which have exact times however coarse their chunks have become. */
#pragma once

#include "cli/inquiry/inquiry.h"

struct slow_choice {
	const char *id; /* unless NULL, only the request with this slow_id */
	size_t limit;	/* so many of the slowest are needed; 0 for all */
};

/*
 * Makes the inquiry's answer, with notes. Its profile has no samples, and at least the needed ones
 * of the requests that ended in the query's time and pass its filter.
 */
MUST_CHECK bool slow_inquiry_load(struct inquiry *inquiry, struct query query,
				  struct slow_choice choice, struct error *err);
