#include "cli/fleet/book.h"

#include "common/base/text.h"

#include <inttypes.h>

#define FRAME_ALL "[all code]"

enum fate {
	FATE_DROPPED,
	FATE_CALLER_ONLY,
	FATE_KEPT,
	FATE_COUNT,
};

static int32_t read_small(struct reply *reply)
{
	return (int32_t)reply_number(reply);
}

static uint32_t read_frame(struct reply *reply, struct profile *code)
{
	struct function function;
	struct frame frame;

	function.name = profile_add_string(code, reply_text(reply));
	function.file = profile_add_string(code, reply_text(reply));
	function.library = profile_add_string(code, reply_text(reply));
	frame.opcode = profile_add_string(code, reply_text(reply));
	function.first_line = read_small(reply);
	frame.function = profile_add_function(code, function);
	frame.line = read_small(reply);
	frame.offset = read_small(reply);
	return profile_add_frame(code, frame);
}

static void read_book(struct book *book, struct reply *frames, struct reply *stacks)
{
	AUTO(intern_deinit) struct intern hashes = { 0 };
	uint32_t unknown = profile_add_marker_frame(&book->code, FRAME_UNKNOWN), id;
	VEC(uint32_t) known = { 0 };

	while (reply_has_more(frames)) {
		uint64_t hash = reply_number(frames);
		uint32_t frame = read_frame(frames, &book->code);

		if (intern_add(&hashes, &hash, sizeof(hash)) == known.len)
			vec_push(&known, frame);
	}
	while (reply_has_more(stacks)) {
		uint64_t hash = reply_number(stacks);
		uint32_t stack = NO_CALLER;

		for (size_t left = reply_count(stacks, PROFILE_MAX_DEPTH); left; left--) {
			uint64_t frame = reply_number(stacks);
			bool found = known.len && intern_find(&hashes, &frame, sizeof(frame), &id);

			stack = profile_add_stack(&book->code, stack,
						  found ? known.items[id] : unknown);
		}
		if (stack != NO_CALLER &&
		    intern_add(&book->hashes, &hash, sizeof(hash)) == book->stacks.len)
			vec_push(&book->stacks, stack);
	}
	vec_deinit(&known);
}

bool book_load(struct book *book, const struct question *question, struct error *err)
{
	AUTO(reply_deinit) struct reply stacks = { 0 };
	AUTO(reply_deinit) struct reply frames = { 0 };

	if (!ask_stacks(question, &stacks, err) || !ask_frames(question, &frames, err))
		return false;
	profile_init(&book->code);
	read_book(book, &frames, &stacks);
	book->copies = xcalloc(intern_count(&book->code.stacks), sizeof(*book->copies));
	return reply_check(&frames, err) && reply_check(&stacks, err);
}

void book_deinit(struct book *book)
{
	profile_deinit(&book->code);
	intern_deinit(&book->hashes);
	vec_deinit(&book->stacks);
	free(book->copies);
}

void book_turn_page(struct book *book)
{
	if (book->copies)
		memset(book->copies, 0, intern_count(&book->code.stacks) * sizeof(*book->copies));
}

static uint32_t copy_frame(const struct profile *code, uint32_t id, struct profile *into)
{
	struct frame frame = *profile_frame(code, id);
	struct function function = *profile_function(code, frame.function);

	function.name = profile_add_string(into, profile_string(code, function.name));
	function.file = profile_add_string(into, profile_string(code, function.file));
	function.library = profile_add_string(into, profile_string(code, function.library));
	frame.function = profile_add_function(into, function);
	frame.opcode = profile_add_string(into, profile_string(code, frame.opcode));
	return profile_add_frame(into, frame);
}

/* No deeper than PROFILE_MAX_DEPTH. */
static uint32_t copy_stack(struct book *book, uint32_t id, struct profile *into)
{
	if (id == NO_CALLER)
		return id;
	if (!book->copies[id]) {
		const struct stack *stack = profile_stack(&book->code, id);
		uint32_t caller = copy_stack(book, stack->caller, into);
		uint32_t frame = copy_frame(&book->code, stack->frame, into);

		book->copies[id] = profile_add_stack(into, caller, frame) + 1;
	}
	return book->copies[id] - 1;
}

uint32_t book_copy(struct book *book, uint64_t hash, struct profile *into)
{
	uint32_t id;

	if (intern_find(&book->hashes, &hash, sizeof(hash), &id))
		return copy_stack(book, book->stacks.items[id], into);
	return profile_add_stack(
		into, NO_CALLER,
		profile_add_marker_frame(into, book->copies ? FRAME_UNKNOWN : FRAME_ALL));
}

/* Runs the filter on a row for each stack, in a thread whose id says which it was. */
static enum fate *find_fates(const struct book *book, const struct filter *filter)
{
	struct filter of_code = { filter->include, filter->exclude, .mine = filter->mine };
	enum fate *fates = xcalloc(book->stacks.len, sizeof(*fates));
	AUTO(profile_deinit) struct profile trial;
	AUTO(profile_deinit) struct profile left;

	profile_init(&trial);
	profile_init(&left);
	profile_merge(&trial, &book->code);
	uint32_t process = profile_add_process(&trial, (struct process){ 0 });

	for (size_t i = 0; i < book->stacks.len; i++)
		profile_add_row(
			&trial, book->stacks.items[i],
			profile_add_thread(&trial, (struct thread){ process, .tid = (int32_t)i }));
	filter_apply(&of_code, &trial, &left);
	VEC_EACH(row, &left.rows) {
		const struct frame *leaf =
			profile_frame(&left, profile_stack(&left, row->stack)->frame);
		const char *name =
			profile_string(&left, profile_function(&left, leaf->function)->name);

		fates[profile_thread(&left, row->thread)->tid] =
			text_equal(name, FRAME_HIDDEN) ? FATE_CALLER_ONLY : FATE_KEPT;
	}
	return fates;
}

char *book_fold(const struct book *book, const struct filter *filter)
{
	AUTO(mem_release) enum fate *fates = find_fates(book, filter);
	AUTO(buffer_deinit) struct buffer from = { 0 };
	AUTO(buffer_deinit) struct buffer to = { 0 };
	uint64_t examples[FATE_COUNT] = { 0 };

	// This entry makes both arrays 64 bits wide, and neither of them empty.
	buffer_printf(&from, "%" PRIu64, UINT64_MAX);
	buffer_printf(&to, "%" PRIu64, UINT64_MAX);
	for (uint32_t id = 0; id < book->stacks.len; id++) {
		uint64_t hash = *(const uint64_t *)intern_get(&book->hashes, id);

		if (!examples[fates[id]])
			examples[fates[id]] = hash;
		buffer_printf(&from, ",%" PRIu64, hash);
		buffer_printf(&to, ",%" PRIu64, examples[fates[id]]);
	}
	return xasprintf("transform(stack, [%s], [%s], toUInt64(0))", from.data, to.data);
}
