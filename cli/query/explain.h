/* Sentences about an answer: why it is empty, and what to bear in mind. The caller frees them. */
#pragma once

#include "cli/model/recording.h"
#include "cli/query/answer.h"
#include "common/base/units.h"

/* Begins the advice that a screen with keys replaces by its own. */
#define EXPLAIN_TRY_WALL ". Try --mode wall"

/* Why there is little or nothing to show, and what to type next; NULL if there is enough. */
char *explain_emptiness(const struct answer *answer);
/* That the metric was not measured, and how to get it. */
char *explain_missing(const struct answer *answer, metric_id metric);
/* Appends notes on lost samples, gaps and whatever the daemon remarked. */
void explain_caveats(const struct answer *answer, note_vec *notes);

/* Of all CPU samples, kept or not. */
double explain_lost_share(const struct profile *profile);
/* Names the time in the period whose chunks could not be read; NULL if there is none. */
char *explain_damage(const struct recording *recording, const struct period *period);
