/* The columns of numbers that stand beside a line, a function or a thread. */
#pragma once

#include "cli/query/answer.h"
#include "cli/view/grid.h"
#include "common/base/units.h"

struct numbers {
	const struct answer *answer;
	metric_id metrics[METRIC_COUNT];
	size_t count;
	bool rates;   /* per second of the recording, as top shows them; otherwise amounts */
	bool reasons; /* a last column says why a row waits */
	int spares[METRIC_COUNT];
};

/* Chooses those that suit the answer's mode and sort, and that were measured. */
struct numbers numbers_for(const struct answer *answer, bool rates);

void numbers_add_columns(const struct numbers *numbers, struct grid *grid);
/* For NULL the cells are blank. */
void numbers_add_cells(const struct numbers *numbers, struct grid *grid, const struct sums *sums);

/* Whether a row has anything to say under the answer's sort. */
bool numbers_matter(const struct answer *answer, const struct sums *sums);
/* How large a part of the whole the row is, as a style. */
enum style numbers_heat(const struct answer *answer, const struct sums *sums);

/* "41.2", "<0.1" or "1250", for a ratio. */
struct short_text numbers_percent(double ratio);
/* "780µs", "12.5ms" or "1.00s" */
struct short_text numbers_length(double ns);
/* "+2.2M" or "-512K" */
struct short_text numbers_signed_bytes(double bytes);
