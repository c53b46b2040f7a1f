/* One look at one thread: its frames, and whatever else is only there while it keeps still. */
#include "daemon/snapshot/reader/dump.h"

#include "daemon/python/value.h"

#include <string.h>

/* What a variable takes in the answer, besides its name and value. */
#define VARIABLE_BYTES 48

static uint64_t number_at(const struct dump *dump, raddr_t address, size_t bytes, bool *ok)
{
	uint64_t value = 0;

	*ok = *ok && remote_read(dump->objects.mem, address, &value, bytes);
	return value;
}

static struct captured_frame capture(const struct dump *dump, raddr_t frame, bool *ok)
{
	const struct capture_plan plan = layout_plan(dump->objects.python);
	struct captured_frame out = {
		.address = frame,
		.code = object_in_slot(&dump->objects, number_at(dump, frame + plan.frame_code,
								 sizeof(raddr_t), ok)),
		.position =
			number_at(dump, frame + plan.frame_position, plan.frame_position_bytes, ok),
	};

	if (plan.frame_extra)
		out.extra = number_at(dump, frame + plan.frame_extra, plan.frame_extra_bytes, ok);
	if (!plan.frame_owner ||
	    (plan.frame_is_entry && number_at(dump, frame + plan.frame_is_entry, 1, ok)))
		out.flags |= FRAME_ENTRY;
	return out;
}

static bool capture_chain(struct dump *dump, raddr_t state, struct dump_reading *out)
{
	const struct python_offsets *at = &dump->objects.python->offsets;
	raddr_t frame = states_top_frame(&dump->objects, state), last = 0;
	AUTO(map_deinit) struct map seen = { 0 };
	bool ok = true;

	if (frame && !out->captured.len && at->state_cframe)
		out->anchor = remote_word(dump->objects.mem, state + at->state_cframe);
	for (; frame && ok;
	     frame = number_at(dump, last + at->frame_previous, sizeof(frame), &ok)) {
		uint64_t owner =
			at->frame_owner ? number_at(dump, frame + at->frame_owner, 1, &ok) : 0;

		if (map_get(&seen, frame) || seen.len > (size_t)3 * DUMP_MAX_FRAMES)
			return false;
		map_put(&seen, last = frame, out);
		if (owner >= OWNER_FIRST_SHIM) {
			if (out->captured.len)
				out->captured.items[out->captured.len - 1].flags |= FRAME_ENTRY;
			out->anchor = out->anchor ? out->anchor : frame;
			continue;
		}
		if (out->captured.len == DUMP_MAX_FRAMES)
			return out->cut = true;
		struct captured_frame captured = capture(dump, frame, &ok);

		captured.flags |= owner == OWNER_GENERATOR ? FRAME_GENERATOR : 0;
		vec_push(&out->captured, captured);
	}
	return ok && (!last || !at->state_base_frame ||
		      last == remote_word(dump->objects.mem, state + at->state_base_frame));
}

/* Goes on from a greenlet's root with the frames of the coroutine that waits for it. */
static void capture_driver(struct dump *dump, pid_t inner_tid, struct dump_reading *out)
{
	raddr_t driver =
		greenlets_driver(&dump->snapshot->image->greenlets, &dump->objects, inner_tid);
	chain_vec chain = { 0 };

	if (driver && out->captured.len && greenlet_read_frames(&dump->objects, driver, &chain) &&
	    chain.items[chain.len - 1].frame.address != out->captured.items[0].address)
		for (size_t i = chain.len;
		     i-- > 0 && !(out->cut = out->captured.len == DUMP_MAX_FRAMES);) {
			chain.items[i].frame.flags = FRAME_ENTRY | FRAME_JOINED;
			vec_push(&out->captured, chain.items[i].frame);
		}
	vec_deinit(&chain);
}

/* Code that has been replaced by_entry allocated, since earlier readings point to it. */
static struct dump_code *code_at(struct dump *dump, raddr_t address)
{
	struct dump_code *entry = map_get(&dump->codes, address);
	struct code_identity now;

	if (entry && entry->checked_look != dump->look &&
	    !(code_identify(&dump->objects, address, true, &now) &&
	      now.header == entry->code->identity.header &&
	      now.contents == entry->code->identity.contents))
		entry = NULL;
	if (!entry) {
		struct code *code = address ? code_create(&dump->objects, address) : NULL;

		if (!code)
			return NULL;
		entry = xcalloc(1, sizeof(*entry));
		entry->code = code;
		entry->mentions_locks = locks_are_mentioned(&dump->objects, code);
		map_put(&dump->codes, address, entry);
	}
	entry->checked_look = dump->look;
	return entry;
}

