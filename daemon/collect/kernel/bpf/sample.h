/* The program that a thread's own perf events run: at a tick of its clock, and at a page fault. */
#pragma once

#include "daemon/collect/kernel/bpf/states.h"

#define NS_PER_MS INT64_C(1000000)
/* Whatever a stack costs to copy, the thread runs for this many times as long before the next. */
#define REST_PER_COST 10
/* No copy takes longer, unless a hypervisor has taken the CPU away meanwhile. */
#define LONGEST_COST_NS NS_PER_MS
#define DUMPABLE_MASK 3
#define MM_ANONPAGES 1

/* A burst of faults is sampled after this many pages, and then after twice as many each time. */
#define FIRST_FAULT_PAGES 8
#define MOST_DOUBLINGS 14
/* It stops doubling for so many samples at each step, if the budget of one a period allows. */
#define SAMPLES_PER_DOUBLING 16
#define BURST_GAP_NS (4 * NS_PER_MS)
#define PERIODS_PER_BURST 6
/* A fault that adds at least this much memory has brought in a huge page. */
#define HUGE_PAGE_BYTES (INT64_C(2) << 20)

static __always_inline struct kernel_thread *thread_of(uint64_t cookie)
{
	return bpf_map_lookup_elem(&threads, &cookie);
}

static __always_inline struct kernel_image *image_of(uint64_t cookie)
{
	cookie -= cookie_tid(cookie);
	return bpf_map_lookup_elem(&images, &cookie);
}

static __always_inline bool is_dumpable(struct task_struct *task)
{
	struct mm_struct___bitmap *bitmap = (void *)task->mm;

	if (bpf_core_field_exists(task->exec_state))
		return task->exec_state->dumpable == TASK_DUMPABLE_OWNER;
	if (bpf_core_field_exists(bitmap->flags))
		return (bitmap->flags.__mm_flags[0] & DUMPABLE_MASK) == TASK_DUMPABLE_OWNER;
	return (task->mm->flags & DUMPABLE_MASK) == TASK_DUMPABLE_OWNER;
}

/*
 * The events go at an exec, but only after the new memory has come. And the tracer learns of a
 * change of user only some time later.
 */
static __always_inline bool may_read(struct task_struct *task, uint32_t uid)
{
	const struct cred *cred = task->cred;

	if (!task->mm || BPF_CORE_READ_BITFIELD(task, in_execve))
		return false;
	return !uid || (cred->uid.val == uid && cred->euid.val == uid && cred->suid.val == uid &&
			cred->fsuid.val == uid && is_dumpable(task));
}

static __always_inline void copy_native_stack(struct scratch *s, const struct kernel_seat *seat)
{
	uint64_t sp = s->tick.sp;
	// The C library puts a thread's descriptor at the top of its stack, unless it is the main
	// one.
	uint64_t whole_bytes = MIN(MIN(s->thread.pthread - sp, s->image.main_stack_top - sp),
				   (uint64_t)CAPTURE_NATIVE_STACK_BYTES);

	if (seat->wants_native)
		copy_block(sp, whole_bytes, ITEM_STACK);
	else if (s->tick.cause == CAUSE_CLOCK)
		copy_block(sp, CAPTURE_STACK_BYTES, ITEM_STACK);
}

static __always_inline void copy_thread(struct scratch *s, const struct kernel_seat *seat)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!may_read(task, s->image.uid) ||
	    bpf_probe_read_kernel(s->registers, sizeof(s->registers),
				  (void *)bpf_task_pt_regs(task))) {
		s->tick.is_torn = true;
		return;
	}
	s->tick.pc = s->registers[REGISTER_PC];
	s->tick.sp = s->registers[REGISTER_SP];
	s->tick.fp = s->registers[REGISTER_FP];
	s->tick.spare = s->registers[REGISTER_SPARE];
	s->thread.pthread = task_pthread(task) ?: s->thread.pthread;
	s->depth = s->steps = s->interpreters = s->copied_bytes = 0;
	s->context = s->last_code = s->window_end = 0;
	s->serial++;
	begin_clues(s);
	take_thread(s);
	if (s->tick.is_torn) {
		s->thread.state = 0;
		s->thread.failed_searches = 0;
		return;
	}
	if (seat->wants_context && s->context)
		s->tick.context_variables = peek(s->context + s->image.plan.context_variables, 8);
	if (s->chase.frame_count)
		take_clues();
	copy_native_stack(s, seat);
}

