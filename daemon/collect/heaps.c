#include "daemon/collect/heaps.h"

#include "common/base/text.h"
#include "daemon/collect/model/ask.h"
#include "daemon/heap/sampler.h"
#include "daemon/sys/perf.h"

#include <bsd/string.h>
#include <sys/syscall.h>

#define MOST_ASKED_THREADS 64
#define ASK_RUNNING_EVERY_NS (2 * NS_PER_MS)
#define ASK_SLEEPING_EVERY_NS (100 * NS_PER_MS)
/* A process that uses this much CPU time without a stop is given up. */
#define MOST_UNSTOPPED_CPU_NS (5 * NS_PER_S)

static pid_t find_thread(void *context, uint64_t pthread, pid_t inner_tid)
{
	const struct process *process = context;
	const struct thread *thread = map_get(&process->threads, (uint64_t)inner_tid);

	if (thread || inner_tid)
		return thread ? thread->tid : TID_OF_ANY_THREAD;

	MAP_EACH(slot, &process->threads) {
		thread = slot->value;
		if (pthread && thread->stack.identity.pthread == pthread)
			return thread->tid;
	}
	return TID_OF_ANY_THREAD;
}

static void pass_on_note(struct sampling *sampling, struct process *process)
{
	char note[sizeof(process->heap_note)];

	strlcpy(note, process->heap ? heap_sampler_note(process->heap) : "", sizeof(note));
	if (text_equal(note, process->heap_note))
		return;
	memcpy(process->heap_note, note, sizeof(note));
	if (process->is_sampled)
		process_report(sampling, process, PROCESS_SAMPLING);
}

/* Why no thread of it can ever be stopped, or NULL. */
static const char *find_refusal(const struct sampling *sampling, const struct process *process,
				struct error *err)
{
	char tracer[NOTE_BYTES];

	if (sampling->settings.nonblocking)
		return "that takes ptrace for one stop, which --nonblocking forbids";
	if (!hold_is_allowed(err))
		return err->message;
	if (!target_describe_other_tracer(&process->target, tracer, sizeof(tracer)))
		return NULL;
	error_set(err, ERR_DENIED, "that takes ptrace, and it is %s", tracer);
	return err->message;
}

void heaps_end(struct sampling *sampling, struct process *process)
{
	if (!process->heap)
		return;
	heap_sampler_destroy(process->heap, sampling->now_ns);
	process->heap = NULL;
	sampling->heap_samplers--;
	pass_on_note(sampling, process);
}

void heaps_follow_settings(struct sampling *sampling, struct process *process,
			   const struct process *parent)
{
	const struct target *target = &process->target;
	struct heap_process facts = { target->pid,  target->dir,   target->mem_fd,
				      target->link, target->image, &process->discovery.plan,
				      find_thread,  process,	   sampling->filters };
	struct error err;

	// What stood in the way last time may have gone.
	if (!sampling->settings.heap || (process->heap && heap_sampler_is_refused(process->heap)))
		heaps_end(sampling, process);
	if (!sampling->settings.heap || process->heap)
		return;
	process->heap = parent && parent->heap
				? heap_sampler_inherit(&facts, parent->heap, sampling->now_ns)
				: NULL;
	if (!process->heap)
		process->heap = heap_sampler_create(
			&facts, &sampling->heap_budget, &sampling->settings,
			find_refusal(sampling, process, &err), sampling->now_ns);
	if (process->anchors)
		heap_sampler_on_anchors(process->heap, process->anchors);
	sampling->heap_samplers++;
	process->heap_due_ns = process->heap_ask_ns = process->heap_unstopped_cpu_ns = 0;
	process->heap_seen_cpu_ns = process->totals.charged_cpu_ns;
	pass_on_note(sampling, process);
}

void heaps_drain(struct sampling *sampling, struct process *process)
{
	if (process->heap)
		heap_sampler_drain(process->heap, sampling->now_ns);
}

/* A held sleeper is stopped where it wakes. These two calls hide the mask that it wakes to. */
static bool ask_at_waking(struct sampling *sampling, struct thread *thread,
			  const struct proc_stat *stat)
{
	struct proc_syscall entry;

	return thread->process->way == WAY_HELD &&
	       !(stat->blocked_signals & SIGNAL_BIT(STOP_SIGNAL)) &&
	       thread_read_syscall(thread, &entry) && entry.call != SYS_rt_sigtimedwait &&
	       entry.call != SYS_rt_sigsuspend &&
	       hold_ask_at(&sampling->hold, thread->tid, STOP_FOR_HEAP, entry.pc);
}

