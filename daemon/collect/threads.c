#include "daemon/collect/threads.h"

#include "daemon/collect/heaps.h"
#include "daemon/collect/model/poll.h"
#include "daemon/collect/timer.h"

#include <errno.h>
#include <sys/stat.h>

#define AT_ONCE_NS (50 * NS_PER_US)
#define ALWAYS_LISTED_THREADS 16

static struct first_tick choose_first_tick(struct sampling *sampling)
{
	int64_t weight_ns = governor_period_at_age_ns(&sampling->governor, 0);

	return (struct first_tick){ governor_random(&sampling->governor, AT_ONCE_NS, weight_ns),
				    weight_ns };
}

static void start_trigger(struct sampling *sampling, struct thread *thread, struct first_tick first,
			  const struct proc_stat *stat)
{
	account_start_clock(&thread->account, thread->sched.cpu_ns,
			    first.weight_ns - first.after_ns);
	thread->trigger = thread->process->trigger;
	if (!thread->trigger->start_thread(sampling, thread, first, stat)) {
		thread->trigger = &timer_trigger;
		thread->trigger->start_thread(sampling, thread, first, stat);
	}
	thread->process->clockless_threads += !thread->trigger->has_clock;
	sampling->clockless_threads += !thread->trigger->has_clock;
}

static void stop_trigger(struct sampling *sampling, struct thread *thread)
{
	if (!thread->trigger)
		return;
	thread->trigger->stop_thread(sampling, thread);
	thread->process->clockless_threads -= !thread->trigger->has_clock;
	sampling->clockless_threads -= !thread->trigger->has_clock;
	thread->trigger = NULL;
	hold_keep_up(&sampling->hold);
}

void threads_add(struct sampling *sampling, struct process *process, pid_t tid, int64_t born_ns)
{
	struct proc_stat stat;

	if (map_get(&sampling->threads, (uint64_t)tid))
		return;
	errno = EMFILE;
	struct thread *thread = sampling->threads.len < RECORDING_MAX_THREADS
					? thread_create(process, tid, &stat)
					: NULL;

	if (!thread && errno == EMFILE)
		process_note_thread_limit(sampling, process);
	if (thread && map_get(&process->threads, (uint64_t)thread->stack.identity.inner_tid))
		thread_destroy(thread);
	else if (thread) {
		sampling->now_ns = clock_monotonic_ns();
		thread->is_born = born_ns;
		account_open(&thread->account, born_ns ?: sampling->now_ns, sampling->now_ns,
			     thread->sched.queued_ns);
		// Whatever runs at the attach is seen at once.
		start_trigger(sampling, thread,
			      !born_ns && stat.state == 'R'
				      ? (struct first_tick){ AT_ONCE_NS, AT_ONCE_NS }
				      : choose_first_tick(sampling),
			      &stat);
		process->totals.has_had_threads |= tid != process->target.pid;
		map_put(&sampling->threads, (uint64_t)tid, thread);
		map_put(&process->threads, (uint64_t)thread->stack.identity.inner_tid, thread);
		poll_add_thread(sampling, thread);
		thread_announce(thread);
	}
	hold_keep_up(&sampling->hold);
}

void threads_remove(struct sampling *sampling, struct thread *thread, int64_t end_ns)
{
	struct record_close end = { thread_record(thread, RECORD_THREAD_END), clock_wall_ns() };
	struct process *process = thread->process;

	heaps_drain(sampling, process);
	stop_trigger(sampling, thread);
	poll_remove_thread(sampling, thread, end_ns);
	hold_forget(&sampling->hold, thread->tid, sampling->now_ns);
	// The reader keeps the last thread until the image closes, for the process's totals.
	if (process->threads.len > 1)
		link_write(process->target.link, &end.header, sizeof(end));
	map_remove(&sampling->threads, (uint64_t)thread->tid);
	map_remove(&process->threads, (uint64_t)thread->stack.identity.inner_tid);
	thread_destroy(thread);
}

static void remove_listed(struct sampling *sampling, pid_vec *tids)
{
	int64_t end_ns = sampling->now_ns;

	VEC_EACH(tid, tids)
		threads_remove(sampling, map_get(&sampling->threads, (uint64_t)*tid), end_ns);
	vec_deinit(tids);
}

void threads_remove_all(struct sampling *sampling, struct process *process)
{
	pid_vec tids = { 0 };

	MAP_EACH(slot, &process->threads)
		vec_push(&tids, ((struct thread *)slot->value)->tid);
	remove_listed(sampling, &tids);
}

static void remove_unlisted(struct sampling *sampling, struct process *process, const pid_vec *tids)
{
	struct map listed = { 0 };
	pid_vec gone = { 0 };
	struct proc_stat stat;

	VEC_EACH(tid, tids)
		map_put(&listed, (uint64_t)*tid, process);
	// A listing can skip a thread while others come and go, so the thread itself is asked too.
	MAP_EACH(slot, &process->threads) {
		struct thread *thread = slot->value;

		if (!map_get(&listed, (uint64_t)thread->tid) && !thread_read_stat(thread, &stat))
			vec_push(&gone, thread->tid);
	}
	remove_listed(sampling, &gone);
	map_deinit(&listed);
}

void threads_find(struct sampling *sampling, struct process *process, int64_t born_ns)
{
	pid_vec tids = { 0 };

	if (procfs_list(process->target.dir, "task", &tids, NULL)) {
		remove_unlisted(sampling, process, &tids);
		VEC_EACH(tid, &tids)
			threads_add(sampling, process, *tid, born_ns);
	}
	vec_deinit(&tids);
}

bool threads_are_worth_finding(const struct process *process)
{
	struct stat task;

	// A folder has two links, and one more for each folder in it.
	return process->threads.len <= ALWAYS_LISTED_THREADS ||
	       fstatat(process->target.dir, "task", &task, 0) < 0 ||
	       task.st_nlink != process->threads.len + 2;
}

void threads_stop_triggers(struct sampling *sampling, struct process *process)
{
	MAP_EACH(slot, &process->threads)
		stop_trigger(sampling, slot->value);
}

void threads_start_triggers(struct sampling *sampling, struct process *process)
{
	MAP_EACH(slot, &process->threads) {
		struct thread *thread = slot->value;
		struct proc_stat stat = { 0 };

		if (!thread_read_stat(thread, &stat) || !thread_read_sched(thread))
			vec_push(&sampling->gone, thread->tid);
		start_trigger(sampling, thread, choose_first_tick(sampling), &stat);
		hold_keep_up(&sampling->hold);
	}
}
