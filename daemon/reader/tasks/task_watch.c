#include "daemon/reader/tasks/task_watch.h"

#include "common/base/clock.h"
#include "daemon/python/instance.h"
#include "daemon/reader/endpoints/anchors.h"
#include "daemon/reader/endpoints/requests.h"
#include "daemon/reader/tasks/greenlet_watch.h"
#include "daemon/reader/tasks/task_frames.h"
#include "daemon/reader/tasks/task_requests.h"
#include "daemon/reader/tasks/task_steps.h"

#include <bsd/stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#define LOOK_EVERY_NS (50 * NS_PER_MS)
#define TIMELINE_LOOK_EVERY_NS (10 * NS_PER_MS)
#define FIND_EVERY_NS (5 * NS_PER_S)
#define FAILURES_MAX 3
/* Looks may use this part of the overhead cap, and save it up for this long. */
#define CAP_SHARE 0.25
#define TIMELINE_CAP_SHARE 0.5
#define SAVINGS_NS (2.0 * NS_PER_S)
/* What stands in for the cap where there is none. */
#define UNCAPPED 0.2

/* The thread of the loop that was asked about last. */
struct loop_memo {
	raddr_t loop;
	struct image_thread *thread;
};

static int64_t own_cpu_ns(void)
{
	return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* As clock_getcpuclockid has it, which makes a system call that the sandbox refuses. */
static int64_t process_cpu_ns(const struct image *image)
{
	return clock_read_ns((clockid_t)(~(uint32_t)image->process.facts.pid << 3 | 2));
}

static void add_credit(const struct sampler *sampler, struct task_watch *watch, int64_t now_ns)
{
	uint32_t cap_ppm = sampler->settings.max_overhead_ppm;
	double cap = cap_ppm ? cap_ppm / 1e6 : UNCAPPED;
	double share = cap * (sampler->tally.timeline ? TIMELINE_CAP_SHARE : CAP_SHARE) /
		       (double)sampler->looks.watches;
	double credit_ns = (double)watch->credit_ns + share * (double)(now_ns - watch->credited_ns);

	if (now_ns < watch->credited_ns)
		return;
	watch->credit_ns = (int64_t)MIN(credit_ns, share * SAVINGS_NS);
	watch->credited_ns = now_ns;
}

/* No sampling rate changes what this costs, and it is rare, so the budget does not pay for it. */
static bool find_asyncio(struct sampler *sampler, struct image *image, int64_t now_ns)
{
	struct task_watch *watch = image->tasks;
	struct objects objects = image_objects(image);

	if (!watch->loop_tid)
		return false;
	if (watch->look.asyncio.weak_sets.len && watch->failures < FAILURES_MAX)
		return true;
	if (now_ns < watch->find_ns)
		return watch->look.asyncio.weak_sets.len;
	watch->find_ns = now_ns + FIND_EVERY_NS;
	remote_cache_begin(sampler->looks.cache, objects.mem);
	objects.mem = &sampler->looks.cache->remote;
	return asyncio_find(&watch->look.asyncio, &objects);
}

static bool find_tasks(struct sampler *sampler, struct image *image, int64_t now_ns)
{
	// A process whose hub has gone is looked at once more, to learn that nothing awaits.
	return find_asyncio(sampler, image, now_ns) || greenlets_have_hub(&image->greenlets) ||
	       image->tasks->awaits.counts.len;
}

static enum look_result look_whole(struct sampler *sampler, struct image *image, int64_t cpu_ns)
{
	struct task_watch *watch = image->tasks;

	if (!task_look_take(&watch->look, image, sampler->looks.cache))
		return ++watch->failures >= FAILURES_MAX ? LOOK_LOST : LOOK_NONE;
	watch->failures = 0;
	watch->picks = 1;
	watch->process_cpu_ns = cpu_ns;
	watch->window_changes = image->windows.changes;
	return LOOK_WHOLE;
}

static void look_in_turn(struct sampler *sampler, struct image *image, int64_t now_ns)
{
	struct task_watch *watch = image->tasks;

	add_credit(sampler, watch, now_ns);
	if (watch->credit_ns <= 0)
		return;
	int64_t cpu_ns = process_cpu_ns(image);
	bool is_unchanged = cpu_ns && cpu_ns == watch->process_cpu_ns &&
			    watch->window_changes == image->windows.changes &&
			    watch->catalogue_epoch == sampler->tally.catalogue_epoch;

	if (is_unchanged && watch->picks >= watch->look.stride) {
		requests_prolong_look(image, sampler->looks.time_ns);
		return;
	}
	if (!find_tasks(sampler, image, now_ns))
		return;
	int64_t before_ns = own_cpu_ns();

	if (is_unchanged) {
		task_look_pick_more(&watch->look, image, sampler->looks.cache);
		watch->picks++;
	}
	watch->unapplied = is_unchanged ? LOOK_MORE : look_whole(sampler, image, cpu_ns);
	if (watch->unapplied == LOOK_WHOLE || watch->unapplied == LOOK_MORE)
		task_requests_find(sampler, image, &watch->look, !is_unchanged);
	watch->look_end_ns = clock_wall_ns();
	watch->credit_ns -= own_cpu_ns() - before_ns;
}

struct task_look *task_watch_tasks(const struct image *image)
{
	return image->tasks ? &image->tasks->look : NULL;
}

int task_watches_patience_ms(const struct sampler *sampler)
{
	if (!sampler->looks.watches)
		return -1;
	return (int)(MAX(sampler->looks.next_ns - clock_monotonic_ns() + NS_PER_MS - 1, 0) /
		     NS_PER_MS);
}

bool task_watches_look(struct sampler *sampler, const struct map *images)
{
	int64_t now_ns = clock_monotonic_ns();
	int64_t period_ns = sampler->tally.timeline ? TIMELINE_LOOK_EVERY_NS : LOOK_EVERY_NS;
	bool any = false;

	sampler->looks.time_ns = clock_wall_ns();
	if (!sampler->looks.watches || now_ns < sampler->looks.next_ns)
		return false;
	sampler->looks.next_ns = now_ns + period_ns / 2 + arc4random_uniform((uint32_t)period_ns);
	MAP_EACH(slot, images) {
		struct image *image = slot->value;

		if (image->tasks) {
			look_in_turn(sampler, image, now_ns);
			any |= image->tasks->unapplied != LOOK_NONE;
		}
	}
	return any;
}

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

static void count_tasks(struct sampler *sampler, struct image *image)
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

/* The stacks that are kept here belong to one catalogue. */
static void check_catalogue(const struct tally *tally, struct task_watch *watch)
{
	if (watch->catalogue_epoch == tally->catalogue_epoch)
		return;
	watch->catalogue_epoch = tally->catalogue_epoch;
	watch->process_cpu_ns = 0;
	awaits_clear(&watch->awaits);
	VEC_EACH(task, &watch->look.followed)
		task->track.stack = task->track.running_stack = NO_STACK;
}

void task_watch_apply(struct sampler *sampler, struct image *image)
{
	struct task_watch *watch = image->tasks;
	struct tally *tally = &sampler->tally;

	if (!watch)
		return;
	check_catalogue(tally, watch);
	if (watch->unapplied == LOOK_WHOLE || watch->unapplied == LOOK_LOST) {
		awaits_charge(&watch->awaits, tally, image, sampler->looks.time_ns);
		awaits_clear(&watch->awaits);
	}
	if (watch->unapplied == LOOK_WHOLE || watch->unapplied == LOOK_MORE) {
		int64_t before_ns = own_cpu_ns();
		size_t codes = image->codes.entries.len;

		tally->measured |= COLUMN_BIT(COLUMN_AWAIT);
		requests_begin_look(image,
				    (struct span){ sampler->looks.time_ns, watch->look_end_ns },
				    watch->look.stride);
		count_tasks(sampler, image);
		// Code is read only once, and would else put the next look off for seconds.
		if (image->codes.entries.len == codes)
			watch->credit_ns -= own_cpu_ns() - before_ns;
	}
	if (watch->unapplied == LOOK_LOST)
		requests_begin_look(image, (struct span){ 0 }, 1);
	// New anchors may lead to the request of a task that has not moved.
	if (image->anchors && image->anchors->has_changed)
		watch->process_cpu_ns = 0;
	VEC_EACH(task, &watch->look.followed) {
		task->is_gone |= watch->unapplied == LOOK_LOST;
		if (task->is_gone || !tally->timeline)
			task_steps_end(tally, image, task, sampler->looks.time_ns);
		else if (watch->told_chunk != tally->chunk_number && !task->track.is_running)
			task_steps_await(tally, image, task, sampler->looks.chunk_ns);
	}
	task_look_forget_gone(&watch->look);
	watch->told_chunk = tally->chunk_number;
	watch->unapplied = LOOK_NONE;
}

/* uvloop has no frames: it shows only by the tasks that it runs, and by how it waits. */
static bool is_in_uvloop(struct image *image, const struct record_sample *record, size_t root)
{
	bool polls = record->wait.state && record->wait.call == SYS_epoll_pwait;

#ifdef SYS_epoll_wait
	polls |= record->wait.state && record->wait.call == SYS_epoll_wait;
#endif
	return (root != NO_ROOT || polls) && image_libraries(image) & LIBRARY_UVLOOP;
}

static void begin_watch(struct sampler *sampler, struct image *image)
{
	if (!image->tasks) {
		image->tasks = xcalloc(1, sizeof(*image->tasks));
		image->tasks->catalogue_epoch = sampler->tally.catalogue_epoch;
		sampler->tally.measured |=
			COLUMN_BIT(COLUMN_LOOP_BLOCK) | COLUMN_BIT(COLUMN_LONGEST_BLOCK);
		sampler->looks.watches++;
		if (!sampler->looks.cache)
			sampler->looks.cache = xcalloc(1, sizeof(*sampler->looks.cache));
	}
	check_catalogue(&sampler->tally, image->tasks);
}

static struct followed_task *find_task(struct sampler *sampler, struct image *image,
				       const struct captured_frame *root)
{
	struct task_watch *watch = image->tasks;
	struct followed_task *task = task_look_find_root(&watch->look, root);

	add_credit(sampler, watch, sampler->now_ns);
	if (task || watch->unapplied != LOOK_NONE || watch->look.crowd.len ||
	    watch->credit_ns <= 0 || !find_asyncio(sampler, image, sampler->now_ns))
		return task;
	int64_t before_ns = own_cpu_ns();
	bool looked = task_look_take(&watch->look, image, sampler->looks.cache);

	watch->unapplied = LOOK_NAMES;
	watch->process_cpu_ns = 0;
	watch->credit_ns -= own_cpu_ns() - before_ns;
	return looked ? task_look_find_root(&watch->look, root) : NULL;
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

void task_watch_place(struct sampler *sampler, struct image *image,
		      const struct record_sample *record, const struct captured_frame *frames,
		      const struct located_frame *located, struct place *place)
{
	struct loop_frames found =
		task_frames_study(located, record->frame_count, image->tasks != NULL);
	pid_t tid = record->header.tid;
	bool has_hub = greenlet_watch_note(sampler, image, image_thread(image, tid)->inner_tid,
					   &found, image->tasks && image->tasks->loop_tid == tid);
	bool in_loop = found.in_loop || (!found.in_hub && is_in_uvloop(image, record, found.root));

	if (!in_loop && !has_hub)
		return;
	begin_watch(sampler, image);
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
	struct followed_task *task = find_task(sampler, image, &frames[found.root]);

	name_task(image, record, task, located[found.root], place);
	if (task && sampler->tally.timeline) {
		place->task.id = task->id;
		task->track.running_stack =
			coroutines_of(&sampler->tally, image, located, found.root);
	}
}

void task_watch_charge(struct tally *tally, struct image *image, int64_t time_ns)
{
	if (!image->tasks)
		return;
	check_catalogue(tally, image->tasks);
	awaits_charge(&image->tasks->awaits, tally, image, time_ns);
}

void task_watch_end(struct sampler *sampler, struct image *image, int64_t time_ns)
{
	struct task_watch *watch = image->tasks;

	if (!watch)
		return;
	task_watch_charge(&sampler->tally, image, time_ns);
	VEC_EACH(task, &watch->look.followed)
		task_steps_end(&sampler->tally, image, task, time_ns);
	task_look_deinit(&watch->look);
	task_kinds_deinit(&watch->kinds);
	awaits_clear(&watch->awaits);
	free(watch);
	image->tasks = NULL;
	sampler->looks.watches--;
}
