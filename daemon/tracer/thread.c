#include "daemon/tracer/thread.h"

#include "common/base/io.h"
#include "common/base/text.h"
#include "daemon/tracer/kernel.h"
#include "daemon/tracer/poll.h"
#include "daemon/tracer/target.h"
#include "daemon/tracer/ticks.h"
#include "daemon/tracer/touch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

/* Of the threads that sleep at attach, this many get fault events at once; the rest on waking. */
#define EAGER_FAULT_THREADS 16
#define SHORTEST_FIRST_PERIOD_NS (50 * NS_PER_US)

struct record thread_record(const struct thread *thread, enum record_type type)
{
	return (struct record){ .type = type, .image = thread->target->image, .tid = thread->tid };
}

static int open_task_file(const struct thread *thread, const char *name)
{
	char path[48];

	snprintf(path, sizeof(path), "task/%d/%s", thread->tid, name);
	return openat(thread->target->dir, path, O_RDONLY | O_CLOEXEC);
}

static void announce(const struct thread *thread)
{
	struct record_thread record = { .header = thread_record(thread, RECORD_THREAD),
					.inner_tid = thread->identity.inner_tid };

	memcpy(record.name, thread->name, sizeof(record.name));
	link_write(thread->target->link, &record.header, sizeof(record));
}

static bool reread_stat(struct thread *thread, struct proc_stat *out)
{
	if (thread->stat_fd < 0)
		thread->stat_fd = open_task_file(thread, "stat");
	return procfs_reread_stat(thread->stat_fd, out) && out->state != 'Z' && out->state != 'X';
}

bool thread_read_stat(struct thread *thread, struct proc_stat *out)
{
	if (!reread_stat(thread, out))
		return false;
	if (!text_equal(thread->name, out->name)) {
		memcpy(thread->name, out->name, sizeof(thread->name));
		announce(thread);
	}
	return true;
}

bool thread_read_sched(struct thread *thread)
{
	int64_t before_ns = thread->sched.cpu_ns;

	if (thread->schedstat_fd < 0)
		thread->schedstat_fd = open_task_file(thread, "schedstat");
	if (!procfs_reread_schedstat(thread->schedstat_fd, &thread->sched))
		return false;
	thread->target->explained_cpu_ns += thread->sched.cpu_ns - before_ns;
	return true;
}

bool thread_read_syscall(struct thread *thread, struct proc_syscall *out)
{
	if (thread->syscall_fd < 0)
		thread->syscall_fd = open_task_file(thread, "syscall");
	return procfs_reread_syscall(thread->syscall_fd, out);
}

static pid_t find_inner_tid(const struct thread *thread)
{
	struct proc_status status;

	if (!thread->target->in_pid_namespace)
		return thread->tid;
	AUTO(fd_release) int dir = open_task_file(thread, ".");

	return procfs_status(dir, &status, NULL) ? status.inner_pid : 0;
}

static void map_event(struct recording *rec, struct thread *thread, int fd)
{
	map_put(&rec->events, (uint64_t)fd, thread);
}

void thread_watch_faults(struct recording *rec, struct thread *thread)
{
	if (!clocks_running(&thread->clocks) || faults_running(&thread->faults) ||
	    rec->events.len >= rec->most_events ||
	    !faults_open(
		    &thread->faults, thread->tid, &rec->governor, rec->now_ns,
		    thread->tid == thread->target->pid ||
			    (thread->target->threads.len < EAGER_FAULT_THREADS && !thread->born)))
		return;
	map_event(rec, thread, thread->faults.user.fd);
	map_event(rec, thread, thread->faults.kernel.fd);
	clocks_watch_entries(&thread->clocks, thread->faults.kernel.fd);
	thread->target->sees_faults = true;
	if (thread->stops)
		perf_route_to_thread(thread->faults.user.fd, thread->tid);
}

void thread_set_stops(struct thread *thread, bool stops)
{
	int fds[] = { thread->clocks.user_fd, thread->faults.user.fd };

	if (stops == thread->stops || !clocks_running(&thread->clocks))
		return;
	thread->stops = stops;
	kernel_give_up(thread, INT64_MAX);
	for (size_t i = 0; i < ARRAY_LEN(fds) && fds[i] >= 0; i++) {
		if (stops)
			perf_route_to_thread(fds[i], thread->tid);
		else
			perf_route_to_tracer(fds[i]);
	}
}

/*
 * The first tick comes at a random point of a period but weighs a whole one. A thread that lives
 * for a tenth of a period is then sampled one time in ten, at ten times its length.
 */
static void start_clocks(struct recording *rec, struct thread *thread)
{
	struct target *target = thread->target;
	int64_t period_ns = governor_period_ns(&rec->governor);
	int64_t first_ns = governor_random(&rec->governor, SHORTEST_FIRST_PERIOD_NS, period_ns);

	if (target->perf_errno || rec->events.len >= rec->most_events)
		return;
	if (!clocks_open(&thread->clocks, thread->tid, first_ns)) {
		// Whether perf events are to be had is settled by the first thread.
		if (errno != ESRCH && !target->threads.len)
			target->perf_errno = errno;
		return;
	}
	thread->extra_cpu_ns = period_ns - first_ns;
	thread->ticks_on_period = UINT32_MAX / 2;
	map_event(rec, thread, thread->clocks.user_fd);
	map_event(rec, thread, thread->clocks.kernel_fd);
	map_event(rec, thread, thread->clocks.switch_fd);
}

