/* Decides whether a comparison shows a rise past a limit, rules one out, or can do neither. */
#pragma once

#include "cli/query/contrast.h"

enum gate_outcome {
	GATE_PASSED,
	GATE_FAILED,
	GATE_UNDECIDED,
	GATE_OUTCOME_COUNT
};

extern const char *const gate_outcome_names[GATE_OUTCOME_COUNT];

struct gate {
	enum gate_outcome outcome;
	const struct change *rise;	/* if it failed: of a row, the total or the elapsed time */
	const struct contrast_row *row; /* NULL unless the rise is a row's */
	const char *window;		/* NULL unless it is of the length of one name's openings */
	double seconds_needed;		/* if undecided: on each side; 0 if more time is no help */
};

/* `limit` is a ratio: 0.1 for 10%. The result points into the contrast. */
struct gate gate_judge(const struct contrast *contrast, double limit);
