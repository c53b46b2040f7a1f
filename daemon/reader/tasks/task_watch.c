#include "daemon/reader/tasks/task_watch.h"

#include "common/base/clock.h"
#include "daemon/reader/endpoints/anchors.h"
#include "daemon/reader/endpoints/requests.h"
#include "daemon/reader/tasks/task_count.h"
#include "daemon/reader/tasks/task_requests.h"
#include "daemon/reader/tasks/task_steps.h"

#include <bsd/stdlib.h>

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
	if (!find_tasks(sampler, image, now_ns)) {
		requests_lose_looks(image);
		return;
	}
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
		struct request_look look = { { sampler->looks.time_ns, watch->look_end_ns },
					     watch->look.phase,
					     watch->look.stride,
					     watch->unapplied == LOOK_WHOLE };

		tally->measured |= COLUMN_BIT(COLUMN_AWAIT);
		requests_begin_look(image, look);
		task_count_all(sampler, image);
		requests_end_look(image);
		// Code is read only once, and would else put the next look off for seconds.
		if (image->codes.entries.len == codes)
			watch->credit_ns -= own_cpu_ns() - before_ns;
	}
	if (watch->unapplied == LOOK_LOST)
		requests_lose_looks(image);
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

void task_watch_begin(struct sampler *sampler, struct image *image)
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

struct followed_task *task_watch_find(struct sampler *sampler, struct image *image,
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
