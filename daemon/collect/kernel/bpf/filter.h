/* The program that copies one of a thread's seccomp filters. It runs only when the tracer asks. */
#pragma once

#include "daemon/collect/kernel/bpf/family.h"

#define MOST_FILTERS 512

/* A thread points to its newest filter, and each filter to the one before. */
static __always_inline int32_t copy_filter(struct task_struct *task, struct kernel_filter *copy)
{
	struct seccomp_filter *filter = BPF_CORE_READ(task, seccomp.filter);
	int32_t newer = BPF_CORE_READ(task, seccomp.filter_count.counter) - 1 - copy->index;

	if (newer < 0)
		return 0;
	if (newer > MOST_FILTERS)
		return -1;
	for (int32_t step = 0; step < MOST_FILTERS && step < newer; step++)
		filter = BPF_CORE_READ(filter, prev);
	// What the kernel runs is a translation. Beside it, it keeps the code as it was given.
	struct sock_fprog_kern *given = BPF_CORE_READ(filter, prog, orig_prog);
	uint64_t count = BPF_CORE_READ(given, len);

	if (!count || count > KERNEL_FILTER_STEPS ||
	    bpf_probe_read_kernel(copy->code, count * sizeof(*copy->code),
				  BPF_CORE_READ(given, filter)))
		return -1;
	return (int32_t)count;
}

SEC("iter/task")
int on_task(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct kernel_board *shared = only_value(&board);

	// Before Linux 6.1, an iterator that was made for one thread comes to every other too.
	if (task && shared && bpf_core_field_exists(task->seccomp.filter) &&
	    id_of(task, shared) == shared->filter.tid)
		shared->filter.count = copy_filter(task, &shared->filter);
	return 0;
}
