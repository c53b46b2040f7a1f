#include "daemon/capture/stack.h"

#include <string.h>

/* Without a stop, this many reads in a row must agree, out of at most that many. */
#define AGREEING_READS 3
#define MOST_READS 12

struct stack_copy *stack_copy_create(void)
{
	struct stack_copy *copy = aligned_alloc(_Alignof(struct stack_copy), sizeof(*copy));

	if (!copy)
		abort();
	return copy;
}

void stack_copy_reset(struct stack_copy *copy, enum sample_flag flags)
{
	copy->walk = &copy->walks[0];
	walk_begin(copy->walk);
	walk_end(copy->walk);
	copy->codes.count = copy->codes.used_bytes = copy->native_bytes = 0;
	copy->registers = (struct captured_registers){ 0 };
	copy->wait = (struct captured_wait){ 0 };
	copy->context_variables = copy->chase.clues.bytes = 0;
	copy->has_read_pages = false;
	copy->flags = flags;
}

static bool read_frames(struct stack_copy *copy, const struct stack_source *source,
			struct remote *mem, struct remote_block *native)
{
	const struct capture_plan *plan = source->plan;

	pages_begin(&copy->pages, mem, &source->memory->hints, native);
	if (!walk_thread(copy->walk, &copy->pages, plan, &source->memory->identity,
			 source->others.find ? &source->others : NULL))
		return false;
	if (!source->wants_context || !copy->walk->context ||
	    !pages_read(&copy->pages, copy->walk->context + plan->context_variables,
			sizeof(raddr_t), &copy->context_variables))
		copy->context_variables = 0;
	return true;
}

static void finish(struct stack_copy *copy, const struct stack_source *source, struct remote *mem,
		   bool whole)
{
	struct pages_remote paged = pages_remote(&copy->pages);

	if (whole && source->anchors)
		chase_frames(&copy->chase, source->anchors, &paged.remote, copy->walk->frames,
			     copy->walk->count, 0);
	if (whole && source->settled)
		codes_copy(&copy->codes, copy->walk, mem, source->plan, source->settled);
	// Only a stop proves that the thread's id still leads to the memory that the reader may
	// see.
	if (!whole || ((copy->flags & SAMPLE_UNSTOPPED) && !remote_file_alive(source->mem_fd)))
		stack_copy_reset(copy, copy->flags | SAMPLE_TORN);
	else if (copy->walk->attached)
		copy->flags |= SAMPLE_ATTACHED | (copy->walk->collecting ? SAMPLE_COLLECTING : 0);
}

/* The C library puts a thread's descriptor at the top of its stack, unless it is the main one. */
static size_t whole_stack_bytes(const struct stack_memory *memory, raddr_t sp)
{
	return MIN(MIN(memory->identity.pthread - sp, memory->main_stack_top - sp),
		   (uint64_t)CAPTURE_NATIVE_STACK_BYTES);
}

void stack_copy_still(struct stack_copy *copy, const struct stack_source *source,
		      struct captured_registers registers, size_t native_bytes,
		      enum sample_flag flags)
{
	struct remote_thread mem = remote_thread(source->tid);
	struct remote_block native = { registers.sp, copy->native,
				       source->wants_native
					       ? whole_stack_bytes(source->memory, registers.sp)
					       : native_bytes };
	bool wanted = registers.sp && native.bytes;

	stack_copy_reset(copy, flags);
	copy->registers = registers;
	bool whole = read_frames(copy, source, &mem.remote, wanted ? &native : NULL);

	copy->has_read_pages = true;
	copy->native_bytes = wanted ? native.bytes - native.bytes % 8 : 0;
	finish(copy, source, &mem.remote, whole);
}