/* True if the thread is running. */
static bool ask_thread(struct sampling *sampling, struct thread *thread)
{
	struct proc_stat stat;

	if (!thread || !thread_read_stat(thread, &stat))
		return false;
	if (stat.state == 'R' && ask_is_safe(sampling, thread, &stat) &&
	    hold_ask(&sampling->hold, thread->tid, STOP_FOR_HEAP, sampling->now_ns))
		return true;
	if (stat.state != 'R' && !ask_at_waking(sampling, thread, &stat) && thread->trigger->hurry)
		thread->trigger->hurry(sampling, thread);
	return stat.state == 'R';
}

static void ask_for_stop(struct sampling *sampling, struct process *process)
{
	struct thread *main_thread = map_get(&sampling->threads, (uint64_t)process->target.pid);
	bool is_running = ask_thread(sampling, main_thread);
	size_t asked = 1;

	VEC_EACH(thread, &sampling->awake)
		if ((*thread)->process == process && *thread != main_thread &&
		    asked++ < MOST_ASKED_THREADS)
			is_running |= ask_thread(sampling, *thread);
	MAP_EACH(slot, &process->threads) {
		struct thread *thread = slot->value;

		if (thread->is_dormant && thread != main_thread && asked++ < MOST_ASKED_THREADS)
			is_running |= ask_thread(sampling, thread);
	}
	process->heap_ask_ns = sampling->now_ns + (is_running || process->clockless_threads
							   ? ASK_RUNNING_EVERY_NS
							   : ASK_SLEEPING_EVERY_NS);
}

static int64_t step(struct sampling *sampling, struct process *process, bool ends_chunk)
{
	// A sample shows that a thread runs.
	int64_t ran_ns = process->totals.charged_cpu_ns - process->heap_seen_cpu_ns;
	bool has_run = ran_ns != 0;
	bool has_woken = (has_run || process->awake_threads) && !process->heap_saw_awake;

	process->heap_seen_cpu_ns = process->totals.charged_cpu_ns;
	if (ends_chunk || has_woken || sampling->now_ns >= process->heap_due_ns) {
		process->heap_saw_awake = has_run || process->awake_threads;
		process->heap_due_ns =
			heap_sampler_step(process->heap, sampling->now_ns, process->heap_saw_awake);
		pass_on_note(sampling, process);
	}
	if (!heap_sampler_wants_stop(process->heap)) {
		process->heap_unstopped_cpu_ns = 0;
		return process->heap_due_ns;
	}
	process->heap_unstopped_cpu_ns += ran_ns;
	if (process->heap_unstopped_cpu_ns > MOST_UNSTOPPED_CPU_NS) {
		heap_sampler_refuse(process->heap, "no thread of it can be stopped unnoticed, as "
						   "when it blocks or handles SIGURG");
		pass_on_note(sampling, process);
		return process->heap_due_ns;
	}
	if (has_run || sampling->now_ns >= process->heap_ask_ns)
		ask_for_stop(sampling, process);
	sampling->awaits_samples = true;
	return MIN(process->heap_due_ns, process->heap_ask_ns);
}

int64_t heaps_step(struct sampling *sampling, bool ends_chunk)
{
	bool awaited_samples = sampling->awaits_samples;
	int64_t due_ns = INT64_MAX;

	sampling->awaits_samples = false;
	for (struct map_slot *slot = NULL;
	     sampling->heap_samplers && (slot = map_next(&sampling->processes, slot));) {
		struct process *process = slot->value;
		int64_t own_due_ns =
			process->heap ? step(sampling, process, ends_chunk) : INT64_MAX;

		due_ns = MIN(due_ns, own_due_ns);
	}
	if (awaited_samples && !sampling->awaits_samples)
		hold_withdraw(&sampling->hold, STOP_FOR_HEAP, sampling->now_ns);
	return due_ns;
}

void heaps_on_stop(struct sampling *sampling, struct thread *thread)
{
	struct process *process = thread->process;

	if (!process->heap || !heap_sampler_wants_stop(process->heap))
		return;
	heap_sampler_on_stop(process->heap, thread->tid, sampling->now_ns);
	process->heap_due_ns = process->heap_ask_ns = 0;
}

bool heaps_are_starting(const struct sampling *sampling)
{
	MAP_EACH(slot, &sampling->processes) {
		const struct process *process = slot->value;

		if (process->heap && heap_sampler_is_starting(process->heap, sampling->now_ns))
			return true;
	}
	return false;
}