int send_sample(uint64_t cookie, enum tick_cause cause, int in_kernel, int64_t clock_ns,
		int64_t now_ns);

__noinline int send_sample(uint64_t cookie, enum tick_cause cause, int in_kernel, int64_t clock_ns,
			   int64_t now_ns)
{
	struct kernel_thread *thread = thread_of(cookie);
	struct kernel_image *image = image_of(cookie);
	struct task_struct *task = bpf_get_current_task_btf();
	struct kernel_board *shared = only_value(&board);
	struct scratch *s = only_value(&scratch);

	if (!s || !shared || !thread || !image)
		return 0;
	struct kernel_seat *seat = &shared->seats[cookie_seat(cookie)];

	s->tick = (struct kernel_tick){
		cookie,
		now_ns,
		clock_ns,
		.cpu_ns = (int64_t)task->se.sum_exec_runtime,
		.queued_ns = (int64_t)task->sched_info.run_delay,
		.touched_bytes = thread->touched_bytes,
		.overruns = thread->overruns,
		.cause = (uint8_t)cause,
		.in_kernel = (uint8_t)in_kernel,
	};
	s->piece = (struct kernel_piece){ bpf_get_smp_processor_id(), .is_first = true };
	s->used_bytes = 0;
	s->has_overrun = false;
	if (cause != CAUSE_BURST_END) {
		s->image = *image;
		s->thread = *thread;
		copy_thread(s, seat);
		*thread = s->thread;
	}
	struct kernel_item *room = item_room(s);
	int64_t cost_ns = (int64_t)bpf_ktime_get_ns() - now_ns;

	s->tick.pthread = thread->pthread;
	s->tick.cost_ns = (uint32_t)cost_ns;
	*(struct kernel_tick *)(room + 1) = s->tick;
	item_add(s, room, (struct kernel_item){ ITEM_TICK, .bytes = sizeof(s->tick) });
	s->piece.is_last = true;
	// The tracer waits for a clock's first tick, to give the clock its lasting period.
	if (!s->has_overrun)
		send_piece(s, take_request(&seat->wakes_for_sample) ||
				      (cause == CAUSE_CLOCK && !thread->has_ticked));
	thread->overruns += s->has_overrun && cause == CAUSE_CLOCK;
	// A clock keeps its short first period until the tracer comes to change it.
	if (cause != CAUSE_CLOCK)
		return 0;
	thread->not_before_ns =
		now_ns + MAX(REST_PER_COST * MIN(cost_ns, LONGEST_COST_NS), seat->shortest_gap_ns);
	// The more threads are busy, the more of their faults can be afforded.
	seat->faults_paid_ns = MAX(seat->faults_paid_ns - (seat->period_ns >> 1), 0);
	return 0;
}

static __always_inline void on_tick(struct event_context *context, uint64_t cookie)
{
	struct kernel_thread *thread = thread_of(cookie);
	int64_t now_ns = (int64_t)bpf_ktime_get_ns();
	bool in_kernel = (int64_t)context->registers[REGISTER_PC] < 0;
	struct bpf_perf_event_value clock;

	if (!thread || bpf_perf_prog_read_value((void *)context, &clock, sizeof(clock)))
		return;
	if (now_ns < thread->not_before_ns)
		return;
	send_sample(cookie, CAUSE_CLOCK, in_kernel, (int64_t)clock.counter, now_ns);
	thread->has_ticked = true;
}

static __always_inline int64_t anonymous_pages(struct mm_struct *mm)
{
	struct mm_struct___atomic *older = (void *)mm;

	// The verifier of such a kernel refuses a plain read from an array of these.
	if (bpf_core_field_exists(older->rss_stat))
		return BPF_CORE_READ(older, rss_stat.count[MM_ANONPAGES].counter);
	return mm->rss_stat[MM_ANONPAGES].count;
}

