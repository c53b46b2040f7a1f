#include "daemon/tracer/sample.h"

#include "daemon/tracer/codes.h"
#include "daemon/tracer/target.h"

#include <string.h>

/* Without a stop, this many reads in a row must agree, out of at most that many. */
#define AGREEING_READS 3
#define MOST_READS 12
/* A process this new may be gone soon, and with it what the reader needs to name its code. */
#define YOUTH_NS NS_PER_S

struct scratch {
	struct pages pages;
	struct walk walks[2];
	struct code_copies copies;
	_Alignas(8) char stack[CAPTURE_NATIVE_STACK_BYTES];

	struct walk *walk;
	struct captured_registers registers;
	struct captured_wait wait;
	size_t stack_bytes;
	uint64_t context_variables;
	enum sample_flag flags;
};

struct scratch *scratch_create(void)
{
	struct scratch *scratch = aligned_alloc(_Alignof(struct scratch), sizeof(*scratch));

	if (!scratch)
		abort();
	return scratch;
}

static struct identity *find_identity(void *context, pid_t inner_tid)
{
	struct thread *thread = map_get(&((struct target *)context)->threads, (uint64_t)inner_tid);

	return thread ? &thread->identity : NULL;
}

static bool read_frames(struct recording *rec, struct thread *thread, struct remote *mem,
			struct remote_block *native_stack)
{
	struct identities others = { find_identity, thread->target };
	const struct capture_plan *plan = &thread->target->plan;
	struct scratch *scratch = rec->scratch;

	pages_begin(&scratch->pages, mem, &thread->hints, native_stack);
	if (!walk_thread(scratch->walk, &scratch->pages, plan, &thread->identity, &others))
		return false;
	// Only windows need this, and it lies on a page of each task's own.
	if (!rec->windows.len || !scratch->walk->context ||
	    !pages_read(&scratch->pages, scratch->walk->context + plan->context_variables,
			sizeof(raddr_t), &scratch->context_variables))
		scratch->context_variables = 0;
	return true;
}

static void begin(struct scratch *scratch, struct captured_registers registers,
		  enum sample_flag flags)
{
	scratch->walk = &scratch->walks[0];
	scratch->registers = registers;
	scratch->wait = (struct captured_wait){ 0 };
	scratch->stack_bytes = 0;
	scratch->flags = flags;
}

static void finish(struct scratch *scratch, struct thread *thread, struct remote *mem, bool whole)
{
	struct target *target = thread->target;

	if (!whole)
		scratch->walk->count = 0;
	codes_copy(&scratch->copies, scratch->walk, mem, &target->plan, &target->settled);
	// Only a stop proves that the thread's id still leads to the memory that the reader may
	// see.
	if ((scratch->flags & SAMPLE_UNSTOPPED) && !remote_file_alive(target->mem_fd)) {
		scratch->walk->count = 0;
		scratch->copies.count = scratch->copies.used_bytes = scratch->stack_bytes = 0;
		scratch->registers = (struct captured_registers){ 0 };
		scratch->wait = (struct captured_wait){ 0 };
		whole = false;
	}
	if (!whole)
		scratch->flags |= SAMPLE_TORN;
	else if (scratch->walk->attached)
		scratch->flags |=
			SAMPLE_ATTACHED | (scratch->walk->collecting ? SAMPLE_COLLECTING : 0);
}

/* The C library puts a thread's descriptor at the top of its stack, unless it is the main one. */
static size_t whole_stack_bytes(const struct thread *thread, raddr_t sp)
{
	return MIN(MIN(thread->identity.pthread - sp, thread->main_stack_top - sp),
		   (uint64_t)CAPTURE_NATIVE_STACK_BYTES);
}

/* With --native all of the native stack comes along, and otherwise `usual_bytes` of it. */
static void copy_still(struct recording *rec, struct thread *thread, size_t usual_bytes)
{
	struct remote_thread mem = remote_thread(thread->tid);
	struct scratch *scratch = rec->scratch;
	raddr_t sp = scratch->registers.sp;
	struct remote_block stack = { sp, scratch->stack,
				      rec->settings.native ? whole_stack_bytes(thread, sp)
							   : usual_bytes };
	bool wanted = sp && stack.bytes;
	bool whole = read_frames(rec, thread, &mem.remote, wanted ? &stack : NULL);

	scratch->stack_bytes = wanted ? stack.bytes - stack.bytes % 8 : 0;
	finish(scratch, thread, &mem.remote, whole);
}