bool stack_copy_running(struct stack_copy *copy, const struct stack_source *source, uint64_t pc)
{
	struct remote_thread mem = remote_thread(source->tid);
	size_t agreeing = 0;
	bool still = true;

	stack_copy_reset(copy, SAMPLE_UNSTOPPED);
	copy->registers.pc = pc;
	for (size_t read = 0; read < MOST_READS && agreeing < AGREEING_READS; read++) {
		const struct walk *before = copy->walk;
		const struct walk *walk = copy->walk = &copy->walks[read % 2];

		if (!read_frames(copy, source, &mem.remote, NULL))
			agreeing = 0;
		else if (agreeing && walk_same_calls(before, walk))
			agreeing++;
		else
			agreeing = 1;
		still = still && agreeing == read + 1 &&
			(!walk->count || walk->frames[0].position == before->frames[0].position);
		pages_remember(&copy->pages, &source->memory->hints);
	}
	finish(copy, source, &mem.remote, agreeing == AGREEING_READS);
	return still;
}

void stack_copy_native(struct stack_copy *copy, const struct stack_source *source,
		       struct captured_registers registers)
{
	struct remote_thread mem = remote_thread(source->tid);
	struct remote_block native = { registers.sp, copy->native,
				       whole_stack_bytes(source->memory, registers.sp) };

	mem.remote.read(&mem.remote, &native, 1);
	if (remote_file_alive(source->mem_fd)) {
		copy->registers = registers;
		copy->native_bytes = native.bytes - native.bytes % 8;
	}
}

void stack_copy_learn(struct stack_copy *copy, struct stack_memory *memory)
{
	if (copy->has_read_pages)
		pages_remember(&copy->pages, &memory->hints);
	copy->has_read_pages = false;
}

uint64_t stack_copy_leaf(const struct stack_copy *copy)
{
	const struct walk *walk = copy->walk;

	return walk->count ? walk->frames[0].code ^ walk->frames[0].position << 24 : 0;
}

static char *append(char *at, const void *data, size_t bytes)
{
	return (char *)memcpy(at, data, bytes) + bytes;
}

static void fill_body(char *at, const struct stack_copy *copy)
{
	const struct code_copies *codes = &copy->codes;

	at = append(at, copy->walk->frames, copy->walk->count * sizeof(struct captured_frame));
	for (size_t i = 0; i < codes->count; i++) {
		const struct remote_block *block = &codes->blocks[i];
		struct captured_copy entry = { block->address,
					       (uint32_t)((char *)block->data - codes->data),
					       (uint32_t)block->bytes };

		at = append(at, &entry, sizeof(entry));
	}
	at = append(at, copy->native, copy->native_bytes);
	at = append(at, copy->chase.clues.words, copy->chase.clues.bytes);
	// Whatever was not read just now is left from another sample, perhaps of another user.
	memset(at, 0, codes->used_bytes);
	for (size_t i = 0; i < codes->count; i++)
		memcpy(at + ((char *)codes->blocks[i].data - codes->data), codes->blocks[i].data,
		       codes->blocks[i].bytes);
}

bool stack_copy_send(const struct stack_copy *copy, struct link *link, struct record_sample sample)
{
	const struct walk *walk = copy->walk;

	sample.wait = copy->wait;
	sample.registers = copy->registers;
	sample.anchor = walk->anchor;
	sample.turn = walk->count ? walk->turn : 0;
	sample.context_variables = walk->count ? copy->context_variables : 0;
	sample.flags |= copy->flags | (walk->cut ? SAMPLE_CUT : 0);
	sample.frame_count = walk->count;
	sample.copy_count = (uint32_t)copy->codes.count;
	sample.stack_bytes = (uint32_t)copy->native_bytes;
	sample.clue_bytes = (uint32_t)copy->chase.clues.bytes;
	sample.copied_bytes = (uint32_t)copy->codes.used_bytes;

	struct record *room = link_reserve(
		link, sizeof(sample) + sample.frame_count * sizeof(struct captured_frame) +
			      sample.copy_count * sizeof(struct captured_copy) +
			      sample.stack_bytes + sample.clue_bytes + sample.copied_bytes);

	if (!room)
		return false;
	sample.header.bytes = room->bytes;
	fill_body(append((char *)room, &sample, sizeof(sample)), copy);
	ring_commit(&link->ring, room);
	return true;
}