/* The event does not tell the size of a page, but a huge one shows as a jump in resident memory. */
static __always_inline uint64_t count_touched_bytes(struct kernel_thread *thread,
						    struct kernel_image *image, int64_t page_bytes)
{
	struct task_struct *task = bpf_get_current_task_btf();
	int64_t pages = anonymous_pages(task->mm);
	uint64_t faults = thread->has_faulted ? task->min_flt - thread->faults : 1;
	uint64_t bytes = faults * (uint64_t)page_bytes;
	int64_t more_bytes =
		image->anonymous_pages
			? (pages - image->anonymous_pages) * page_bytes - (int64_t)bytes
			: 0;

	image->anonymous_pages = pages;
	thread->faults = task->min_flt;
	thread->has_faulted = true;
	if (more_bytes < HUGE_PAGE_BYTES * 3 / 4)
		return bytes;
	return bytes + MIN((uint64_t)(more_bytes + HUGE_PAGE_BYTES / 4) / HUGE_PAGE_BYTES, faults) *
			       (uint64_t)(HUGE_PAGE_BYTES - page_bytes);
}

/* Chooses when the next fault is sampled: soon at first, and later as the budget is used up. */
static __always_inline void set_next_fault(struct kernel_thread *thread,
					   const struct kernel_seat *seat, uint32_t page_bytes,
					   int64_t now_ns)
{
	uint64_t debt_ns = (uint64_t)MAX(seat->faults_paid_ns - now_ns, 0);
	uint64_t doublings = MIN(debt_ns / (uint64_t)(SAMPLES_PER_DOUBLING * seat->period_ns),
				 thread->burst_samples);
	uint64_t usual_bytes = (uint64_t)FIRST_FAULT_PAGES * page_bytes
			       << MIN(doublings, MOST_DOUBLINGS);

	thread->next_touched_bytes =
		thread->touched_bytes + usual_bytes / 2 + bpf_get_prandom_u32() % usual_bytes;
}

static __always_inline void on_fault(uint64_t cookie)
{
	struct kernel_thread *thread = thread_of(cookie);
	struct kernel_image *image = image_of(cookie);
	struct kernel_board *shared = only_value(&board);
	int64_t now_ns = (int64_t)bpf_ktime_get_ns();

	if (!thread || !image || !shared)
		return;
	struct kernel_seat *seat = &shared->seats[cookie_seat(cookie)];

	// After a pause, faults are likely to come from another line.
	if (now_ns - thread->faulted_ns > BURST_GAP_NS &&
	    now_ns - thread->burst_ns > PERIODS_PER_BURST * seat->period_ns) {
		if (thread->burst_samples > 1 && thread->touched_bytes > thread->sent_touched_bytes)
			send_sample(cookie, CAUSE_BURST_END, false, 0, now_ns);
		thread->burst_ns = now_ns;
		thread->burst_samples = 0;
		set_next_fault(thread, seat, shared->page_bytes, now_ns);
	}
	thread->faulted_ns = now_ns;
	thread->touched_bytes += count_touched_bytes(thread, image, shared->page_bytes);
	if (thread->touched_bytes < thread->next_touched_bytes)
		return;
	send_sample(cookie, CAUSE_FAULT, false, 0, now_ns);
	thread->sent_touched_bytes = thread->touched_bytes;
	thread->burst_samples += thread->burst_samples < MOST_DOUBLINGS;
	seat->faults_paid_ns =
		MIN(MAX(seat->faults_paid_ns, now_ns) + seat->period_ns,
		    now_ns + (MOST_DOUBLINGS + 1) * SAMPLES_PER_DOUBLING * seat->period_ns);
	set_next_fault(thread, seat, shared->page_bytes, now_ns);
}

/* One program serves both events, since the verifier takes its time over each. */
SEC("perf_event")
int on_event(struct event_context *context)
{
	uint64_t cookie = bpf_get_attach_cookie(context);

	if (cookie & COOKIE_OF_FAULTS)
		on_fault(cookie & ~COOKIE_OF_FAULTS);
	else
		on_tick(context, cookie);
	// This keeps the kernel from writing a record, or raising a signal.
	return 0;
}
