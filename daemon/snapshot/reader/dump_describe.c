/* The dump as JSON, as profd-protocol(7) describes it. Threads with equal stacks share one. */
#include "daemon/snapshot/reader/dump.h"

#include "common/base/clock.h"
#include "common/base/intern.h"
#include "common/base/text.h"
#include "daemon/python/threadname.h"
#include "daemon/reader/stacks/weave.h"

#include <inttypes.h>

#define NAMING_BUDGET 2000000

struct writer {
	struct dump *dump;
	struct thread_roster roster;
	struct intern stack_texts;
	json_t *stacks;
	struct naming naming;
	struct weave *weave;
};

static json_t *describe_frame(struct writer *w, const struct dump_reading *reading, size_t index)
{
	const struct dump_frame *frame = &reading->frames.items[index];
	const struct objects *objects = &w->dump->objects;
	struct code *code = frame->code->code;

	if (!frame->code->qualified)
		naming_complete(&w->naming, objects, code, &reading->captured.items[index]);
	frame->code->qualified = true;
	return snapshot_frame(objects, code, MAX(code->lines[frame->unit], 0));
}

/* A sleeper is in a call. A thread that runs may be in the runtime of its own bytecode. */
static bool is_in_call(const struct dump *dump, const struct dump_thread *thread)
{
	const struct dump_frame *leaf = thread->reading.frames.items;

	if (!thread->running || !leaf || !leaf->code)
		return !thread->running;
	return dump->objects.python->layout->opcodes[leaf->code->code->units[leaf->unit].opcode]
		.may_call_c;
}

static void unwind(struct writer *w, const struct dump_thread *thread)
{
	const struct dump_reading *reading = &thread->reading;
	bool cut = reading->captured.len > CAPTURE_MAX_FRAMES;
	struct weave_input input = {
		.registers = reading->registers,
		.stack = { reading->registers.sp, reading->native_stack.data,
			   reading->native_stack.len },
		.frames = reading->captured.items,
		.frame_count = cut ? CAPTURE_MAX_FRAMES : reading->captured.len,
		.cut = cut,
		.anchor = reading->anchor,
		.in_call = is_in_call(w->dump, thread),
	};

	weave_unwind(w->weave, w->dump->snapshot->image, w->dump->snapshot->shelf, &input);
}

struct insertion {
	json_t *frames;
	size_t at;
};

/* They come outermost first, so each goes in front of the one before. */
static void insert_native(void *context, const struct woven_frame *frame)
{
	const struct insertion *insertion = context;

	if (*frame->library || *frame->file)
		json_array_insert_new(
			insertion->frames, insertion->at,
			json_pack("{s:o, s:o, s:i, s:o}", "function", snapshot_text(frame->name),
				  "file", snapshot_text(frame->file), "line", MAX(frame->line, 0),
				  "library", snapshot_text(frame->library)));
}

static json_t *describe_stack(struct writer *w, const struct dump_reading *reading, bool woven)
{
	size_t count = reading->frames.len;
	size_t woven_through = count > CAPTURE_MAX_FRAMES ? CAPTURE_LEAF_FRAMES - 1 : count;
	json_t *frames = json_array();

	for (size_t i = 0; i <= count; i++) {
		if (woven && i <= woven_through)
			weave_visit(w->weave, i, insert_native,
				    &(struct insertion){ frames, json_array_size(frames) });
		if (i == count || !reading->frames.items[i].code)
			continue;
		json_t *frame = describe_frame(w, reading, i);

		json_object_set(frame, "locals", reading->frames.items[i].locals);
		json_array_append_new(frames, frame);
	}
	return frames;
}

/* Takes over `frames`. */
static json_t *share_stack(struct writer *w, json_t *frames)
{
	AUTO(mem_release) char *text = json_dumps(frames, JSON_COMPACT);
	uint32_t number = intern_add(&w->stack_texts, text, strlen(text));

	if (number == json_array_size(w->stacks))
		json_array_append(w->stacks, frames);
	json_decref(frames);
	return json_integer(number);
}

static json_t *describe_owner(struct writer *w, const struct blocker *blocker)
{
	const struct dump_thread *owner = blocker->owner;
	const char *evidence = blocker->recorded ? "recorded" : "inferred";

	if (!owner)
		return blocker->owner_pthread
			       ? json_pack("{s:b, s:s}", "ended", true, "evidence", evidence)
			       : NULL;
	json_t *out = json_pack("{s:i, s:s}", "tid", owner->facts.tid, "evidence", evidence);

	if (blocker->claim) {
		json_object_set_new(out, "through",
				    json_string(blocker->claim->entered ? "with" : "acquire"));
		json_object_set_new(out, "frame",
				    describe_frame(w, &owner->reading, blocker->claim->frame));
	}
	return out;
}

