/* Finds the records of the processes that ended badly among a source's chunks. */
#pragma once

#include "cli/source/source.h"

struct exit_search {
	struct time_range range;
	struct profile *into; /* gets the deaths within the range, and no samples */
	uint64_t left_out;    /* deaths that have no record of their own */
	uint64_t unknown;     /* processes of which it is not known whether they ended badly */
	uint64_t bad_events;  /* all that ended badly, whether or not they were given a record */
	bool is_thinned;      /* some chunk that was read has left records out */
};

/* Reads sums where they have every record, and otherwise the finest chunks that are kept. */
MUST_CHECK bool exit_search_run(struct exit_search *search, struct source *source,
				struct error *err);

/*
 * For `status` and `history`: how many of the recording's processes ended badly, how the last one
 * did, and where to read more. NULL if none did. The caller frees it.
 */
char *exit_search_summary(const struct source *source);
/* The same for a recording that the daemon has described. */
char *exit_search_summary_of(const char *socket_flag, const struct recording *recording);
