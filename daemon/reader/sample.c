#include "daemon/reader/sample.h"

#include "common/base/cursor.h"
#include "daemon/reader/endpoints/anchors.h"
#include "daemon/reader/endpoints/requests.h"
#include "daemon/reader/endpoints/routes.h"
#include "daemon/reader/endpoints/templates.h"
#include "daemon/reader/gpu.h"
#include "daemon/reader/last_moments.h"
#include "daemon/reader/model/names.h"
#include "daemon/reader/stacks/timekind.h"
#include "daemon/reader/stacks/weave.h"
#include "daemon/reader/steps.h"
#include "daemon/reader/tasks/blocking.h"
#include "daemon/reader/tasks/task_place.h"

/* The parts of a record that follow its fixed fields. */
struct capture {
	const struct record_sample *record;
	const struct captured_frame *frames;
	size_t frame_count;
	struct remote_block stack;
	struct remote_block copies[CAPTURE_MAX_COPIES];
	struct found_clues clues;
};

static const struct place nowhere = { .stack = NO_STACK };

static bool held_still(const struct record_sample *record)
{
	return !(record->flags & SAMPLE_UNSTOPPED) || record->wait.state;
}

static bool unpack(const struct record_sample *record, struct capture *out)
{
	struct cursor body = cursor_over(record + 1, record->header.bytes - sizeof(*record));

	out->record = record;
	out->frame_count = record->frame_count;
	out->frames = cursor_take(&body, record->frame_count * sizeof(*out->frames));
	const struct captured_copy *copies =
		cursor_take(&body, record->copy_count * sizeof(*copies));
	const void *stack = cursor_take(&body, record->stack_bytes);
	const void *clues = cursor_take(&body, record->clue_bytes);
	const char *copied = cursor_take(&body, record->copied_bytes);

	if (!out->frames || !copies || !stack || !clues || !copied ||
	    record->frame_count > CAPTURE_MAX_FRAMES || record->copy_count > CAPTURE_MAX_COPIES)
		return false;
	clues_read(cursor_over(clues, record->clue_bytes), &out->clues);
	// A thread that ran on may have freed a name while that was read.
	if (!held_still(record))
		out->clues.template_count = 0;
	out->stack =
		(struct remote_block){ record->registers.sp, (void *)stack, record->stack_bytes };
	for (size_t i = 0; i < record->copy_count; i++) {
		if ((size_t)copies[i].at + copies[i].bytes > record->copied_bytes)
			return false;
		out->copies[i] =
			(struct remote_block){ copies[i].address, (void *)(copied + copies[i].at),
					       copies[i].bytes };
	}
	return true;
}

static bool locate_frames(struct sampler *sampler, struct image *image,
			  const struct capture *capture, struct located_frame *out,
			  enum counter_id *out_loss)
{
	const struct record_sample *record = capture->record;
	struct remote_copies copies =
		remote_copies(capture->copies, record->copy_count, &image->mem.remote);
	struct code_moment moment = {
		.batch = sampler->batch,
		.sample = ++sampler->sample,
		.now_ns = sampler->now_ns,
		.naming = &sampler->naming,
		.live = image_objects(image),
		.copied = { &copies.remote, &image->python, &image->kinds },
	};

	for (size_t i = 0; i < capture->frame_count; i++) {
		const struct captured_frame *frame = &capture->frames[i];

		out[i].entry = code_cache_find(&image->codes, &moment, frame, out_loss);
		if (!out[i].entry)
			return false;
		enum frame_place found =
			code_locate(out[i].entry->code, &moment.copied, frame, &out[i].unit);

		*out_loss = LOST_TORN;
		if (found == PLACE_IMPOSSIBLE)
			return false;
		if (found == PLACE_HIDDEN)
			out[i].entry = NULL;
	}
	return true;
}

/* A stack on its way from the root to the leaf. */
struct growing_stack {
	struct tally *tally;
	uint32_t id;
	size_t native_room; /* for so many more frames beside the Python ones */
};

static void push_native(void *context, const struct woven_frame *woven)
{
	struct growing_stack *stack = context;
	struct tally *tally = stack->tally;

	if (!stack->native_room)
		return;
	if (--stack->native_room == 0) {
		stack->id = tally_marker(tally, stack->id, FRAME_CUT);
		return;
	}
	struct frame frame = { tally_native_function(tally, woven->name, woven->file,
						     woven->first_line, woven->library),
			       woven->line, .offset = NO_OFFSET };

	stack->id = profile_add_stack(&tally->catalogue, stack->id,
				      profile_add_frame(&tally->catalogue, frame));
}

