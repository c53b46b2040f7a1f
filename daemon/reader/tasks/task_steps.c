#include "daemon/reader/tasks/task_steps.h"

#include <xxhash.h>

static struct followed_task *find(const struct task_look *look, uint64_t id)
{
	return id ? task_look_find_id(look, id) : NULL;
}

static void add_step(struct tally *tally, struct followed_task *task, struct step step)
{
	step.task = task->id;
	step.task_name = profile_add_string(&tally->chunk, task->seen.name);
	step.time_ns = task->track.written_ns = MAX(step.time_ns, task->track.written_ns);
	vec_push(&tally->chunk.steps, step);
}

void task_steps_await(struct tally *tally, struct image *image, struct followed_task *task,
		      int64_t time_ns)
{
	struct task_track *track = &task->track;
	struct image_thread *thread = map_get(&image->threads, (uint64_t)track->tid);

	track->is_running = false;
	if (!thread || track->stack == NO_STACK || !tally_takes_steps(tally))
		return;
	struct cover cover = windows_cover(&image->windows, thread->inner_tid, &task->seen.claim);
	uint32_t stack =
		cover.skipped ? tally_marker(tally, NO_STACK, FRAME_SKIPPED) : track->stack;
	uint32_t key[] = { tally->chunk_number, stack,
			   tally_thread(tally, &thread->tally,
					(struct labels){ cover.names, .task = track->kind }) };
	uint64_t written = XXH3_64bits(key, sizeof(key)) | 1;

	if (written == track->written)
		return;
	track->written = written;
	add_step(tally, task,
		 (struct step){ .time_ns = time_ns,
				.stack = tally_stack(tally, stack),
				.thread = key[2],
				.state = STEP_AWAITING });
}

void task_steps_end(struct tally *tally, struct image *image, struct followed_task *task,
		    int64_t time_ns)
{
	struct image_thread *thread = map_get(&image->threads, (uint64_t)task->track.tid);
	struct tally_thread gone = { .process = &image->process, .tid = task->track.tid };

	if (!task->track.written)
		return;
	task->track.written = 0;
	task->track.is_running = false;
	add_step(tally, task,
		 (struct step){ .time_ns = time_ns,
				.stack = NO_CALLER,
				.thread = tally_thread(tally, thread ? &thread->tally : &gone,
						       (struct labels){ .task = task->track.kind }),
				.state = STEP_ENDED });
}

bool task_steps_move(struct tally *tally, struct image *image, struct task_look *look,
		     struct image_thread *thread, const struct place *place, int64_t time_ns)
{
	struct followed_task *left = find(look, thread->track.place.task.id);
	struct followed_task *task = find(look, place->task.id);

	if (left && left != task && left->track.is_running) {
		left->track.stack = left->track.running_stack;
		task_steps_await(tally, image, left, time_ns);
	}
	if (!task || task->track.is_running)
		return false;
	task->track.is_running = true;
	task->track.tid = thread->tally.tid;
	task->track.kind = place->task.kind;
	return true;
}

void task_steps_share(struct tally *tally, struct task_look *look, uint64_t id, struct step *step)
{
	struct followed_task *task = find(look, id);

	if (!task || !task->track.is_running)
		return;
	task->track.written = STEP_UNLIKE_ANY;
	step->time_ns = task->track.written_ns = MAX(step->time_ns, task->track.written_ns);
	step->task = id;
	step->task_name = profile_add_string(&tally->chunk, task->seen.name);
}
