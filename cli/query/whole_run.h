/* Tells a job that was recorded from its start to its exit from a stretch of a program's life. */
#pragma once

#include "cli/query/answer.h"

struct whole_run {
	bool is_whole;
	int status; /* of a whole run's first process; -1 if it is unknown */
};

/* A run that was killed, paused or merged with another is not whole. */
struct whole_run whole_run_of(const struct answer *answer);
/*
 * Whether the answer reaches the end of a job that was recorded from its start and succeeded.
 * What such a job kept until then may well be its results, so it is not called a leak.
 */
bool whole_run_has_finished(const struct answer *answer);