static bool locate_frames(struct dump *dump, struct dump_reading *reading)
{
	VEC_EACH(captured, &reading->captured) {
		struct dump_frame frame = { .code = code_at(dump, captured->code) };
		enum frame_place place = frame.code ? code_locate(frame.code->code, &dump->objects,
								  captured, &frame.unit)
						    : PLACE_IMPOSSIBLE;

		if (place == PLACE_IMPOSSIBLE)
			return false;
		if (place == PLACE_HIDDEN)
			frame.code = NULL;
		vec_push(&reading->frames, frame);
	}
	return true;
}

static json_t *read_locals(struct dump *dump, const struct captured_frame *frame, size_t *budget)
{
	variable_vec variables = { 0 };
	json_t *locals = json_array();

	if (!variables_read(&dump->objects, frame, &variables))
		variables.len = 0;
	VEC_EACH(it, &variables) {
		AUTO(buffer_deinit) struct buffer name = { 0 };
		AUTO(buffer_deinit) struct buffer value = { 0 };

		dump->locals_cut |= !*budget;
		if (!it->value || !*budget || !object_read_string(&dump->objects, it->name, &name))
			continue;
		value_describe(&dump->objects, it->value, dump->value_bytes, &value);
		*budget -= MIN(*budget, name.len + value.len + VARIABLE_BYTES);
		json_array_append_new(locals,
				      json_pack("{s:o, s:o, s:b}", "name", snapshot_text(name.data),
						"value", snapshot_text(value.data), "argument",
						it->is_argument));
	}
	vec_deinit(&variables);
	return locals;
}

/* Each thread has an equal share, so that no deep one takes it all. */
static void read_all_locals(struct dump *dump, struct dump_reading *reading)
{
	size_t budget = dump->locals_budget / MAX(dump->states.len, 1);

	for (size_t i = 0; i < reading->frames.len; i++)
		if (reading->frames.items[i].code)
			reading->frames.items[i].locals =
				read_locals(dump, &reading->captured.items[i], &budget);
}

/* Of a sleeper, the kernel tells only the two registers that unwinding needs most. */
static void copy_native_stack(struct dump *dump, const struct thread_facts *facts,
			      struct dump_reading *out)
{
	const struct captured_registers *held = snapshot_held(dump->snapshot, facts->tid);

	out->registers =
		held ? *held : (struct captured_registers){ .pc = facts->pc, .sp = facts->sp };
	if (!out->registers.sp)
		return;
	struct remote_block stack = { out->registers.sp,
				      buffer_extend(&out->native_stack, CAPTURE_NATIVE_STACK_BYTES),
				      CAPTURE_NATIVE_STACK_BYTES };

	dump->objects.mem->read(dump->objects.mem, &stack, 1);
	buffer_truncate(&out->native_stack, stack.bytes);
}

bool dump_read_thread(struct dump *dump, const struct thread_facts *facts, struct dump_reading *out)
{
	bool has_state = false;

	*out = (struct dump_reading){ 0 };
	// A thread may run in a subinterpreter on top of its frames in an older one.
	VEC_EACH(state, &dump->states) {
		if (state->inner_tid != facts->inner_tid)
			continue;
		has_state = true;
		out->pthread = state->pthread;
		out->holds_gil |=
			states_gil_holder(&dump->objects, state->interp) == state->address;
		if (!out->captured.len)
			out->interp = state->interp;
		if (!out->cut && !capture_chain(dump, state->address, out))
			return false;
	}
	capture_driver(dump, facts->inner_tid, out);
	if ((!has_state && !dump->states_whole) || !locate_frames(dump, out))
		return false;
	if (dump->native)
		copy_native_stack(dump, facts, out);
	if (dump->value_bytes)
		read_all_locals(dump, out);
	if (dump_wait_reason(dump, facts) == WAIT_LOCK)
		dump_read_blocker(dump, facts, out);
	if (dump->some_sleep_on_locks)
		dump_read_claims(dump, out);
	return true;
}

void reading_deinit(struct dump_reading *reading)
{
	VEC_EACH(frame, &reading->frames)
		json_decref(frame->locals);
	vec_deinit(&reading->captured);
	vec_deinit(&reading->frames);
	vec_deinit(&reading->claims);
	buffer_deinit(&reading->native_stack);
	*reading = (struct dump_reading){ 0 };
}

/* The leaf may have moved on within its code. */
bool readings_agree(const struct dump_reading *a, const struct dump_reading *b)
{
	const struct captured_frame *left = a->captured.items, *right = b->captured.items;
	size_t count = a->captured.len;

	return count == b->captured.len &&
	       (!count || (left->code == right->code && left->address == right->address &&
			   memcmp(left + 1, right + 1, (count - 1) * sizeof(*left)) == 0));
}

/* A stopped thread still shows the call that it will go back to. */
enum wait_reason dump_wait_reason(const struct dump *dump, const struct thread_facts *facts)
{
	struct captured_wait wait = { .call = facts->call, .state = facts->state };

	if (facts->state == 'T' || facts->state == 't')
		wait.state = 'S';
	memcpy(wait.arguments, facts->arguments, sizeof(wait.arguments));
	return wait_reason_of(&wait, &dump->gils);
}