static json_t *describe_blocker(struct writer *w, const struct blocker *blocker)
{
	if (!blocker->type)
		return NULL;
	json_t *out = json_pack("{s:s, s:b}", "type", blocker->type, "timeout", blocker->timed);

	if (blocker->address)
		json_object_set_new(out, "address", json_sprintf("0x%" PRIx64, blocker->address));
	if (blocker->has_owner) {
		json_t *owner = describe_owner(w, blocker);

		json_object_set_new(out, "owner", owner ? owner : json_null());
	}
	return out;
}

static void describe_state(const struct dump_thread *thread, json_t *out)
{
	const struct thread_facts *facts = &thread->facts;
	bool stopped = thread->slept_throughout && (facts->state == 'T' || facts->state == 't');
	const char *state = thread->running ? "running" : stopped ? "stopped" : "waiting";

	json_object_set_new(out, "state", json_string(state));
	if (thread->reason != WAIT_UNKNOWN)
		json_object_set_new(out, "reason", json_string(wait_reason_names[thread->reason]));
	if (!thread->running && facts->off_cpu_ns >= 0 && (stopped || thread->reason != WAIT_GIL))
		json_object_set_new(out, "state_s",
				    json_real((double)facts->off_cpu_ns / NS_PER_S));
	json_object_set_new(out, "cpu_s", json_real((double)facts->cpu_ns / NS_PER_S));
	json_object_set_new(out, "holds_gil", json_boolean(thread->reading.holds_gil));
}

static void describe_names(struct writer *w, const struct dump_thread *thread, json_t *out)
{
	const struct objects *objects = &w->dump->objects;
	struct thread_ids ids = { thread->reading.pthread, thread->facts.inner_tid,
				  thread->facts.tid ==
					  w->dump->snapshot->image->process.facts.pid };
	raddr_t object = thread_roster_find(&w->roster, objects, ids);
	AUTO(mem_release) char *os_name = xasprintf("%.*s", CAPTURE_NAME_BYTES, thread->facts.name);
	AUTO(buffer_deinit) struct buffer name = { 0 };

	if (object && thread_name_read(objects, object, ids, &name))
		json_object_set_new(out, "name", snapshot_text(name.data));
	json_object_set_new(out, "os_name", snapshot_text(os_name));
	if (ids.pthread)
		json_object_set_new(out, "ident", json_integer((json_int_t)ids.pthread));
}

static json_t *describe_thread(struct writer *w, const struct dump_thread *thread)
{
	static const char *const certainties[] = { [STACK_UNREAD] = "unread",
						   [STACK_UNVERIFIED] = "unverified",
						   [STACK_EXACT] = "exact" };
	json_t *out = json_pack("{s:i}", "tid", thread->facts.tid);

	describe_names(w, thread, out);
	describe_state(thread, out);
	json_object_set_new(out, "waits_for", describe_blocker(w, &thread->reading.blocker));
	json_object_set_new(out, "certainty", json_string(certainties[thread->certainty]));
	if (thread->reading.cut)
		json_object_set_new(out, "cut", json_true());
	bool woven = w->dump->native && thread->certainty == STACK_EXACT &&
		     thread->reading.native_stack.len;

	if (woven)
		unwind(w, thread);
	if (w->dump->native && (!woven || w->weave->failed))
		json_object_set_new(out, "native_failed", json_true());
	json_object_set_new(out, "stack",
			    share_stack(w, describe_stack(w, &thread->reading, woven)));
	return out;
}

/* Each cycle begins at its lowest tid, and goes from waiter to owner. */
static json_t *describe_deadlocks(const struct dump *dump)
{
	AUTO(map_deinit) struct map told = { 0 };
	json_t *all = json_array();

	VEC_EACH(it, &dump->threads) {
		const struct dump_thread *at = *it;

		if (!at->deadlock || map_get(&told, at->deadlock))
			continue;
		json_t *tids = json_array();
		bool recorded = true;

		map_put(&told, at->deadlock, tids);
		do {
			json_array_append_new(tids, json_integer(at->facts.tid));
			recorded &= at->reading.blocker.recorded;
			at = at->reading.blocker.owner;
		} while (at != *it);
		json_array_append_new(all, json_pack("{s:o, s:s}", "tids", tids, "evidence",
						     recorded ? "recorded" : "inferred"));
	}
	return all;
}

void dump_describe(struct dump *dump, json_t *answer)
{
	struct writer w = { .dump = dump, .stacks = json_array(), .naming.budget = NAMING_BUDGET };
	AUTO(mem_release) struct weave *weave = w.weave = xcalloc(1, sizeof(*weave));
	json_t *threads = json_array();

	VEC_EACH(it, &dump->threads)
		json_array_append_new(threads, describe_thread(&w, *it));
	json_object_set_new(answer, "gil", json_boolean(dump->gils.starts.len));
	json_object_set_new(answer, "deadlocks", describe_deadlocks(dump));
	json_object_set_new(answer, "threads", threads);
	json_object_set_new(answer, "stacks", w.stacks);
	if (dump->locals_cut)
		json_object_set_new(answer, "locals_cut", json_true());
	thread_roster_deinit(&w.roster);
	intern_deinit(&w.stack_texts);
	map_deinit_and_free(&w.naming.found);
}
