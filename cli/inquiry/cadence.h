/*
 * Goes through a recording in equal periods, for --every. A live one is followed from now, or from
 * the time that the query names, until it ends or a signal asks. The past is gone through at once.
 */
#pragma once

#include "cli/args/options.h"

struct cadence {
	int64_t every_ns;
	void (*on_chunk)(void *context, const struct profile *chunk);
	/* After the chunks of each period that has any, and of a last one that was cut short. */
	bool (*on_period)(void *context, struct error *err);
	void *context;
};

/* Reads --every, and leaves 0 if it was not given. */
MUST_CHECK bool cadence_parse(const struct options *options, int64_t *out_ns, struct error *err);
MUST_CHECK bool cadence_run(const struct cadence *cadence, struct source *source,
			    const struct query *query, struct error *err);
