/* Works out the answer to a query: its table, and the notes that go with the figures. */
#pragma once

#include "cli/model/recording.h"
#include "cli/query/answer.h"

/* The arguments must outlive the answer. */
void evaluate_query(struct answer *answer, const struct query *query, const struct profile *profile,
		    const struct recording *recording);
/* Marks the rows that leak, and says so in a note. The leaks must outlive the answer. */
void evaluate_leaks(struct answer *answer, const struct leaks *leaks);
/* Fails if the query rests on a column that this profile does not have. */
MUST_CHECK bool evaluate_check(const struct answer *answer, struct error *err);