void sample_copy_stopped(struct recording *rec, struct thread *thread, const struct registers *regs)
{
	begin(rec->scratch, registers_for_unwinding(regs), 0);
	thread->identity.pthread = registers_pthread(regs) ?: thread->identity.pthread;
	copy_still(rec, thread, CAPTURE_STACK_BYTES);
}

enum stack_worth sample_copy_frames(struct recording *rec, struct thread *thread,
				    const struct registers *regs)
{
	begin(rec->scratch, (struct captured_registers){ 0 }, 0);
	thread->identity.pthread = registers_pthread(regs) ?: thread->identity.pthread;
	copy_still(rec, thread, 0);
	if (rec->scratch->flags & SAMPLE_TORN)
		return STACK_TORN;
	return rec->scratch->copies.count ? STACK_FRESH : STACK_LASTING;
}

void sample_copy_asleep(struct recording *rec, struct thread *thread, char state)
{
	struct scratch *scratch = rec->scratch;
	struct proc_syscall entry;

	begin(scratch, (struct captured_registers){ 0 }, SAMPLE_UNSTOPPED | SAMPLE_ASLEEP);
	if (thread_read_syscall(thread, &entry)) {
		scratch->registers = (struct captured_registers){ .pc = entry.pc, .sp = entry.sp };
		scratch->wait = (struct captured_wait){ entry.call, .state = (uint64_t)state };
		memcpy(scratch->wait.arguments, entry.arguments, sizeof(entry.arguments));
	}
	// The native stack shows whether it waits for a GPU.
	copy_still(rec, thread, thread->target->uses_gpu ? CAPTURE_STACK_BYTES : 0);
}

bool sample_copy_running(struct recording *rec, struct thread *thread, uint64_t pc)
{
	struct remote_thread mem = remote_thread(thread->tid);
	struct scratch *scratch = rec->scratch;
	size_t agreeing = 0;
	bool still = true;

	begin(scratch, (struct captured_registers){ .pc = pc }, SAMPLE_UNSTOPPED);
	for (size_t read = 0; read < MOST_READS && agreeing < AGREEING_READS; read++) {
		const struct walk *before = scratch->walk;
		const struct walk *walk = scratch->walk = &scratch->walks[read % 2];

		if (!read_frames(rec, thread, &mem.remote, NULL))
			agreeing = 0;
		else if (agreeing && walk_same_calls(before, walk))
			agreeing++;
		else
			agreeing = 1;
		still = still && agreeing == read + 1 &&
			(!walk->count || walk->frames[0].position == before->frames[0].position);
		pages_remember(&scratch->pages, &thread->hints);
	}
	finish(scratch, thread, &mem.remote, agreeing == AGREEING_READS);
	return still;
}

bool sample_copy_at_tick(struct recording *rec, struct thread *thread,
			 struct captured_registers registers)
{
	bool still = sample_copy_running(rec, thread, registers.pc);
	// The native stack goes with those registers only if the thread stays in one function, as
	// one does that was at the same depth a whole tick earlier.
	bool stays = still && registers.sp && registers.sp == thread->tick_sp;

	thread->tick_sp = registers.sp;
	if (!rec->settings.native || !stays)
		return still;
	struct remote_thread mem = remote_thread(thread->tid);
	struct scratch *scratch = rec->scratch;
	struct remote_block stack = { registers.sp, scratch->stack,
				      whole_stack_bytes(thread, registers.sp) };

	mem.remote.read(&mem.remote, &stack, 1);
	if (remote_file_alive(thread->target->mem_fd)) {
		scratch->registers = registers;
		scratch->stack_bytes = stack.bytes - stack.bytes % 8;
	}
	return still;
}

bool sample_held_gil(const struct recording *rec)
{
	return rec->scratch->flags & SAMPLE_ATTACHED;
}

