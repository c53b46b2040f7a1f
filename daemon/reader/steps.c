#include "daemon/reader/steps.h"

#include "daemon/reader/tasks/task_steps.h"
#include "daemon/reader/tasks/task_watch.h"

#include <string.h>
#include <xxhash.h>

/* Stands for a stack's lines: moving on within the leaf's line is no change. */
static uint64_t lines_of(const struct profile *catalogue, uint32_t id)
{
	const struct stack *stack = profile_stack(catalogue, id);
	const struct frame *frame = profile_frame(catalogue, stack->frame);
	uint32_t key[] = { stack->caller, frame->function, (uint32_t)frame->line };

	return XXH3_64bits(key, sizeof(key));
}

static void add_step(struct tally *tally, struct thread_track *track, struct step step)
{
	// The wall clock can be set back.
	step.time_ns = track->written_ns = MAX(step.time_ns, track->written_ns);
	vec_push(&tally->chunk.steps, step);
}

static void write_if_changed(struct tally *tally, struct image *image, struct image_thread *thread,
			     int64_t time_ns)
{
	struct thread_track *track = &thread->track;
	struct place place = track->place;

	if (place.stack == NO_STACK || !tally_takes_steps(tally))
		return;
	struct cover cover = windows_cover(&image->windows, thread->inner_tid, &place.claim);

	if (cover.skipped)
		place.stack = tally_marker(tally, NO_STACK, FRAME_SKIPPED);
	struct labels labels = { cover.names, place.task.kind, place_endpoint(&place.request) };
	struct step step = { .time_ns = time_ns,
			     .thread = tally_thread(tally, &thread->tally, labels),
			     .state = track->state };
	uint64_t key[] = { tally->chunk_number, lines_of(&tally->catalogue, place.stack),
			   step.thread, step.state, place.task.id };
	uint64_t written = XXH3_64bits(key, sizeof(key)) | 1;

	if (written == track->written)
		return;
	track->written = written;
	step.stack = tally_stack(tally, place.stack);
	task_steps_share(tally, task_watch_tasks(image), place.task.id, &step);
	add_step(tally, track, step);
}

void steps_note(struct tally *tally, struct image *image, struct image_thread *thread,
		struct place place, enum step_state state, int64_t time_ns)
{
	// Where a running thread's sample is lost, the last step is as good a guess as any.
	if (place.stack == NO_STACK && state == STEP_RUNNING && thread->track.state == state)
		return;
	if (place.stack == NO_STACK)
		place.stack = tally_marker(tally, NO_STACK, FRAME_UNKNOWN);
	// The task may have awaited since, though the thread was never seen anywhere else.
	if (task_steps_move(tally, image, task_watch_tasks(image), thread, &place, time_ns) &&
	    thread->track.written)
		thread->track.written = STEP_UNLIKE_ANY;
	thread->track.place = place;
	thread->track.state = state;
	write_if_changed(tally, image, thread, time_ns);
}

void steps_end(struct tally *tally, struct image_thread *thread, int64_t time_ns)
{
	if (!thread->track.written)
		return;
	thread->track.written = 0;
	add_step(tally, &thread->track,
		 (struct step){ .time_ns = time_ns,
				.stack = NO_CALLER,
				.thread = tally_thread(tally, &thread->tally, NO_LABELS),
				.state = STEP_ENDED });
}

void steps_review(struct tally *tally, struct image *image, int64_t time_ns)
{
	if (!tally->timeline)
		return;
	MAP_EACH(slot, &image->threads)
		write_if_changed(tally, image, slot->value, time_ns);
}

void steps_end_all(struct tally *tally, struct image *image, int64_t time_ns)
{
	MAP_EACH(slot, &image->threads)
		steps_end(tally, slot->value, time_ns);
}
