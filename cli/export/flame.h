/* Flame graphs as SVG, root on top. They need no script to be seen, only to zoom and search. */
#pragma once

#include "cli/query/answer.h"

#include <stdio.h>

struct flame_side {
	const char *name;	       /* "before deploy", "old.profd" */
	const struct answer *answer;   /* gives its time and its filters */
	const struct profile *profile; /* already filtered */
	double seconds;		       /* what its amounts are divided by, if there is a `per` */
};

/*
 * A whole file that compares two profiles: red grew and blue shrank. A frame's width
 * is the mean of both sides, so that code that vanished is seen too. Functions match by name and
 * the last part of their path. The metric must not be a ratio. `per` is "second" or the like, or
 * NULL.
 */
void flame_write_diff(FILE *out, struct flame_side before, struct flame_side after,
		      metric_id metric, const char *per);
