#include "daemon/collect/deaths.h"

#include "common/base/io.h"
#include "common/base/text.h"
#include "daemon/collect/model/fatal.h"
#include "daemon/collect/model/sample.h"
#include "daemon/sys/cgroup.h"
#include "daemon/sys/pidfd.h"

#include <bsd/string.h>
#include <sys/wait.h>

/*
 * Has OOM kills count from now if there has been one somewhere, or the process has been moved to
 * another cgroup. A process whose memory has gone may be the victim, and keeps its old count.
 */
static void read_oom_kills(struct process *process, bool has_changed)
{
	struct process_death *death = &process->death;
	const char *cgroups = process->cgroups;

	if (!cgroups || (!has_changed && death->cgroups && text_equal(cgroups, death->cgroups)))
		return;
	struct cgroup_oom oom = cgroup_read_oom(cgroups, process->target.dir, process->target.pid);

	if (death->cgroups && !remote_file_alive(process->target.mem_fd))
		return;
	free(death->cgroups);
	death->cgroups = xstrdup(cgroups);
	death->oom_kills = oom.kills;
}

void deaths_begin(const struct ways *ways, struct process *process)
{
	if (ways->kernel)
		return;
	fd_release(&process->death.pidfd);
	process->death.pidfd = pidfd_create(process->target.pid);
	process->cgroups = process->cgroups ?: cgroup_list(process->target.dir);
	read_oom_kills(process, true);
}

void deaths_forget(struct process *process)
{
	fd_release(&process->death.pidfd);
	free(process->death.cgroups);
}

void deaths_review(struct ways *ways)
{
	if (ways->kernel)
		return;
	uint64_t oom_kills = cgroup_all_oom_kills();
	bool has_changed = oom_kills != ways->sampling->oom_kills;

	ways->sampling->oom_kills = oom_kills;
	MAP_EACH(slot, &ways->sampling->processes) {
		struct process *process = slot->value;

		if (process->is_sampled)
			read_oom_kills(process, has_changed);
		hold_keep_up(&ways->sampling->hold);
	}
}

static void sample_last(struct sampling *sampling, struct thread *thread, enum sample_flag flag)
{
	struct registers regs;

	if (!remote_file_alive(thread->process->target.mem_fd) ||
	    !registers_get(thread->tid, &regs))
		return;
	sample_copy_stopped(sampling, thread, &regs);
	sample_send(sampling, thread, (struct amounts){ 0 }, flag, 0);
}

static void record_coming_signal(struct sampling *sampling, struct thread *thread,
				 const siginfo_t *info)
{
	struct target *target = &thread->process->target;
	struct fatal_signal signal = { info->si_signo,
				       .has_sender = fatal_code_has_sender(info->si_code) };
	struct proc_stat sender;

	// The sender's pid is given in the namespace of the process.
	if (signal.has_sender && target->in_pid_namespace)
		return;
	if (signal.has_sender) {
		signal.sender_pid = info->si_pid;
		signal.sender_uid = info->si_uid;
		if (procfs_stat_of(info->si_pid, &sender))
			strlcpy(signal.sender_name, sender.name, sizeof(signal.sender_name));
	}
	if (signal.has_sender ? info->si_pid == target->pid && info->si_code == SI_TKILL
			      : fatal_signal_is_fault(signal.number))
		signal.raising_tid = thread->tid;
	fatal_record_signal(sampling, thread->process, &signal, clock_wall_ns());
}

void deaths_on_signal_stop(struct ways *ways, const struct stop *stop, struct thread *thread)
{
	struct proc_status status;
	siginfo_t info;

	if (!fatal_signal_is_likely(stop->signal, true) &&
	    !(fatal_signal_is_likely(stop->signal, false) && procfs_status_of(stop->tid, &status) &&
	      !(status.caught_signals & SIGNAL_BIT(stop->signal))))
		return;
	if (ways->kernel)
		kernel_capture_drain(ways->kernel);
	else if (stop_signal_info(stop->tid, &info))
		record_coming_signal(ways->sampling, thread, &info);
	sample_last(ways->sampling, thread, SAMPLE_SIGNALLED);
}

void deaths_on_exit_stop(struct ways *ways, struct thread *thread)
{
	if (!stop_exit_status(thread->tid))
		return;
	if (ways->kernel)
		kernel_capture_drain(ways->kernel);
	sample_last(ways->sampling, thread, SAMPLE_DYING);
}

/* Its parent may have been quicker to collect it. Returns -1 if nothing else tells. */
static int find_wait_status(const struct process *process, const struct change *end)
{
	int wait_status = end ? end->wait_status : pidfd_wait_status(process->death.pidfd);

	if (wait_status < 0 && process->totals.was_read_exiting && process->totals.stat.exit_status)
		return process->totals.stat.exit_status;
	return wait_status;
}

static void look_for_oom(const struct process *process, struct record_end *record)
{
	const struct process_death *death = &process->death;
	int status = record->wait_status;

	if (!death->cgroups ||
	    (status >= 0 && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)))
		return;
	struct cgroup_oom oom =
		cgroup_read_oom(death->cgroups, process->target.dir, process->target.pid);

	record->is_near_oom = oom.kills > death->oom_kills;
	record->limit_bytes = record->is_near_oom ? oom.limit_bytes : 0;
}

void deaths_record(struct ways *ways, struct process *process, int wait_status,
		   const struct change *end)
{
	struct kernel_capture *kernel = ways->kernel;
	struct change untaken;

	// A look or a stop can find the end before its report has been taken.
	if (!end && kernel && kernel_capture_find_end(kernel, process->target.pid, &untaken))
		end = &untaken;
	if (wait_status < 0)
		wait_status = find_wait_status(process, end);
	struct record_end record = {
		{ .type = RECORD_END, .image = process->target.image },
		clock_wall_ns() - (end ? clock_monotonic_ns() - end->time_ns : 0),
		.wait_status = wait_status,
		.is_oom_victim = end && end->is_oom_victim,
		.sees_signals = end || process->way == WAY_HELD,
	};

	if (wait_status >= 0 && WIFSIGNALED(wait_status))
		process_record_event(process, LIFE_KILL, WTERMSIG(wait_status), record.time_ns);
	else
		process_record_event(process, LIFE_EXIT,
				     wait_status < 0 ? -1 : WEXITSTATUS(wait_status),
				     record.time_ns);
	if (!process->is_sampled)
		return;
	look_for_oom(process, &record);
	link_write(process->target.link, &record.header, sizeof(record));
}
