#include "daemon/tracer/glance.h"

#include "common/base/io.h"
#include "common/base/text.h"
#include "daemon/tracer/image.h"
#include "daemon/tracer/seize.h"
#include "daemon/tracer/stops.h"
#include "daemon/tracer/survey.h"
#include "daemon/tracer/thread.h"

#include <errno.h>

#define LATELY_NS (2 * NS_PER_S)
/* Of a larger process, only the threads that run at this moment. */
#define RECENT_THREADS_MAX 256
/* Less than the supervisor waits for a tracer to exit. */
#define LINGER_NS (4 * NS_PER_S)

/* Of two tracers, the one that gets the main thread gets the process. One that has exited is
 * none's. */
static bool seize_main_thread(struct recording *rec, struct target *target)
{
	struct proc_status status;
	struct proc_stat stat;

	if (!procfs_status(target->dir, &status, NULL) || status.tracer_pid ||
	    !procfs_stat(target->dir, &stat, NULL))
		return false;
	watchdog_arm(&rec->watchdog);
	if (!seize_thread(rec, target->pid) && stat.state != 'Z')
		return false;
	target->traced = true;
	if (!target_is_unchanged(rec, target)) {
		// Only an exit lets go of it without a stop.
		rec->failed = true;
		return false;
	}
	target->sampling = true;
	target->perf_errno = rec->settings.force_timer ? ECANCELED : 0;
	image_start(target);
	thread_add(rec, target, target->pid, THREAD_FOUND);
	return true;
}

void glance_seize(struct recording *rec, struct target *target)
{
	if (target->next_probe_ns != NEVER_PROBE_AGAIN || !target_is_unchanged(rec, target) ||
	    !survey_update(rec, target) || (!target->sampling && !seize_main_thread(rec, target)))
		return;
	MAP_EACH(slot, &rec->surveyed) {
		const struct thread_facts *facts = &((struct surveyed *)slot->value)->facts;
		bool recent =
			facts->off_cpu_ns < LATELY_NS && rec->threads.len < RECENT_THREADS_MAX;

		if ((facts->state == 'R' || recent) &&
		    !map_get(&rec->threads, (uint64_t)facts->tid) && seize_thread(rec, facts->tid))
			thread_add(rec, target, facts->tid, THREAD_FOUND);
		stops_keep_up(rec);
	}
}

bool glance_was_in_the_way(const struct target *target)
{
	AUTO(fd_release) int dir = -1;
	struct proc_status status;
	struct proc_stat tracer;

	if (!procfs_status(target->dir, &status, NULL) || !status.tracer_pid)
		return true;
	// One that cannot be looked at has just exited, or is hidden and will stay.
	if (!procfs_open(status.tracer_pid, &dir, NULL) || !procfs_stat(dir, &tracer, NULL) ||
	    !procfs_status(dir, &status, NULL))
		return !procfs_status(target->dir, &status, NULL) || !status.tracer_pid;
	// Anyone can take the name, to keep a process out of a recording.
	return text_equal(tracer.name, SNAPSHOT_TRACER_NAME) && status.uids[0] == getuid();
}

bool glance_must_linger(struct recording *rec)
{
	if (!rec->settings.snapshot || !restarts_have_transfers(&rec->restarts))
		return false;
	if (!rec->linger_until_ns)
		rec->linger_until_ns = rec->now_ns + LINGER_NS;
	return rec->now_ns < rec->linger_until_ns;
}
