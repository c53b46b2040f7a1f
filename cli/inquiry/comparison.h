/* The two sides of a diff: from what was typed to their profiles, and the contrast between them. */
#pragma once

#include "cli/inquiry/inquiry.h"
#include "cli/query/per_window.h"
#include "cli/query/whole_run.h"

extern const char *const side_names[SIDE_COUNT];

struct operand {
	struct inquiry inquiry;
	struct query query;
	char *words; /* a copy of the argument, which the query points into */
	char *label;
	struct whole_run run;
};

struct comparison {
	struct operand sides[SIDE_COUNT];
	struct per_window kept;
	struct contrast contrast;
	enum side loading;
};

/*
 * The sides are the two arguments, or those of --mark. Set `contrast.query` first. Two whole runs
 * are compared per run and all else per second, unless --per or a column of rates says otherwise.
 */
MUST_CHECK bool comparison_load(struct comparison *comparison, const struct options *options,
				struct error *err);
void comparison_deinit(struct comparison *comparison);
