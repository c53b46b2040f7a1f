/*
 * Finds the requests that the tasks of a look serve. A request may have several tasks, of which the
 * outer ones only wait for the innermost, so the awaited time of that one alone is the request's.
 */
#pragma once

#include "daemon/reader/model/sampler.h"
#include "daemon/reader/tasks/task_look.h"

/* Call it straight after the look, through the same cache. `is_whole` is false for more picks. */
void task_requests_find(struct sampler *sampler, struct image *image, struct task_look *look,
			bool is_whole);
