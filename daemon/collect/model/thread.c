#include "daemon/collect/model/thread.h"

#include "common/base/io.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

static int open_task_file(const struct thread *thread, const char *name)
{
	char path[48];

	snprintf(path, sizeof(path), "task/%d/%s", thread->tid, name);
	return openat(thread->process->target.dir, path, O_RDONLY | O_CLOEXEC);
}

static bool reread_stat(struct thread *thread, struct proc_stat *out)
{
	if (thread->stat_fd < 0 && (thread->stat_fd = open_task_file(thread, "stat")) < 0)
		return false;
	return procfs_reread_stat(thread->stat_fd, out) && out->state != 'Z' && out->state != 'X';
}

static pid_t find_inner_tid(const struct thread *thread)
{
	struct proc_status status;

	if (!thread->process->target.in_pid_namespace)
		return thread->tid;
	AUTO(fd_release) int dir = open_task_file(thread, ".");

	return procfs_status(dir, &status, NULL) ? status.inner_pid : 0;
}

struct thread *thread_create(struct process *process, pid_t tid, struct proc_stat *out_stat)
{
	struct thread *thread = xcalloc(1, sizeof(*thread));

	*thread = (struct thread){
		.process = process,
		.tid = tid,
		.stat_fd = -1,
		.schedstat_fd = -1,
		.syscall_fd = -1,
		.is_dormant = true,
		.poll = { .switch_fd = -1, .resting_slices = NOT_RESTING },
	};
	errno = 0;
	thread->stack.identity.inner_tid = find_inner_tid(thread);
	if (!thread->stack.identity.inner_tid || !reread_stat(thread, out_stat) ||
	    !thread_read_sched(thread)) {
		int why = errno;

		thread_destroy(thread);
		errno = why;
		return NULL;
	}
	thread->stack.main_stack_top = out_stat->stack_top;
	memcpy(thread->name, out_stat->name, sizeof(thread->name));
	return thread;
}

void thread_destroy(struct thread *thread)
{
	thread_set_fragile(thread, false);
	fd_release(&thread->stat_fd);
	fd_release(&thread->schedstat_fd);
	fd_release(&thread->syscall_fd);
	vec_deinit(&thread->stack.hints);
	free(thread);
}

struct record thread_record(const struct thread *thread, enum record_type type)
{
	return (struct record){ .type = type,
				.image = thread->process->target.image,
				.tid = thread->tid };
}

void thread_announce(const struct thread *thread)
{
	struct record_thread record = { thread_record(thread, RECORD_THREAD),
					.inner_tid = thread->stack.identity.inner_tid };

	memcpy(record.name, thread->name, sizeof(record.name));
	link_write(thread->process->target.link, &record.header, sizeof(record));
}

int64_t thread_period_ns(const struct sampling *sampling, const struct thread *thread)
{
	return governor_period_at_age_ns(&sampling->governor,
					 thread->is_born ? thread->account.cpu_ns : INT64_MAX);
}

void thread_set_dormant(struct sampling *sampling, struct thread *thread, bool dormant)
{
	if (dormant == thread->is_dormant)
		return;
	thread->is_dormant = dormant;
	if (!dormant) {
		thread->awake_index = sampling->awake.len;
		vec_push(&sampling->awake, thread);
		thread->process->awake_threads++;
		thread->process->has_run = true;
		return;
	}
	sampling->awake.items[sampling->awake.len - 1]->awake_index = thread->awake_index;
	vec_swap_remove(&sampling->awake, thread->awake_index);
	thread->process->awake_threads--;
	fd_release(&thread->stat_fd);
	fd_release(&thread->syscall_fd);
}

void thread_set_fragile(struct thread *thread, bool sleeps_fragile)
{
	thread->process->fragile_sleepers -= thread->sleeps_fragile;
	thread->sleeps_fragile = sleeps_fragile;
	thread->process->fragile_sleepers += sleeps_fragile;
}

void thread_settle(struct sampling *sampling, struct thread *thread, enum settle_reason reason)
{
	if (thread->trigger->settle)
		thread->trigger->settle(sampling, thread, reason);
}

bool thread_read_stat(struct thread *thread, struct proc_stat *out)
{
	if (!reread_stat(thread, out))
		return false;
	if (!text_equal(thread->name, out->name)) {
		memcpy(thread->name, out->name, sizeof(thread->name));
		thread_announce(thread);
	}
	return true;
}

bool thread_read_sched(struct thread *thread)
{
	int64_t before_ns = thread->sched.cpu_ns;

	if (thread->schedstat_fd < 0 &&
	    (thread->schedstat_fd = open_task_file(thread, "schedstat")) < 0)
		return false;
	if (!procfs_reread_schedstat(thread->schedstat_fd, &thread->sched))
		return false;
	thread->process->explained_cpu_ns += thread->sched.cpu_ns - before_ns;
	return true;
}

bool thread_read_syscall(struct thread *thread, struct proc_syscall *out)
{
	if (thread->syscall_fd < 0)
		thread->syscall_fd = open_task_file(thread, "syscall");
	return procfs_reread_syscall(thread->syscall_fd, out);
}
