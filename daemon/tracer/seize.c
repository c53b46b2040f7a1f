#include "daemon/tracer/seize.h"

#include "common/base/io.h"
#include "daemon/tracer/glance.h"
#include "daemon/tracer/poll.h"
#include "daemon/tracer/stops.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define ALWAYS_LISTED_THREADS 16
/* Only a thread that is not seized yet can make one that the next pass must catch. */
#define MOST_PASSES 32

bool seize_thread(const struct recording *rec, pid_t tid)
{
	// Never PTRACE_O_EXITKILL: the death of the tracer must set its threads free.
	long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT |
		       PTRACE_O_TRACESYSGOOD;

	if (rec->settings.children)
		options |= PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
	return ptrace(PTRACE_SEIZE, tid, 0, options) == 0;
}

static bool is_traced(struct recording *rec, const struct target *target)
{
	struct proc_status status;
	pid_vec tids = { 0 };
	bool traced = !procfs_status(target->dir, &status, NULL) || status.tracer_pid;

	if (procfs_list(target->dir, "task", &tids, NULL)) {
		VEC_EACH(tid, &tids) {
			traced = traced || glance_has(*tid);
			stops_keep_up(rec);
		}
	}
	vec_deinit(&tids);
	return traced;
}

/* 0 if it has none. */
static pid_t find_tracer(const struct target *target, struct proc_stat *out)
{
	struct proc_status status;
	bool found = procfs_status(target->dir, &status, NULL) && status.tracer_pid &&
		     procfs_stat_of(status.tracer_pid, out);

	return found ? status.tracer_pid : 0;
}

bool seize_foresee(const struct target *target, struct error *err)
{
	struct proc_stat tracer;
	pid_t pid = find_tracer(target, &tracer);

	if (pid && strcmp(tracer.name, "profd-tracer") != 0)
		return fail(err, ERR_DENIED, "it is traced by %s (pid %d)", tracer.name, pid);
	// Opening its memory took the same right, which leaves only a filter on the call itself.
	return ptrace(PTRACE_CONT, 0, 0, 0) == 0 || errno == ESRCH ||
	       fail_errno(err, "ptrace is refused here");
}

static void explain_refusal(struct target *target, int why)
{
	struct proc_stat tracer;
	pid_t pid = find_tracer(target, &tracer);

	if (pid)
		snprintf(target->note, sizeof(target->note),
			 "%d is traced by %s (pid %d); sampling without stops", target->pid,
			 tracer.name, pid);
	else
		snprintf(target->note, sizeof(target->note),
			 "ptrace of %d is refused (%s); sampling without stops", target->pid,
			 strerror(why));
}

bool seize_process(struct recording *rec, struct target *target)
{
	struct map tried = { 0 };
	pid_vec tids = { 0 };
	int why = EPERM;
	bool taken = is_traced(rec, target);

	if (!taken) {
		watchdog_arm(&rec->watchdog);
		for (size_t pass = 0, seized = 1; seized && pass < MOST_PASSES; pass++) {
			tids.len = seized = 0;
			if (!procfs_list(target->dir, "task", &tids, NULL))
				break;
			VEC_EACH(tid, &tids) {
				if (map_get(&tried, (uint64_t)*tid))
					continue;
				map_put(&tried, (uint64_t)*tid, target);
				if (seize_thread(rec, *tid)) {
					seized++;
				} else {
					why = errno;
					// A snapshot came in between; the next tracer waits for it.
					rec->failed |= glance_has(*tid);
				}
				stops_keep_up(rec);
			}
			target->traced |= seized != 0;
		}
	}
	if (!target->traced)
		explain_refusal(target, why);
	map_deinit(&tried);
	vec_deinit(&tids);
	return !taken;
}

static bool count_is_unchanged(const struct target *target)
{
	struct stat task;

	return fstatat(target->dir, "task", &task, 0) == 0 &&
	       task.st_nlink == target->threads.len + 2;
}

static void drop_unlisted(struct recording *rec, struct target *target, const pid_vec *tids)
{
	VEC(struct thread *) gone = { 0 };
	struct map listed = { 0 };
	struct proc_stat stat;

	VEC_EACH(tid, tids)
		map_put(&listed, (uint64_t)*tid, target);
	// A listing can skip a thread while others come and go, so ask the thread itself too.
	MAP_EACH(slot, &target->threads) {
		struct thread *thread = slot->value;

		if (!map_get(&listed, (uint64_t)thread->tid) && !thread_read_stat(thread, &stat))
			vec_push(&gone, thread);
	}
	VEC_EACH(thread, &gone) {
		poll_charge_dormant(rec, *thread);
		target_lose_thread(rec, *thread);
	}
	vec_deinit(&gone);
	map_deinit(&listed);
}

void seize_find_threads(struct recording *rec, struct target *target, bool thorough)
{
	bool first_time = !target->threads.len;
	pid_vec tids = { 0 };

	if (!thorough && target->threads.len > ALWAYS_LISTED_THREADS && count_is_unchanged(target))
		return;
	if (procfs_list(target->dir, "task", &tids, NULL)) {
		VEC_EACH(tid, &tids) {
			if (map_get(&rec->threads, (uint64_t)*tid))
				continue;
			thread_add(rec, target, *tid, first_time ? THREAD_FOUND : THREAD_BORN);
			stops_keep_up(rec);
		}
		if (!target->traced)
			drop_unlisted(rec, target, &tids);
	}
	vec_deinit(&tids);
}
