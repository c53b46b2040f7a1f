/*
 * Narrows a profile to some threads and some code, so that every view and export filters alike.
 *
 * Frames that are not selected leave the stacks. Their own time goes to the nearest selected caller
 * under `mine`. Otherwise it goes to FRAME_HIDDEN on top of that caller, where it still counts
 * towards the caller's total, and a stack with no selected frame is dropped. Native frames are
 * never the user's unless `include` says so. Steps, requests and peaks get the same stacks as rows.
 *
 * Under `mine`, a caller that only passed a request on is not charged with it; see scaffolding.h.
 * Library time with no line to charge goes to a frame named after its endpoint, as "[GET /orders]".
 */
#pragma once

#include "cli/query/request_waits.h"
#include "cli/query/table.h"

/* Under `mine`, stands for library time that has neither a line of the user's nor an endpoint. */
#define FRAME_LIBRARY "[library code]"

typedef VEC(const char *) pattern_vec;

struct filter {
	pattern_vec include, exclude; /* globs for a function, or for a path or its end */
	pattern_vec threads;	      /* ids, or globs for names */
	pattern_vec endpoints;	      /* as endpoint_matches takes them */
	const char *owner;	      /* only rows with this table_owner(); NULL for any */
	const char *label;
	enum grouping owner_by;
	int32_t pid, tid; /* only this process or thread; 0 for any */
	bool mine;	  /* with `include`, that says which code is the user's */
	/* Under `mine`, a stack of library frames alone stays whole, in place of FRAME_LIBRARY. */
	bool keeps_library_stacks;
	bool ends_in_endpoint; /* each stack gets a last frame that is named after its endpoint */
	enum request_waits
		request_waits; /* whether what requests await is added to their waiting */
};

void filter_deinit(struct filter *filter);
bool filter_is_empty(const struct filter *filter);
/* Whether it leaves out some threads, tasks or endpoints, whatever code they ran. */
bool filter_picks_threads(const struct filter *filter);
bool filter_picks_endpoints(const struct filter *filter);
bool filter_takes_thread(const struct filter *filter, const struct profile *profile, uint32_t id);

/* `into` must be newly initialised. Ids in `from` mean the same in it. */
void filter_apply(const struct filter *filter, const struct profile *from, struct profile *into);
/* The same, and gives the stack that each row of `from` went to, or NO_CALLER if it was dropped. */
void filter_apply_tracing(const struct filter *filter, const struct profile *from,
			  struct profile *into, uint32_t *out_stacks);

/* Whether the place is the frame that `mine` names after its endpoint. */
bool filter_names_endpoint(struct place place);

/* Whether the glob, or the text as it is, fits the whole path or whole parts at its end. */
bool filter_path_matches(const char *pattern, const char *path);
/* For the standard library and installed packages, the path below their folder; otherwise NULL. */
const char *filter_library_path(const char *path);