static void thread_destroy(struct thread *thread)
{
	clocks_deinit(&thread->clocks);
	faults_deinit(&thread->faults);
	sites_deinit(&thread->sites);
	fd_release(&thread->stat_fd);
	fd_release(&thread->schedstat_fd);
	fd_release(&thread->syscall_fd);
	vec_deinit(&thread->hints);
	free(thread);
}

static void start_events(struct recording *rec, struct thread *thread, enum thread_origin origin,
			 const struct proc_stat *stat)
{
	bool found = origin == THREAD_FOUND;

	start_clocks(rec, thread);
	if (!found && !clocks_running(&thread->clocks))
		thread->extra_cpu_ns = governor_period_ns(&rec->governor) / 2;
	// The C library blocks every signal around a birth, and sigwait hides a sleeper's mask.
	thread->blocks = found ? stat->blocked_signals & SIGNAL_BIT(STOP_SIGNAL)
			       : origin == THREAD_BORN_BLOCKING;
	thread_set_stops(thread, thread->target->traced && !thread->blocks &&
					 (!found || stat->state == 'R'));
	// Whatever runs at the attach is seen at once.
	if (found && thread->stops) {
		thread->extra_cpu_ns = 0;
		tick_hurry(rec, thread);
	}
	if (!found || stat->state == 'R' || thread->target->threads.len < EAGER_FAULT_THREADS)
		thread_watch_faults(rec, thread);
}

struct thread *thread_add(struct recording *rec, struct target *target, pid_t tid,
			  enum thread_origin origin)
{
	struct proc_stat stat;

	if (map_get(&rec->threads, (uint64_t)tid))
		return NULL;
	if (rec->threads.len >= RECORDING_MAX_THREADS) {
		target_note_thread_limit(rec, target);
		return NULL;
	}
	struct thread *thread = xcalloc(1, sizeof(*thread));

	*thread = (struct thread){
		.target = target,
		.tid = tid,
		.stat_fd = -1,
		.schedstat_fd = -1,
		.syscall_fd = -1,
		.clocks = CLOCKS_INIT,
		.faults = FAULTS_INIT,
		.sites = SITES_INIT,
		.born = origin != THREAD_FOUND,
		.dormant = true,
		.resting_slices = NOT_RESTING,
	};
	thread->identity.inner_tid = find_inner_tid(thread);
	if (!thread->identity.inner_tid || !reread_stat(thread, &stat) ||
	    map_get(&target->threads, (uint64_t)thread->identity.inner_tid)) {
		if (thread->stat_fd < 0 && errno == EMFILE)
			target_note_thread_limit(rec, target);
		thread_destroy(thread);
		return NULL;
	}
	start_events(rec, thread, origin, &stat);
	if (origin == THREAD_FOUND) {
		thread_read_sched(thread);
		thread->charged_cpu_ns = thread->sched.cpu_ns;
		thread->charged_queued_ns = thread->sched.queued_ns;
		thread->system_ticks = stat.system_ticks;
	}
	thread->main_stack_top = stat.stack_top;
	memcpy(thread->name, stat.name, sizeof(thread->name));
	map_put(&rec->threads, (uint64_t)tid, thread);
	map_put(&target->threads, (uint64_t)thread->identity.inner_tid, thread);
	target->clockless_threads += !clocks_running(&thread->clocks);
	rec->clockless_threads += !clocks_running(&thread->clocks);
	thread_set_dormant(rec, thread, false);
	poll_note_new_thread(rec);
	announce(thread);
	kernel_inherit(thread);
	thread->faults.user.owed_bytes += faults_take(&target->bequeathed_bytes);
	return thread;
}

void thread_remove(struct recording *rec, struct thread *thread)
{
	struct record_close end = { thread_record(thread, RECORD_THREAD_END), clock_wall_ns() };
	int fds[] = { thread->clocks.user_fd, thread->clocks.kernel_fd, thread->clocks.switch_fd,
		      thread->faults.user.fd, thread->faults.kernel.fd };

	touch_finish(thread);
	kernel_bequeath(thread);
	link_write(thread->target->link, &end.header, sizeof(end));
	thread_set_dormant(rec, thread, true);
	for (size_t i = 0; i < ARRAY_LEN(fds); i++)
		map_remove(&rec->events, (uint64_t)fds[i]);
	thread->target->clockless_threads -= !clocks_running(&thread->clocks);
	rec->clockless_threads -= !clocks_running(&thread->clocks);
	map_remove(&rec->threads, (uint64_t)thread->tid);
	map_remove(&thread->target->threads, (uint64_t)thread->identity.inner_tid);
	thread_destroy(thread);
}

void thread_set_dormant(struct recording *rec, struct thread *thread, bool dormant)
{
	if (dormant == thread->dormant)
		return;
	thread->dormant = dormant;
	if (!dormant) {
		thread->awake_index = rec->awake.len;
		vec_push(&rec->awake, thread);
		thread->target->awake_threads++;
		thread->target->has_run = true;
		return;
	}
	rec->awake.items[rec->awake.len - 1]->awake_index = thread->awake_index;
	vec_swap_remove(&rec->awake, thread->awake_index);
	thread->target->awake_threads--;
	fd_release(&thread->stat_fd);
	fd_release(&thread->syscall_fd);
}

bool thread_has_slept_at(const struct thread *thread, uint64_t leaf)
{
	for (size_t i = 0; leaf && i < ARRAY_LEN(thread->beds); i++)
		if (thread->beds[i] == leaf)
			return true;
	return false;
}

void thread_note_sleep_at(struct thread *thread, uint64_t leaf)
{
	if (thread_has_slept_at(thread, leaf))
		return;
	memmove(thread->beds + 1, thread->beds, sizeof(thread->beds) - sizeof(thread->beds[0]));
	thread->beds[0] = leaf;
}
