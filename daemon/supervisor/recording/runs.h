/* The containers in which a recording's processes ran. A restart or a deploy begins a new run. */
#pragma once

#include "common/base/vec.h"
#include "common/container/container.h"

#include <stdint.h>

struct container_run {
	struct container container; /* It is empty for processes that are in no container. */
	/* Wall clock: when its first process began, and when that of its successor did, or 0. */
	int64_t start_ns, end_ns;
};

/* The oldest comes first. Past a limit the oldest two become one, with the names that they share.
 */
typedef VEC(struct container_run) container_run_vec;

/* Takes note of a process in that container, which began at start_ns. */
void runs_note(container_run_vec *runs, const struct container *container, int64_t start_ns);
/* The names that hold for all of the runs. The caller deinits it. */
struct container runs_shared(const container_run_vec *runs);
bool runs_have_container(const container_run_vec *runs);
void runs_deinit(container_run_vec *runs);

json_t *runs_to_json(const container_run_vec *runs);
void runs_from_json(container_run_vec *runs, const json_t *json);