/* `weave` is NULL without native frames. */
static uint32_t build_stack(struct tally *tally, const struct image *image,
			    const struct capture *capture, const struct located_frame *located,
			    size_t leaf, const struct weave *weave)
{
	bool cut = capture->record->flags & SAMPLE_CUT;
	bool inlines = layout_has_inline_frames(image->python.layout);
	struct growing_stack stack = { tally, NO_STACK, CAPTURE_MAX_FRAMES - capture->frame_count };

	if (leaf == capture->frame_count)
		stack.id = tally_marker(tally, stack.id, FRAME_NO_PYTHON);
	for (size_t i = capture->frame_count + 1; i-- > 0;) {
		if (cut && i == CAPTURE_LEAF_FRAMES - 1)
			stack.id = tally_marker(tally, stack.id, FRAME_CUT);
		if (i < capture->frame_count && located[i].entry) {
			stack.id = profile_add_stack(
				&tally->catalogue, stack.id,
				sampler_add_frame(tally, image, located[i], i == leaf));
			if (stack.native_room && capture->clues.template_count) {
				uint32_t below = stack.id;

				stack.id = templates_push(tally, image, &capture->clues,
							  capture->frames[i].address, below);
				stack.native_room -= stack.id != below;
			}
			if (i > 0 && !(cut && i == CAPTURE_LEAF_FRAMES) &&
			    !(inlines && capture->frames[i - 1].flags & FRAME_ENTRY))
				located[i].entry->code->units[located[i].unit].calls_python = true;
		}
		if (weave)
			weave_visit(weave, i, push_native, &stack);
	}
	return stack.id;
}

static enum leaf_activity activity_of(const struct image *image, struct located_frame leaf)
{
	struct code_unit unit = leaf.entry->code->units[leaf.unit];

	if (!image->python.layout->opcodes[unit.opcode].may_call_c)
		return LEAF_NO_CALL;
	return unit.calls_python ? LEAF_CALL_OF_PYTHON : LEAF_CALL;
}

static bool is_native(struct sampler *sampler, struct image *image, const struct capture *capture,
		      const struct located_frame *located, size_t leaf)
{
	const struct record_sample *record = capture->record;
	struct unwinder unwinder = { .registers = record->registers, .stack = capture->stack };

	if (leaf == capture->frame_count)
		return true;
	// Above a hidden frame, the interpreter is in the middle of calling Python code.
	return timekind_is_native(image, &sampler->shelf, unwinder, record->anchor,
				  leaf ? LEAF_NO_CALL : activity_of(image, located[leaf]));
}

static uint32_t build_native_stack(struct sampler *sampler, struct image *image,
				   const struct capture *capture,
				   const struct located_frame *located, size_t leaf)
{
	const struct record_sample *record = capture->record;
	struct weave_input input = {
		.registers = record->registers,
		.stack = capture->stack,
		.frames = capture->frames,
		.frame_count = capture->frame_count,
		.cut = record->flags & SAMPLE_CUT,
		.anchor = record->anchor,
		.in_call = leaf < capture->frame_count &&
			   is_native(sampler, image, capture, located, leaf),
	};
	struct weave weave;

	weave_unwind(&weave, image, &sampler->shelf, &input);
	if (weave.failed && record->flags & SAMPLE_CPU)
		sampler->tally.chunk.counters[COUNTER_FAILED_UNWINDS]++;
	return build_stack(&sampler->tally, image, capture, located, leaf, &weave);
}

static struct row *charge(struct tally *tally, struct image *image, struct image_thread *thread,
			  struct place place, struct amounts amounts)
{
	struct row *row = image_row(tally, image, thread, &place);

	row->values[COLUMN_SYSTEM] += amounts.system_ns;
	row->values[COLUMN_WAIT] += amounts.wait_ns;
	row->values[COLUMN_CPU_WAIT] += amounts.queued_ns;
	if (place.reason)
		row->values[wait_reason_column(place.reason)] +=
			amounts.wait_ns - amounts.queued_ns;
	row->values[COLUMN_TOUCHED] += amounts.touched_bytes;
	gpu_note(tally, image, row, place.stack, place.gpu, amounts);
	return row;
}

