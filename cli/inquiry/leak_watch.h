/* Judges leaks for a screen that stays open: over the hour that leads up to what it shows. */
#pragma once

#include "cli/query/answer.h"
#include "cli/source/source.h"

/* All zeroes is a new one. */
struct leak_watch {
	struct leaks leaks;
	struct filter filter; /* its patterns are borrowed */
	int64_t after, generation, until_ns, restart_ns, due_ns;
};

/* Reads what is new, every few seconds. If that fails, the last judgement stands. */
void leak_watch_update(struct leak_watch *watch, struct source *source, const struct query *query);
/* Whether it was last updated for other code or another time than the query's. */
bool leak_watch_is_off(const struct leak_watch *watch, const struct query *query);
void leak_watch_deinit(struct leak_watch *watch);
