#include "daemon/tracer/glance.h"

#include "common/base/io.h"
#include "common/base/text.h"
#include "daemon/tracer/family.h"
#include "daemon/tracer/image.h"
#include "daemon/tracer/seize.h"
#include "daemon/tracer/stops.h"
#include "daemon/tracer/survey.h"
#include "daemon/tracer/thread.h"

#include <errno.h>
#include <sys/syscall.h>

#define JUST_NOW_NS (10 * NS_PER_MS)
/* Less than the supervisor waits for a tracer to exit. */
#define LINGER_NS (4 * NS_PER_S)

/* Tracing lets ignored signals wake a thread, so sleepers are left out, but for a busy event loop.
 */
static bool is_worth_seizing(const struct thread_facts *facts)
{
	bool in_event_loop = facts->call == SYS_epoll_wait || facts->call == SYS_epoll_pwait;

	return facts->state == 'R' ||
	       (facts->state == 'S' && in_event_loop && facts->off_cpu_ns < JUST_NOW_NS);
}

/*
 * The kernel keeps a SIGCHLD that it would have dropped if the child's parent is traced, and gives
 * it to another thread if that one is held. Nobody would take up a sleeper's call again.
 */
static bool could_fail_a_sleeper(const struct recording *rec, const struct target *target)
{
	bool has_parent = false, has_sleeper = false;
	struct proc_status status;

	MAP_EACH(slot, &rec->surveyed) {
		const struct thread_facts *facts = &((struct surveyed *)slot->value)->facts;

		if (is_worth_seizing(facts))
			has_parent = has_parent || family_may_have_children(target, facts->tid);
		else
			has_sleeper |= restart_may_be_needed(facts->call);
	}
	return has_parent && has_sleeper && procfs_status(target->dir, &status, NULL) &&
	       !((status.caught_signals | status.ignored_signals) & SIGNAL_BIT(SIGCHLD));
}

static bool get_ready(struct recording *rec, struct target *target)
{
	struct proc_status status;

	if (!procfs_status(target->dir, &status, NULL) || status.tracer_pid)
		return false;
	watchdog_arm(&rec->watchdog);
	target->sampling = target->traced = true;
	target->perf_errno = rec->settings.trigger_choice == CHOOSE_TIMER ? ECANCELED : 0;
	image_start(target);
	return true;
}

bool glance_seize(struct recording *rec, struct target *target)
{
	if (target->next_probe_ns != NEVER_PROBE_AGAIN || !target_is_unchanged(rec, target) ||
	    !survey_update(rec, target) || could_fail_a_sleeper(rec, target) ||
	    (!target->sampling && !get_ready(rec, target)))
		return false;
	MAP_EACH(slot, &rec->surveyed) {
		const struct thread_facts *facts = &((struct surveyed *)slot->value)->facts;

		if (is_worth_seizing(facts) && !map_get(&rec->threads, (uint64_t)facts->tid) &&
		    seize_thread(rec, facts->tid))
			thread_add(rec, target, facts->tid, THREAD_FOUND);
		stops_keep_up(rec);
	}
	// It has become another program or user. Only an exit lets go of threads without a stop.
	rec->failed |= !target_is_unchanged(rec, target);
	return true;
}

void glance_let_go(struct recording *rec, pid_t tid)
{
	struct thread *thread = map_get(&rec->threads, (uint64_t)tid);

	if (thread)
		thread_remove(rec, thread);
	ptrace(PTRACE_DETACH, tid, 0, 0);
}

/* 0 if it has none, or has gone. */
static pid_t tracer_of(pid_t tid)
{
	struct proc_status status;

	return procfs_status_of(tid, &status) ? status.tracer_pid : 0;
}

bool glance_has(pid_t tid)
{
	AUTO(fd_release) int dir = -1;
	pid_t tracer = tracer_of(tid);
	struct proc_status status;
	struct proc_stat stat;

	// Anyone can take the name, to keep a process out of a recording.
	return tracer && procfs_open(tracer, &dir, NULL) && procfs_stat(dir, &stat, NULL) &&
	       text_equal(stat.name, SNAPSHOT_TRACER_NAME) && procfs_status(dir, &status, NULL) &&
	       status.uids[0] == getuid();
}

bool glance_was_in_the_way(const struct target *target)
{
	return glance_has(target->pid) || !tracer_of(target->pid);
}

bool glance_must_linger(struct recording *rec)
{
	if (!rec->settings.snapshot || !restarts_have_transfers(&rec->restarts))
		return false;
	if (!rec->linger_until_ns)
		rec->linger_until_ns = rec->now_ns + LINGER_NS;
	return rec->now_ns < rec->linger_until_ns;
}
