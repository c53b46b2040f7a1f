/*
 * The programs that report births, execs and exits. Every task on the machine runs them, so each
 * returns after one look-up unless the task's process is followed. None reads a process's memory.
 */
#pragma once

#include "daemon/collect/kernel/bpf/maps.h"

#define MOST_NAMESPACE_LEVELS 33

/* A thread's id in the tracer's pid namespace; 0 if it has none there. */
static __noinline int32_t id_of(struct task_struct *task, const struct kernel_board *shared)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	const char *number = (const char *)pid + bpf_core_field_offset(pid->numbers);
	uint32_t levels = BPF_CORE_READ(pid, level) + 1;

	for (uint32_t level = 0; level < MOST_NAMESPACE_LEVELS && level < levels; level++) {
		const struct upid *upid =
			(const void *)(number + (uint64_t)level * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(upid, ns, ns.inum) == shared->pid_namespace)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

static __always_inline struct kernel_seat *seat_of(const struct kernel_followed *process,
						   struct kernel_board *shared)
{
	return &shared->seats[process->owner % KERNEL_SEATS];
}

/* An entry outlasts the tracer that made it. `process` may be NULL. */
static __always_inline bool is_followed(const struct kernel_followed *process,
					struct kernel_board *shared)
{
	return process && seat_of(process, shared)->owner == process->owner;
}

static __always_inline void report(struct kernel_seat *seat, const struct change *change)
{
	void *ring = ring_of(seat->owner % KERNEL_SEATS);
	struct {
		struct kernel_piece piece;
		struct change change;
	} record = { { .is_change = true }, *change };

	record.change.time_ns = (int64_t)bpf_ktime_get_ns();
	if (!ring || bpf_ringbuf_output(ring, &record, sizeof(record),
					wake_flag(ring, take_request(&seat->wakes_for_change))))
		seat->has_lost_changes = true;
}

SEC("tp_btf/sched_process_fork")
int on_fork(const uint64_t *arguments)
{
	struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];
	struct kernel_board *shared = only_value(&board);
	struct change change = { .kind = CHANGE_THREAD_BORN };

	if (!shared)
		return 0;
	change.pid = id_of(parent->group_leader, shared);
	const struct kernel_followed *process = bpf_map_lookup_elem(&followed, &change.pid);

	if (!is_followed(process, shared))
		return 0;
	struct kernel_seat *seat = seat_of(process, shared);

	change.id = id_of(child, shared);
	// The child is followed from this moment, so that it cannot make another unseen.
	if (child->signal != parent->signal) {
		change.kind = CHANGE_CHILD_BORN;
		if (!seat->follows_children ||
		    bpf_map_update_elem(&followed, &change.id,
					&(struct kernel_followed){ process->owner }, BPF_ANY))
			return 0;
	}
	report(seat, &change);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(const uint64_t *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct kernel_board *shared = only_value(&board);
	struct change change = { .kind = CHANGE_EXEC };

	if (!shared)
		return 0;
	change.pid = change.id = id_of(task, shared);
	struct kernel_followed *process = bpf_map_lookup_elem(&followed, &change.pid);

	if (!is_followed(process, shared))
		return 0;
	process->inherited_rss_pages = (int64_t)task->signal->maxrss;
	process->image = 0;
	report(seat_of(process, shared), &change);
	return 0;
}

static __always_inline void describe_end(struct change *change, struct task_struct *task,
					 int64_t inherited_rss_pages)
{
	struct signal_struct *signal = task->signal;
	struct task_struct *leader = task->group_leader;

	change->kind = CHANGE_ENDED;
	change->wait_status = signal->group_exit_code ?: task->exit_code;
	change->is_oom_victim = BPF_CORE_READ(signal, oom_mm) != NULL;
	// A thread's time is added to the sum once it has been released, which a leader is last.
	change->cpu_ns = (int64_t)(signal->sum_sched_runtime + task->se.sum_exec_runtime +
				   (leader != task ? leader->se.sum_exec_runtime : 0));
	change->children_cpu_ns = (int64_t)(signal->cutime + signal->cstime);
	if (inherited_rss_pages >= 0 && signal->maxrss > (uint64_t)inherited_rss_pages)
		change->max_rss_pages = signal->maxrss;
}

SEC("tp_btf/sched_process_exit")
int on_exit(const uint64_t *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct kernel_board *shared = only_value(&board);
	struct change change = { .kind = CHANGE_THREAD_ENDED };

	if (!shared)
		return 0;
	change.pid = id_of(task->group_leader, shared);
	const struct kernel_followed *process = bpf_map_lookup_elem(&followed, &change.pid);

	if (!process)
		return 0;
	struct kernel_seat *seat = seat_of(process, shared);
	int64_t inherited_rss_pages = process->inherited_rss_pages;

	if (!is_followed(process, shared)) {
		bpf_map_delete_elem(&followed, &change.pid);
		return 0;
	}
	change.id = id_of(task, shared);
	// Several threads may each find that none is left alive, but only one can delete the entry.
	if (!task->signal->live.counter && !bpf_map_delete_elem(&followed, &change.pid))
		describe_end(&change, task, inherited_rss_pages);
	report(seat, &change);
	return 0;
}