/* This keeps the totals whole. Without a stack, user time is neither Python's nor native. */
static void charge_no_line(struct tally *tally, struct image *image, struct image_thread *thread,
			   struct amounts amounts)
{
	if (!amounts.user_ns && !amounts.system_ns && !amounts.wait_ns && !amounts.touched_bytes)
		return;
	charge(tally, image, thread, nowhere, amounts)->values[COLUMN_UNSPLIT] += amounts.user_ns;
}

/* A free-threaded build has a GIL only while an extension or an option turns it on. */
static bool look_for_gil(struct sampler *sampler, struct image *image)
{
	struct objects objects = image_objects(image);

	gils_refresh(&image->gils, &objects, sampler->now_ns);
	if (image->python.layout->free_threaded && !image->gils.starts.len)
		return false;
	sampler->tally.measured |= COLUMN_BIT(COLUMN_GIL);
	// Under musl a thread waits on a word of its own stack, which does not say for what.
	if (!image->python.has_musl)
		sampler->tally.measured |=
			COLUMN_BIT(COLUMN_GIL_WAIT) | COLUMN_BIT(COLUMN_GIL_BLOCK);
	return true;
}

static void charge_cpu(struct row *row, const struct record_sample *record, bool native,
		       bool has_gil)
{
	uint64_t cpu_ns = record->amounts.user_ns + record->amounts.system_ns;

	row->values[native ? COLUMN_NATIVE : COLUMN_PYTHON] += record->amounts.user_ns;
	// A thread that was found waiting for the GIL had held it at the tick.
	if (record->flags & (SAMPLE_ATTACHED | SAMPLE_ASLEEP) && has_gil)
		row->values[COLUMN_GIL] += cpu_ns;
	if (record->flags & SAMPLE_COLLECTING)
		row->values[COLUMN_GC] += cpu_ns;
}

/* `is_stretch` says that the amounts are known to have lasted up to that time. */
static void note_gil(struct tally *tally, struct image *image, const struct image_thread *thread,
		     const struct place *place, const struct row *row, struct amounts amounts,
		     int64_t time_ns, bool is_stretch)
{
	struct gil_sighting seen = { time_ns, (int64_t)(amounts.wait_ns - amounts.queued_ns),
				     thread->tally.tid, (uint32_t)(row - tally->chunk.rows.items) };
	gil_sighting_vec *sightings = &image->gil_blame.waits;

	if (place->reason != WAIT_GIL) {
		// A sample does not say which of several GILs its thread holds.
		if (!place->holds_gil || image->gils.are_several)
			return;
		sightings = &image->gil_blame.holds;
		seen.weight_ns = (int64_t)(amounts.user_ns + amounts.system_ns + amounts.wait_ns);
	}
	if (seen.weight_ns && is_stretch)
		gil_blame_add_stretch(sightings, seen);
	else if (seen.weight_ns)
		vec_push(sightings, seen);
}

/* Returns where it was charged, or `nowhere` with the reason. */
static struct place add(struct sampler *sampler, struct image *image, struct image_thread *thread,
			const struct record_sample *record, enum counter_id *out_loss)
{
	struct located_frame located[CAPTURE_MAX_FRAMES];
	struct tally *tally = &sampler->tally;
	struct capture capture;
	size_t leaf = 0;

	*out_loss = record->flags & SAMPLE_TORN ? LOST_TORN : LOST_STACK_LIMIT;
	if (record->flags & SAMPLE_TORN || tally_is_full(tally))
		return nowhere;
	*out_loss = LOST_UNREADABLE;
	if (!image->python.layout || !unpack(record, &capture) ||
	    !locate_frames(sampler, image, &capture, located, out_loss))
		return nowhere;
	while (leaf < capture.frame_count && !located[leaf].entry)
		leaf++;
	bool has_gil = look_for_gil(sampler, image);
	enum wait_reason reason = wait_reason_of(&record->wait, &image->gils);

	// The line where a thread has gone to sleep of its own accord is not the one that was
	// running.
	*out_loss = LOST_TORN;
	if (record->flags & SAMPLE_CPU && record->flags & SAMPLE_ASLEEP && reason != WAIT_GIL)
		return nowhere;

	names_update(image, thread, record->pthread, sampler->now_ns);
	struct place place = {
		sampler->settings.native
			? build_native_stack(sampler, image, &capture, located, leaf)
			: build_stack(tally, image, &capture, located, leaf, NULL),
		.claim.frame =
			windows_task_frame(&image->windows, capture.frames, capture.frame_count),
		.reason = reason,
		.holds_gil = has_gil && record->flags & SAMPLE_ATTACHED,
		.gpu = leaf == capture.frame_count ? GPU_NO_PYTHON
						   : gpu_stance(image, &sampler->shelf,
								record->registers, capture.stack),
	};

	anchors_study(image, located, capture.frame_count);
	if (record->clue_bytes)
		place.request = routes_name(sampler, image, &capture.clues, held_still(record));
	place.request.is_in_pool =
		place.request.key && anchors_is_pool(image, capture.frames, capture.frame_count,
						     capture.clues.key_frame);
	task_place(sampler, image, record, capture.frames, located, &place);
	if (record->flags & (SAMPLE_SIGNALLED | SAMPLE_DYING))
		return place;
	bool native = record->amounts.user_ns && is_native(sampler, image, &capture, located, leaf);
	struct row *row = charge(tally, image, thread, place, record->amounts);

	charge_cpu(row, record, native, has_gil);
	note_gil(tally, image, thread, &place, row, record->amounts, record->time_ns, false);
	if (record->flags & SAMPLE_CPU) {
		row->values[COLUMN_SAMPLES]++;
		tally->chunk.counters[COUNTER_TAKEN]++;
		tally->chunk.counters[COUNTER_UNSTOPPED] += (record->flags & SAMPLE_UNSTOPPED) != 0;
	}
	return place;
}

