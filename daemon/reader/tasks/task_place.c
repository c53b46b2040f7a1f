#include "daemon/reader/tasks/task_place.h"

#include "daemon/reader/tasks/greenlet_watch.h"
#include "daemon/reader/tasks/task_frames.h"
#include "daemon/reader/tasks/task_watch.h"

#include <string.h>
#include <sys/syscall.h>

/* uvloop has no frames: it shows only by the tasks that it runs, and by how it waits. */
static bool is_in_uvloop(struct image *image, const struct record_sample *record, size_t root)
{
	bool polls = record->wait.state && record->wait.call == SYS_epoll_pwait;

#ifdef SYS_epoll_wait
	polls |= record->wait.state && record->wait.call == SYS_epoll_wait;
#endif
	return (root != NO_ROOT || polls) && image_libraries(image) & LIBRARY_UVLOOP;
}

/* From the root for as long as the frames are of a kind that can be suspended. */
static uint32_t coroutines_of(struct tally *tally, struct image *image,
			      const struct located_frame *located, size_t root)
{
	uint32_t stack = NO_STACK;

	for (size_t i = root + 1;
	     i-- > 0 && located[i].entry && task_frames_can_await(located[i].entry);)
		stack = profile_add_stack(&tally->catalogue, stack,
					  sampler_add_frame(tally, image, located[i], false));
	return stack;
}

/* `task` is NULL if no look has found the one that has this function at its root. */
static void name_task(struct image *image, const struct record_sample *record,
		      const struct followed_task *task, struct located_frame root,
		      struct place *place)
{
	place->task.kind = task_kind(&image->tasks->kinds, root.entry->code->name,
				     task && task->seen.is_named ? task->seen.name : NULL);
	if (!windows_inherit(&image->windows, record->context_variables, &place->claim) && task)
		memcpy(place->claim.handles, task->seen.claim.handles,
		       sizeof(place->claim.handles));
}

/* Greenlets come and go with connections, so no look is taken out of turn for the sake of one. */
static void place_in_greenlet(struct sampler *sampler, struct image *image,
			      const struct record_sample *record, const struct captured_frame *root,
			      struct located_frame located, struct place *place)
{
	struct followed_task *task = task_look_find_root(&image->tasks->look, root);

	place->task.turn = record->turn;
	name_task(image, record, task, located, place);
	if (task && sampler->tally.timeline) {
		place->task.id = task->id;
		task->track.running_stack = profile_add_stack(
			&sampler->tally.catalogue, NO_STACK,
			sampler_add_frame(&sampler->tally, image, located, false));
	}
}

void task_place(struct sampler *sampler, struct image *image, const struct record_sample *record,
		const struct captured_frame *frames, const struct located_frame *located,
		struct place *place)
{
	struct loop_frames found =
		task_frames_study(located, record->frame_count, image->tasks != NULL);
	pid_t tid = record->header.tid;
	bool has_hub = greenlet_watch_note(sampler, image, image_thread(image, tid)->inner_tid,
					   &found, image->tasks && image->tasks->loop_tid == tid);
	bool in_loop = found.in_loop || (!found.in_hub && is_in_uvloop(image, record, found.root));

	if (!in_loop && !has_hub)
		return;
	task_watch_begin(sampler, image);
	if (!in_loop) {
		if (!found.in_hub && !found.in_pool && found.outermost != NO_ROOT)
			place_in_greenlet(sampler, image, record, &frames[found.outermost],
					  located[found.outermost], place);
		return;
	}
	image->tasks->loop_tid = tid;
	if (found.in_callback || found.root != NO_ROOT)
		place->task.turn = record->turn;
	if (found.root == NO_ROOT)
		return;
	struct followed_task *task = task_watch_find(sampler, image, &frames[found.root]);

	name_task(image, record, task, located[found.root], place);
	if (task && sampler->tally.timeline) {
		place->task.id = task->id;
		task->track.running_stack =
			coroutines_of(&sampler->tally, image, located, found.root);
	}
}
