#include "daemon/collect/model/sample.h"

#include "daemon/ptrace/restart.h"

/* A process this new may be gone soon, and with it what the reader needs to name its code. */
#define YOUTH_NS NS_PER_S

static struct identity *find_identity(void *context, pid_t inner_tid)
{
	struct thread *thread = map_get(&((struct process *)context)->threads, (uint64_t)inner_tid);

	return thread ? &thread->stack.identity : NULL;
}

static struct stack_source source_of(const struct sampling *sampling, struct thread *thread)
{
	struct process *process = thread->process;

	return (struct stack_source){
		.tid = thread->tid,
		.mem_fd = process->target.mem_fd,
		.plan = &process->discovery.plan,
		.settled = &process->settled,
		.anchors = process->anchors,
		.memory = &thread->stack,
		.others = { find_identity, process },
		.wants_context = sampling->wants_context,
		.wants_native = sampling->settings.native,
	};
}

void sample_copy_stopped(struct sampling *sampling, struct thread *thread,
			 const struct registers *regs)
{
	struct stack_source source = source_of(sampling, thread);

	thread->stack.identity.pthread = registers_pthread(regs) ?: thread->stack.identity.pthread;
	stack_copy_still(sampling->copy, &source, registers_for_unwinding(regs),
			 CAPTURE_STACK_BYTES, 0);
}

void sample_copy_asleep(struct sampling *sampling, struct thread *thread, char state)
{
	struct stack_source source = source_of(sampling, thread);
	struct stack_copy *copy = sampling->copy;
	struct proc_syscall entry;
	bool is_known = thread_read_syscall(thread, &entry);
	struct captured_registers registers = { is_known ? entry.pc : 0,
						.sp = is_known ? entry.sp : 0 };

	// The native stack shows whether it waits for a GPU.
	stack_copy_still(copy, &source, registers,
			 thread->process->uses_gpu ? CAPTURE_STACK_BYTES : 0,
			 SAMPLE_UNSTOPPED | SAMPLE_ASLEEP);
	thread_set_fragile(thread, is_known && restart_call_is_fragile(entry.call));
	if (!is_known || copy->flags & SAMPLE_TORN)
		return;
	copy->wait = (struct captured_wait){ entry.call, .state = (uint64_t)state };
	memcpy(copy->wait.arguments, entry.arguments, sizeof(entry.arguments));
}

bool sample_copy_running(struct sampling *sampling, struct thread *thread, uint64_t pc)
{
	struct stack_source source = source_of(sampling, thread);

	return stack_copy_running(sampling->copy, &source, pc);
}

bool sample_copy_at_tick(struct sampling *sampling, struct thread *thread,
			 struct captured_registers registers)
{
	struct stack_source source = source_of(sampling, thread);
	bool still = stack_copy_running(sampling->copy, &source, registers.pc);

	// The native stack goes with those registers only if the thread stays in one function, as
	// one does that was at the same depth a whole tick earlier.
	if (source.wants_native && still && registers.sp && registers.sp == thread->tick_sp)
		stack_copy_native(sampling->copy, &source, registers);
	thread->tick_sp = registers.sp;
	return still;
}

struct amounts sample_weigh(struct sampling *sampling, struct thread *thread, int64_t period_ns,
			    int64_t counted_ns)
{
	struct amounts amounts = account_take_queued(&thread->account, thread->sched.queued_ns);

	amounts.user_ns = (uint64_t)account_tick(&thread->account, period_ns, counted_ns,
						 sampling->scheduler_tick_ns);
	return amounts;
}

static void count_cpu(struct sampling *sampling, struct thread *thread, struct amounts amounts)
{
	int64_t cpu_ns = (int64_t)(amounts.user_ns + amounts.system_ns);

	sampling->governor.sampled_ns += cpu_ns;
	thread->process->totals.charged_cpu_ns += cpu_ns;
}

bool sample_send_at(struct sampling *sampling, struct thread *thread, struct amounts amounts,
		    enum sample_flag flags, uint32_t memos, int64_t time_ns)
{
	struct process *process = thread->process;
	struct link *link = process->target.link;
	struct stack_copy *copy = sampling->copy;
	struct record_sample sample = {
		.header = thread_record(thread, RECORD_SAMPLE),
		.amounts = account_charge(&thread->account, amounts, sampling->now_ns),
		.time_ns = time_ns,
		.pthread = thread->stack.identity.pthread,
		.flags = flags,
		.memos = memos,
	};

	stack_copy_learn(copy, &thread->stack);
	// The CPU time of a sample that finds no room comes back through the process's totals.
	if (!stack_copy_send(copy, link, sample)) {
		link->overruns += (flags & SAMPLE_CPU) != 0;
		return false;
	}
	count_cpu(sampling, thread, amounts);
	sampling->governor.samples++;
	sampling->governor.young_samples +=
		(thread->is_born &&
		 governor_is_young(&sampling->governor, thread->account.cpu_ns)) ||
		(copy->codes.count && governor_allows_learning(&sampling->governor));
	thread->memos |= memos;
	link->has_fresh_code |=
		copy->codes.count && sampling->now_ns - process->discovery.since_ns < YOUTH_NS;
	// A new thread may be gone soon too, and with it its name.
	link->has_fresh_code |= !thread->has_been_sampled;
	thread->has_been_sampled = true;
	link_wake_if_due(link, sampling->now_ns);
	return !(copy->flags & SAMPLE_TORN);
}

bool sample_send(struct sampling *sampling, struct thread *thread, struct amounts amounts,
		 enum sample_flag flags, uint32_t memos)
{
	// Asking after the copy, and not before, keeps the stop short and leaves no moment
	// uncovered.
	if (!target_keeps_user(&thread->process->target, thread->tid))
		stack_copy_reset(sampling->copy, SAMPLE_TORN);
	return sample_send_at(sampling, thread, amounts, flags, memos, clock_wall_ns());
}

bool sample_again(struct sampling *sampling, struct thread *thread, enum memo memo,
		  struct amounts amounts)
{
	struct account account = thread->account;
	struct record_again again = { thread_record(thread, RECORD_AGAIN),
				      account_charge(&account, amounts, sampling->now_ns), memo };

	if (!link_offer(thread->process->target.link, &again.header, sizeof(again)))
		return false;
	thread->account = account;
	count_cpu(sampling, thread, amounts);
	return true;
}