void sample_add(struct sampler *sampler, struct image *image, const struct record_sample *record)
{
	struct image_thread *thread = image_thread(image, record->header.tid);
	enum counter_id loss;
	struct place place = add(sampler, image, thread, record, &loss);

	last_moments_note_sample(image, thread, record, &place);
	if (record->flags & (SAMPLE_SIGNALLED | SAMPLE_DYING))
		return;
	if (place.stack == NO_STACK) {
		sampler->tally.chunk.counters[loss] += (record->flags & SAMPLE_CPU) != 0;
		charge_no_line(&sampler->tally, image, thread, record->amounts);
	}
	requests_note_sample(&sampler->tally, image, thread, &place, record);
	for (size_t memo = 0; memo < MEMO_COUNT; memo++)
		if (record->memos & 1U << memo)
			thread->memos[memo] = place;
	if (record->memos & 1U << MEMO_RESTING)
		thread->rested_ns = record->time_ns;
	// A tick that found its thread asleep tells nothing that the polls do not.
	if (record->flags & SAMPLE_CPU && record->flags & SAMPLE_ASLEEP)
		return;
	blocking_note(&sampler->tally, image, thread, &place, record->amounts, record->time_ns);
	steps_note(&sampler->tally, image, thread, place,
		   record->flags & SAMPLE_ASLEEP ? STEP_WAITING : STEP_RUNNING, record->time_ns);
}

void sample_add_again(struct sampler *sampler, struct image *image,
		      const struct record_again *record)
{
	struct image_thread *thread = image_thread(image, record->header.tid);
	struct tally *tally = &sampler->tally;
	struct amounts rest = record->amounts;

	names_retry(image, thread, sampler->now_ns);
	if (record->memo == MEMO_RESTING)
		last_moments_note_rest(thread, rest.wait_ns - rest.queued_ns);
	if (record->memo >= MEMO_COUNT || tally_is_full(tally)) {
		charge_no_line(tally, image, thread, record->amounts);
		return;
	}
	// A remembered stack shows where the thread slept or entered the kernel, not where it ran.
	charge_no_line(tally, image, thread, (struct amounts){ .user_ns = rest.user_ns });
	rest.user_ns = 0;
	const struct place *place = &thread->memos[record->memo];
	const struct row *row = charge(tally, image, thread, *place, rest);

	if (record->memo == MEMO_RESTING) {
		thread->rested_ns += (int64_t)rest.wait_ns;
		note_gil(tally, image, thread, place, row, rest, thread->rested_ns, true);
		requests_prolong_thread(tally, image, thread, rest.wait_ns);
	}
	blocking_prolong(tally, image, thread, place, rest.wait_ns);
}

void sample_end_chunk(struct tally *tally, struct image *image)
{
	uint64_t unclaimed_ns = gil_blame_settle(&image->gil_blame, &tally->chunk);
	struct place place = nowhere;

	if (unclaimed_ns)
		image_row(tally, image, image_thread(image, TID_OF_ANY_THREAD), &place)
			->values[COLUMN_GIL_BLOCK] += unclaimed_ns;
}
