#include "daemon/supervisor/recording/snapshots.h"

#define SNAPSHOTS_MAX 8
#define SNAPSHOTS_PER_USER_MAX 2

bool snapshots_have_room(const snapshot_vec *jobs, struct identity process, uid_t asker)
{
	size_t all = 0, theirs = 0;

	VEC_EACH(it, jobs) {
		if (!(*it)->inspection.group)
			continue;
		if ((*it)->inspection.process.pid == process.pid)
			return false;
		all++;
		theirs += (*it)->asker == asker;
	}
	// Users together get half, so that they cannot shut root out.
	return asker == 0 ? all < SNAPSHOTS_MAX
			  : all < SNAPSHOTS_MAX / 2 && theirs < SNAPSHOTS_PER_USER_MAX;
}

bool snapshots_start(snapshot_vec *jobs, sd_event *loop, uid_t asker,
		     const struct inspection_order *order, struct snapshot_job **out,
		     struct error *err)
{
	struct snapshot_job *job = xcalloc(1, sizeof(*job));

	if (!inspection_start(&job->inspection, loop, order, err)) {
		free(job);
		return false;
	}
	job->asker = asker;
	vec_push(jobs, job);
	*out = job;
	return true;
}

void snapshots_abandon(struct snapshot_job *job)
{
	job->abandoned = true;
	inspection_stop(&job->inspection);
}

static void destroy(struct snapshot_job *job)
{
	inspection_deinit(&job->inspection);
	free(job);
}

void snapshots_step(snapshot_vec *jobs, struct round *round)
{
	for (size_t i = jobs->len; i-- > 0;) {
		struct snapshot_job *job = jobs->items[i];

		if (inspection_step(&job->inspection, round) && job->abandoned) {
			destroy(job);
			vec_swap_remove(jobs, i);
		}
	}
}

void snapshots_stop(const snapshot_vec *jobs)
{
	VEC_EACH(it, jobs)
		inspection_stop(&(*it)->inspection);
}

bool snapshots_are_over(const snapshot_vec *jobs)
{
	VEC_EACH(it, jobs)
		if ((*it)->inspection.group)
			return false;
	return true;
}

void snapshots_deinit(snapshot_vec *jobs)
{
	VEC_EACH(it, jobs)
		destroy(*it);
	vec_deinit(jobs);
}
