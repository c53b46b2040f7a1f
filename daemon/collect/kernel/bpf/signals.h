/*
 * The programs that report a signal which may end a followed process, and that sample its threads
 * as they take it. Every signal on the machine runs them, so each returns after one look-up unless
 * the process is followed. Their tracepoints have no types, so that they load on a kernel which
 * lacks them; for that reason they read the kernel's structures with BPF_CORE_READ.
 */
#pragma once

#include "daemon/collect/kernel/bpf/family.h"
#include "daemon/collect/kernel/bpf/sample.h"

/* The kernel passes these in place of a siginfo: the running task sends it, or the kernel. */
#define SEND_SIG_NOINFO 0
#define SEND_SIG_PRIV 1
/* The outcomes of a signal that will reach its process. */
#define TRACE_SIGNAL_DELIVERED 0
#define TRACE_SIGNAL_LOSE_INFO 4
#define MOST_SIGNALS 64
/* A program that handles its own faults, as a virtual machine does, may have thousands a second. */
#define SAME_SIGNAL_AFTER_NS (100 * NS_PER_MS)
#define MOST_CGROUP_LEVELS 32
#define UNLIMITED_PAGES (UINT64_C(1) << 40)

static __always_inline bool has_handler(struct task_struct *task, int number)
{
	const char *action = (const char *)BPF_CORE_READ(task, sighand) +
			     bpf_core_field_offset(struct sighand_struct, action) +
			     (uint64_t)(number - 1) * bpf_core_type_size(struct k_sigaction);

	return BPF_CORE_READ((const struct k_sigaction *)action, sa.sa_handler);
}

/* The cgroup may be removed as soon as the process has gone, so its files would come too late. */
static __always_inline void find_limit(struct fatal_signal *signal, struct task_struct *task,
				       uint64_t page_bytes)
{
	if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id))
		return;
	const char *states = (const char *)BPF_CORE_READ(task, cgroups) +
			     bpf_core_field_offset(struct css_set, subsys);
	const char *cgroup = NULL;
	int64_t least_room = INT64_MAX;

	bpf_probe_read_kernel(&cgroup, sizeof(cgroup),
			      states + bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id) *
					       sizeof(cgroup));
	const struct page_counter *counter =
		(const void *)(cgroup + bpf_core_field_offset(struct mem_cgroup, memory));

	for (int level = 0; level < MOST_CGROUP_LEVELS && counter; level++) {
		uint64_t limit = BPF_CORE_READ(counter, max);
		uint64_t used = (uint64_t)BPF_CORE_READ(counter, usage.counter);

		if (limit < UNLIMITED_PAGES && (int64_t)(limit - used) < least_room) {
			least_room = (int64_t)(limit - used);
			signal->limit_bytes = limit * page_bytes;
			signal->used_bytes = used * page_bytes;
		}
		counter = BPF_CORE_READ(counter, parent);
	}
}

static __always_inline void find_sender(struct fatal_signal *signal, uint64_t info,
					struct task_struct *task, const struct kernel_board *shared)
{
	struct task_struct *running = (void *)bpf_get_current_task();
	int code = info > SEND_SIG_PRIV ? BPF_CORE_READ((struct kernel_siginfo *)info, si_code) : 0;

	signal->has_sender = info != SEND_SIG_PRIV && fatal_code_has_sender(code);
	if (signal->has_sender) {
		struct task_struct *leader = BPF_CORE_READ(running, group_leader);

		signal->sender_pid = id_of(leader, shared);
		signal->sender_uid = (uint32_t)bpf_get_current_uid_gid();
		BPF_CORE_READ_STR_INTO(&signal->sender_name, leader, comm);
	}
	// A timer or a terminal raises its signal in whichever thread happens to run.
	if (signal->has_sender ? BPF_CORE_READ(running, signal) == BPF_CORE_READ(task, signal)
			       : fatal_signal_is_fault(signal->number) && running == task)
		signal->raising_tid = id_of(running, shared);
}

SEC("raw_tp/signal_generate")
int on_signal(const uint64_t *arguments)
{
	struct task_struct *task = (void *)arguments[2];
	int number = (int)arguments[0], outcome = (int)arguments[4];
	struct kernel_board *shared = only_value(&board);

	if (!shared || number < 1 || number > MOST_SIGNALS ||
	    !fatal_signal_is_likely(number, false) ||
	    (outcome != TRACE_SIGNAL_DELIVERED && outcome != TRACE_SIGNAL_LOSE_INFO))
		return 0;
	struct change change = { .kind = CHANGE_SIGNAL,
				 .pid = id_of(BPF_CORE_READ(task, group_leader), shared),
				 .signal.number = number };
	struct kernel_followed *process = bpf_map_lookup_elem(&followed, &change.pid);

	if (!is_followed(process, shared) ||
	    !fatal_signal_is_likely(number, has_handler(task, number)))
		return 0;
	int64_t now_ns = (int64_t)bpf_ktime_get_ns();

	find_sender(&change.signal, arguments[1], task, shared);
	if (process->signal == number && process->sender_pid == change.signal.sender_pid &&
	    now_ns - process->signal_ns < SAME_SIGNAL_AFTER_NS)
		return 0;
	if (number == FATAL_SIGKILL && !change.signal.has_sender)
		find_limit(&change.signal, task, shared->page_bytes);
	process->signal = process->undelivered_signal = number;
	process->sender_pid = change.signal.sender_pid;
	process->signal_ns = now_ns;
	report(seat_of(process, shared), &change);
	return 0;
}

/* When a process ends, whatever the reason, each thread that is still alive takes a SIGKILL. */
SEC("raw_tp/signal_deliver")
int on_delivery(const uint64_t *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct kernel_board *shared = only_value(&board);
	int number = (int)arguments[0];

	if (!shared || (number == FATAL_SIGKILL && !task->signal->group_exit_code))
		return 0;
	int32_t pid = id_of(task->group_leader, shared);
	struct kernel_followed *process = bpf_map_lookup_elem(&followed, &pid);

	if (!is_followed(process, shared) || !process->image ||
	    (number != FATAL_SIGKILL && number != process->undelivered_signal))
		return 0;
	uint32_t seat = process->owner % KERNEL_SEATS;
	void *ring = ring_of(seat);

	process->undelivered_signal = 0;
	// The stacks of many threads must leave room for the report of their end.
	if (ring && bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) <
			    bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) / 2)
		send_sample(cookie_of(seat, process->image, id_of(task, shared)),
			    number == FATAL_SIGKILL ? CAUSE_DYING : CAUSE_SIGNAL, false, 0,
			    (int64_t)bpf_ktime_get_ns());
	return 0;
}
