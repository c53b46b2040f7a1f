#include "daemon/reader/tasks/task_count.h"

#include "daemon/python/instance.h"
#include "daemon/reader/endpoints/anchors.h"
#include "daemon/reader/endpoints/requests.h"
#include "daemon/reader/tasks/task_frames.h"
#include "daemon/reader/tasks/task_steps.h"
#include "daemon/reader/tasks/watch_state.h"

#include <string.h>

/* The thread of the loop that was asked about last. */
struct loop_memo {
	raddr_t loop;
	struct image_thread *thread;
};

static struct image_thread *thread_of_task(struct image *image, const struct objects *objects,
					   const struct task *task)
{
	struct image_thread *usual = map_get(&image->threads, (uint64_t)image->tasks->loop_tid);
	int64_t pthread;
	pid_t inner_tid = task->inner_tid;

	if (inner_tid ||
	    (object_read_integer(objects, instance_attribute(objects, task->loop, "_thread_id"),
				 &pthread) &&
	     remote_read(objects->mem, (raddr_t)pthread + image->python.pthread_tid, &inner_tid,
			 sizeof(inner_tid))))
		MAP_EACH(slot, &image->threads)
			if (((struct image_thread *)slot->value)->inner_tid == inner_tid)
				return slot->value;
	return usual ? usual : map_get(&image->threads, (uint64_t)image->process.facts.pid);
}

static bool locate(struct image *image, const struct code_moment *moment,
		   struct captured_frame frame, struct located_frame *out)
{
	enum counter_id loss;

	// Where other code has taken the place of what was known, the target stands in for a copy.
	if (!(out->entry = code_cache_find(&image->codes, moment, &frame, &loss))) {
		frame.flags |= FRAME_COPIED;
		out->entry = code_cache_find(&image->codes, moment, &frame, &loss);
	}
	return out->entry &&
	       code_locate(out->entry->code, &moment->live, &frame, &out->unit) == PLACE_FOUND;
}

/* The chain as a stack; and `out_site` up to the program's own await, without its scheduler's
 * frames. */
static uint32_t stack_of(struct sampler *sampler, struct image *image,
			 const struct code_moment *moment, const struct seen_task *seen,
			 struct await_site *out_site)
{
	struct task_watch *watch = image->tasks;
	struct tally *tally = &sampler->tally;
	const char *coroutine = KIND_OTHER;
	uint32_t stack = NO_STACK, own = NO_STACK;
	struct located_frame all[CAPTURE_MAX_FRAMES];
	size_t count = MIN(seen->task.link_count, ARRAY_LEN(all));

	for (size_t i = 0; i < count; i++) {
		struct located_frame located;

		if (!locate(image, moment,
			    watch->look.chains.items[seen->task.first_link + i].frame, &located))
			return NO_STACK;
		all[count - 1 - i] = located;
		stack = profile_add_stack(&tally->catalogue, stack,
					  sampler_add_frame(tally, image, located, false));
		if (!task_frames_is_scheduler(located.entry))
			own = stack;
		if (i == 0)
			coroutine = located.entry->code->name;
	}
	if (count)
		anchors_study(image, all, count);
	if (stack == NO_STACK)
		stack = tally_marker(tally, NO_STACK, FRAME_NO_PYTHON);
	out_site->stack = own == NO_STACK ? stack : own;
	out_site->kind = task_kind(&watch->kinds, coroutine, seen->is_named ? seen->name : NULL);
	return stack;
}

/* Counts the task if it is suspended, and then gives its track. */
static bool count_task(struct sampler *sampler, struct image *image,
		       const struct code_moment *moment, struct loop_memo *memo,
		       const struct seen_task *seen, bool picked, struct task_track *out)
{
	const struct task *task = &seen->task;
	bool awaits = task->state == COROUTINE_SUSPENDED ||
		      (task->state == COROUTINE_OPAQUE && task->waiter);
	struct await_site site;

	if ((!awaits && !seen->request.key) || tally_is_full(&sampler->tally))
		return false;
	if (memo->loop != task->loop)
		*memo = (struct loop_memo){ task->loop,
					    thread_of_task(image, &moment->live, task) };
	uint32_t stack = stack_of(sampler, image, moment, seen, &site);

	if (!memo->thread || stack == NO_STACK)
		return false;
	if (seen->request.key)
		requests_note_task(&sampler->tally, image, memo->thread,
				   &(struct place){ site.stack, seen->claim, .task.kind = site.kind,
						    .request = seen->request },
				   awaits && seen->awaits_for_request);
	if (!awaits)
		return false;
	struct cover cover = windows_cover(&image->windows, memo->thread->inner_tid, &seen->claim);

	if (cover.skipped)
		site.stack = tally_marker(&sampler->tally, NO_STACK, FRAME_SKIPPED);
	out->stack = stack;
	out->kind = site.kind;
	out->tid = site.tid = memo->thread->tally.tid;
	awaits_add(&image->tasks->awaits, site, cover.names,
		   seen->awaits_for_request ? place_endpoint(&seen->request) : NULL, picked);
	return true;
}

void task_count_all(struct sampler *sampler, struct image *image)
{
	struct task_watch *watch = image->tasks;
	struct task_look *look = &watch->look;
	struct objects objects = { &sampler->looks.cache->remote, &image->python, &image->kinds };
	struct code_moment moment = { sampler->batch,	++sampler->sample, sampler->now_ns,
				      &sampler->naming, objects,	   objects };
	bool is_whole = watch->unapplied == LOOK_WHOLE;
	struct loop_memo memo = { 0 };
	struct task_track track;

	remote_cache_begin(sampler->looks.cache, &image->mem.remote);
	VEC_EACH(task, &look->followed)
		if (is_whole && !task->is_gone &&
		    count_task(sampler, image, &moment, &memo, &task->seen, false, &task->track))
			task_steps_await(&sampler->tally, image, task, sampler->looks.time_ns);
	watch->awaits.crowd = look->crowd.len;
	watch->awaits.picked += look->picked_count;
	VEC_EACH(seen, &look->picked) {
		if (!count_task(sampler, image, &moment, &memo, seen, true, &track) || !is_whole)
			continue;
		bool is_notable = seen->is_named && !strcmp(track.kind, seen->name);

		if (is_notable || sampler->tally.timeline)
			task_look_follow(look, seen, is_notable);
	}
}