bool sample_saw_subinterpreters(const struct recording *rec)
{
	return rec->scratch->walk->subinterpreters;
}

uint64_t sample_leaf(const struct recording *rec)
{
	const struct walk *walk = rec->scratch->walk;

	return walk->count ? walk->frames[0].code ^ walk->frames[0].position << 24 : 0;
}

static char *append(char *at, const void *data, size_t bytes)
{
	return (char *)memcpy(at, data, bytes) + bytes;
}

static void fill_body(char *at, const struct scratch *scratch)
{
	const struct code_copies *copies = &scratch->copies;

	at = append(at, scratch->walk->frames,
		    scratch->walk->count * sizeof(struct captured_frame));
	for (size_t i = 0; i < copies->count; i++) {
		const struct remote_block *block = &copies->blocks[i];
		struct captured_copy copy = { block->address,
					      (uint32_t)((char *)block->data - copies->data),
					      (uint32_t)block->bytes };

		at = append(at, &copy, sizeof(copy));
	}
	at = append(at, scratch->stack, scratch->stack_bytes);
	// Whatever was not read just now is left from another sample, perhaps of another user.
	memset(at, 0, copies->used_bytes);
	for (size_t i = 0; i < copies->count; i++)
		memcpy(at + ((char *)copies->blocks[i].data - copies->data), copies->blocks[i].data,
		       copies->blocks[i].bytes);
}

bool sample_publish(struct recording *rec, struct thread *thread, struct amounts amounts,
		    enum sample_flag flags, uint32_t memos)
{
	const struct scratch *scratch = rec->scratch;
	struct link *link = thread->target->link;
	struct record_sample sample = {
		.header = thread_record(thread, RECORD_SAMPLE),
		.amounts = amounts,
		.time_ns = clock_wall_ns(),
		.pthread = thread->identity.pthread,
		.wait = scratch->wait,
		.registers = scratch->registers,
		.anchor = scratch->walk->anchor,
		.turn = scratch->walk->count ? scratch->walk->turn : 0,
		.context_variables = scratch->walk->count ? scratch->context_variables : 0,
		.flags = flags | scratch->flags | (scratch->walk->cut ? SAMPLE_CUT : 0),
		.memos = memos,
		.frame_count = scratch->walk->count,
		.copy_count = (uint32_t)scratch->copies.count,
		.stack_bytes = (uint32_t)scratch->stack_bytes,
		.copied_bytes = (uint32_t)scratch->copies.used_bytes,
	};
	struct record *room = link_reserve(
		link, sizeof(sample) + sample.frame_count * sizeof(struct captured_frame) +
			      sample.copy_count * sizeof(struct captured_copy) +
			      sample.stack_bytes + sample.copied_bytes);

	pages_remember(&scratch->pages, &thread->hints);
	rec->governor.sampled_ns += (int64_t)(amounts.user_ns + amounts.system_ns);
	if (!room) {
		link->overruns += (flags & SAMPLE_CPU) != 0;
		link->overrun_cpu_ns += amounts.user_ns + amounts.system_ns;
		return false;
	}
	sample.header.bytes = room->bytes;
	fill_body(append((char *)room, &sample, sizeof(sample)), scratch);
	ring_commit(&link->ring, room);
	thread->memos |= memos;
	link->has_fresh_code |=
		sample.copy_count && rec->now_ns - thread->target->changed_ns < YOUTH_NS;
	// So may a new thread, and with it its name.
	link->has_fresh_code |= !thread->has_been_sampled;
	thread->has_been_sampled = true;
	link_wake_if_due(link, rec->now_ns);
	return !(sample.flags & SAMPLE_TORN);
}

bool sample_again(struct thread *thread, enum memo memo, struct amounts amounts)
{
	struct link *link = thread->target->link;
	struct record_again again = { thread_record(thread, RECORD_AGAIN), amounts, memo };
	struct record *room = link_reserve(link, sizeof(again));

	if (!room)
		return false;
	again.header.bytes = room->bytes;
	memcpy(room, &again, sizeof(again));
	ring_commit(&link->ring, room);
	return true;
}
