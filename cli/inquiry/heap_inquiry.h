/* What the commands that ask about the heap have in common. */
#pragma once

#include "cli/inquiry/inquiry.h"
#include "cli/model/recording.h"

/* Fails, and says what to run, unless the profile has the column. */
MUST_CHECK bool heap_inquiry_check(const struct profile *profile, const struct recording *recording,
				   enum column_id needed, struct error *err);
/* Loads the sum of the query's period, which it resolves, and checks it so. */
MUST_CHECK bool heap_inquiry_load(struct inquiry *inquiry, struct query *query,
				  enum column_id needed, struct error *err);
/* Answers from the inquiry's profile, with no note on how few CPU samples it has. */
void heap_inquiry_answer(struct inquiry *inquiry, const struct query *query);
/* A whole number of bytes or blocks, which may be negative. */
json_t *heap_inquiry_json(double amount);
