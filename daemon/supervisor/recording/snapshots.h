/* The snapshots that are being taken, and the limits on how many there may be at once. */
#pragma once

#include "common/base/vec.h"
#include "daemon/supervisor/roles/inspection.h"

struct snapshot_job {
	struct inspection inspection;
	uid_t asker;
	uint64_t told_progress;
	bool abandoned; /* nobody looks at it any more */
};

typedef VEC(struct snapshot_job *) snapshot_vec;

/* Whether another may start. There is room for one of a process, and a few of a user or the host.
 */
bool snapshots_have_room(const snapshot_vec *jobs, struct identity process, uid_t asker);
/* The list keeps the job until it is both over and abandoned. */
MUST_CHECK bool snapshots_start(snapshot_vec *jobs, sd_event *loop, uid_t asker,
				const struct inspection_order *order, struct snapshot_job **out,
				struct error *err);
void snapshots_abandon(struct snapshot_job *job);

void snapshots_step(snapshot_vec *jobs, struct round *round);
void snapshots_stop(const snapshot_vec *jobs);
bool snapshots_are_over(const snapshot_vec *jobs);
void snapshots_deinit(snapshot_vec *jobs);
