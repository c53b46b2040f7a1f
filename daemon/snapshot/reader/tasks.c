#include "daemon/snapshot/reader/tasks.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "daemon/python/awaited.h"
#include "daemon/python/instance.h"
#include "daemon/python/tasks.h"
#include "daemon/snapshot/reader/await_ages.h"

#include <math.h>

#define LONGEST_WATCH_NS (60 * NS_PER_S)
#define TRIES_MAX 5
#define CACHE_LASTS_NS (200 * NS_PER_US)
#define NAMING_BUDGET 2000000
#define NAME_MAX_BYTES 200
/* The answer must fit in 16 MiB; a task takes this much beside its name, and so does a frame. */
#define ANSWER_BYTES ((size_t)14 << 20)
#define ITEM_BYTES 150
#define CHILD_BYTES 8
/* How far a timer may disagree with what is known otherwise, before its clock counts as another. */
#define TIMER_SLACK_S 1.0

struct listed_task {
	struct task task;
	int64_t read_ns, watched_ns;
	struct await_timer timer;
	bool has_timer;
	size_t first_future, future_count;
	raddr_t group_parent;
	json_t *json;
};

struct listing {
	struct image *image;
	struct remote_cache *cache;
	struct objects objects;
	struct asyncio asyncio;
	struct naming naming;
	struct code_moment moment;
	thread_state_vec states;
	survey threads;
	int64_t surveyed_ns, cached_ns;

	VEC(struct listed_task) tasks; /* a task's id is its index plus one */
	struct map ids;		       /* by address */
	chain_vec chains;	       /* of the task that is being read */
	address_vec futures;	       /* that the tasks wait for */
	struct intern stack_keys;
	size_t first_stack; /* those before it are a dump's threads' */
	json_t *stacks;
	size_t bytes;
	bool is_for_dump; /* it lists only suspended greenlets, innermost frame first */
};

struct shown_frame {
	const struct code *code;
	int64_t line;
};

static void listing_deinit(struct listing *all)
{
	VEC_EACH(listed, &all->tasks)
		json_decref(listed->json);
	map_deinit_and_free(&all->naming.found);
	asyncio_deinit(&all->asyncio);
	vec_deinit(&all->states);
	vec_deinit(&all->threads);
	vec_deinit(&all->tasks);
	vec_deinit(&all->chains);
	vec_deinit(&all->futures);
	map_deinit(&all->ids);
	intern_deinit(&all->stack_keys);
	json_decref(all->stacks);
	free(all->cache);
}

static const struct code *code_of(struct listing *all, const struct captured_frame *frame,
				  int64_t *out_line)
{
	enum counter_id loss;
	struct cached_code *entry = code_cache_find(&all->image->codes, &all->moment, frame, &loss);
	size_t unit;

	if (!entry || code_locate(entry->code, &all->objects, frame, &unit) != PLACE_FOUND)
		return NULL;
	*out_line = entry->code->lines[unit];
	return entry->code;
}

/* The name of a frame's function if it is asyncio's own, or else NULL. */
static const char *asyncio_function(struct listing *all, const struct chain_link *link)
{
	int64_t line;
	const struct code *code = code_of(all, &link->frame, &line);

	return code && asyncio_owns_file(code->file) ? code->name : NULL;
}

static json_t *stack_of(struct listing *all, const struct task *task)
{
	struct shown_frame frames[CAPTURE_MAX_FRAMES] = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < MIN(task->link_count, CAPTURE_MAX_FRAMES); i++) {
		frames[count].code = code_of(all, &all->chains.items[task->first_link + i].frame,
					     &frames[count].line);
		count += frames[count].code != NULL;
	}
	size_t id =
		all->first_stack + intern_add(&all->stack_keys, frames, count * sizeof(*frames));

	if (id < json_array_size(all->stacks))
		return json_integer((json_int_t)id);
	json_t *stack = json_array();

	for (const struct shown_frame *frame = frames; frame < frames + count; frame++) {
		const struct code *code = frame->code;
		json_t *json = snapshot_frame(&all->objects, code, (int32_t)frame->line);

		json_object_set_new(json, "asyncio", json_boolean(asyncio_owns_file(code->file)));
		json_object_set_new(json, "gevent", json_boolean(gevent_owns_file(code->file)));
		json_array_insert_new(stack, all->is_for_dump ? 0 : json_array_size(stack), json);
		all->bytes += ITEM_BYTES + strlen(code->name) + strlen(code->file) +
			      json_string_length(json_object_get(json, "source"));
	}
	json_array_append_new(all->stacks, stack);
	return json_integer((json_int_t)id);
}

static const char *state_of(const struct task *task)
{
	if (task->state == COROUTINE_RUNNING)
		return "running";
	if (task->state == COROUTINE_CREATED)
		return "new";
	return task->waiter ? "waiting" : "ready";
}

/* The function of asyncio that the program called, or else the kind of future. */
static json_t *name_awaited(struct listing *all, const struct task *task)
{
	const char *called = NULL, *function;
	char type[TYPE_NAME_MAX_BYTES];

	for (size_t i = task->link_count;
	     i-- > 0 &&
	     (function = asyncio_function(all, &all->chains.items[task->first_link + i]));)
		// What "async with" calls on a lock is shared by all kinds; the acquire says which.
		if (!text_starts_with(function, "_ContextManagerMixin."))
			called = text_ends_with(function, "__await__") ? NULL : function;
	if (called)
		return snapshot_text(text_equal(called, "TaskGroup.__aexit__") ? "TaskGroup"
									       : called);
	if (object_is_instance(&all->objects, task->waiter, "_asyncio.Task"))
		return json_string("Task");
	type_read_name(&all->objects, object_type(&all->objects, task->waiter), type);
	if (text_equal(type, "_GatheringFuture"))
		return json_string("gather");
	return snapshot_text(strrchr(type, '.') ? strrchr(type, '.') + 1 : type);
}

/* The function of gevent that the program called. Many are compiled, and have no frame. */
static json_t *name_gevent_call(struct listing *all, const struct task *task)
{
	const char *called = "gevent";
	const struct code *code;
	int64_t line;

	for (size_t i = task->link_count;
	     i-- > 0 &&
	     (code = code_of(all, &all->chains.items[task->first_link + i].frame, &line)) &&
	     gevent_owns_file(code->file);)
		called = code->name;
	return snapshot_text(called);
}

static const struct thread_facts *thread_of(struct listing *all, const struct task *task)
{
	pid_t inner_tid = task->inner_tid;
	int64_t pthread;

	if (!inner_tid &&
	    object_read_integer(&all->objects,
				instance_attribute(&all->objects, task->loop, "_thread_id"),
				&pthread))
		VEC_EACH(state, &all->states)
			if (state->pthread == (uint64_t)pthread)
				inner_tid = state->inner_tid;
	VEC_EACH(thread, &all->threads)
		if (thread->inner_tid == inner_tid)
			return thread;
	return NULL;
}

static void set_seconds(json_t *object, const char *key, double seconds)
{
	json_object_set_new(object, key, json_real(round(seconds * 1000) / 1000));
}

/* No task of a loop has moved since the loop's thread last ran. */
static double least_wait_s(const struct listing *all, const struct listed_task *listed,
			   const struct thread_facts *thread)
{
	int64_t still_ns = thread ? thread->off_cpu_ns - (all->surveyed_ns - listed->read_ns) : 0;

	return (double)MAX(still_ns, listed->watched_ns) / NS_PER_S;
}

static void describe_wait(struct listing *all, const struct listed_task *listed,
			  const struct thread_facts *thread)
{
	double least_s = least_wait_s(all, listed, thread),
	       now_s = (double)listed->read_ns / NS_PER_S;
	double most_s = (double)(clock_wall_ns() - all->image->process.facts.start_ns) / NS_PER_S;
	struct await_timer timer = listed->timer;

	if (listed->has_timer && now_s - timer.start_s > least_s - TIMER_SLACK_S &&
	    now_s - timer.start_s < most_s + TIMER_SLACK_S) {
		set_seconds(listed->json, "waited_s", MAX(now_s - timer.start_s, 0));
		set_seconds(listed->json, "due_in_s", timer.end_s - now_s);
		json_object_set_new(listed->json, "exact", json_true());
	} else if (least_s >= 0.001) {
		set_seconds(listed->json, "waited_s", least_s);
		json_object_set_new(listed->json, "exact", json_false());
	}
}

static void add_child(struct listing *all, size_t parent, size_t child)
{
	if (!parent || !child || all->bytes > ANSWER_BYTES)
		return;
	json_t *task = all->tasks.items[parent - 1].json;

	if (!json_object_get(task, "children"))
		json_object_set_new(task, "children", json_array());
	json_array_append_new(json_object_get(task, "children"), json_integer((json_int_t)child));
	all->bytes += CHILD_BYTES;
}

static void link_children(struct listing *all, const struct listed_task *listed, size_t id)
{
	AUTO(map_deinit) struct map added = { 0 };

	for (size_t i = 0; i < listed->future_count; i++) {
		size_t child =
			(size_t)map_get(&all->ids, all->futures.items[listed->first_future + i]);

		if (!child || map_get(&added, child) ||
		    all->tasks.items[child - 1].group_parent == listed->task.address)
			continue;
		map_put(&added, child, all);
		add_child(all, id, child);
	}
	add_child(all, (size_t)map_get(&all->ids, listed->group_parent), id);
}

static void read_wait(struct listing *all, struct listed_task *listed)
{
	const struct task *task = &listed->task;

	json_object_set_new(listed->json, "awaits",
			    task->inner_tid ? name_gevent_call(all, task)
					    : name_awaited(all, task));
	if (task->inner_tid)
		return;
	awaited_futures(&all->objects, task, &all->futures);
	for (size_t i = 0; i < task->link_count; i++) {
		const struct chain_link *link = &all->chains.items[task->first_link + i];
		const char *function = asyncio_function(all, link);

		// A future written in Python has a frame of its own, after the one that awaits it.
		if (function && text_ends_with(function, "__await__"))
			continue;
		listed->has_timer = function && awaited_timer(&all->objects, &link->frame, function,
							      &listed->timer);
		if (function)
			awaited_in_frame(&all->objects, &link->frame, function, &all->futures);
	}
	listed->future_count = all->futures.len - listed->first_future;
}

/* False if it has finished. Otherwise the caller owns its JSON. */
static bool read_task(struct listing *all, const struct await_ages *ages, raddr_t entry,
		      struct listed_task *out)
{
	AUTO(buffer_deinit) struct buffer name = { 0 };
	struct objects fresh = image_objects(all->image);
	struct task *task = &out->task;

	*out = (struct listed_task){ .read_ns = clock_monotonic_ns(),
				     .first_future = all->futures.len };
	if (out->read_ns - all->cached_ns > CACHE_LASTS_NS) {
		remote_cache_forget(all->cache);
		all->cached_ns = out->read_ns;
	}
	all->chains.len = 0;
	if (!tasks_read(&all->asyncio, &all->image->greenlets, &all->objects, entry, &all->chains,
			task) ||
	    (all->is_for_dump && task->state == COROUTINE_RUNNING) ||
	    map_get(&all->ids, task->address))
		return false;
	int64_t since_ns = await_ages_since_ns(ages, &all->objects, entry, task, &all->chains);

	out->watched_ns = since_ns ? out->read_ns - since_ns : 0;
	out->group_parent = task->inner_tid ? 0 : awaited_by_group(&all->objects, task);
	if (task->state == COROUTINE_RUNNING)
		tasks_read_running(&all->image->greenlets, &fresh, &all->states, &all->chains,
				   task);
	tasks_name(&all->objects, task, &name);
	buffer_truncate(&name, MIN(name.len, NAME_MAX_BYTES));
	out->json = json_pack("{s:I, s:o, s:s, s:o}", "id", (json_int_t)all->tasks.len + 1, "name",
			      snapshot_text(name.data), "state", state_of(task), "stack",
			      stack_of(all, task));
	if (task->waiter)
		read_wait(all, out);
	return true;
}

/* A task that moved while it was read is read again. */
static void add_task(struct listing *all, const struct await_ages *ages, raddr_t entry)
{
	struct objects fresh = image_objects(all->image);
	struct listed_task listed;

	for (size_t tries = 1; read_task(all, ages, entry, &listed); tries++) {
		if (tries < TRIES_MAX &&
		    tasks_has_moved(&all->asyncio, &all->image->greenlets, &fresh, &listed.task)) {
			json_decref(listed.json);
			all->futures.len = listed.first_future;
			all->cached_ns = 0;
			continue;
		}
		all->bytes += ITEM_BYTES + json_string_length(json_object_get(listed.json, "name"));
		vec_push(&all->tasks, listed);
		map_put(&all->ids, listed.task.address, (void *)all->tasks.len);
		return;
	}
}

/* False if some may be missing. */
static bool add_tasks(struct listing *all, const struct await_ages *ages)
{
	address_vec entries = { 0 };
	bool whole = false;

	for (size_t tries = 0; tries < TRIES_MAX && !whole; tries++) {
		entries.len = 0;
		remote_cache_forget(all->cache);
		whole = tasks_list(&all->asyncio, &all->image->greenlets, &all->objects, all->cache,
				   &entries);
	}
	states_threads(&all->objects, &all->states);
	VEC_EACH(entry, &entries)
		if (all->bytes < ANSWER_BYTES)
			add_task(all, ages, *entry);
	vec_deinit(&entries);
	return whole;
}

static json_t *describe_tasks(struct listing *all)
{
	const struct thread_facts *thread = NULL;
	json_t *tasks = json_array();
	raddr_t loop = 0;

	VEC_EACH(listed, &all->tasks) {
		if (listed->task.loop != loop)
			thread = thread_of(all, &listed->task);
		loop = listed->task.loop;
		if (thread)
			json_object_set_new(listed->json, "tid", json_integer(thread->tid));
		if (listed->task.waiter)
			describe_wait(all, listed, thread);
		json_array_append(tasks, listed->json);
		link_children(all, listed, json_array_size(tasks));
	}
	return tasks;
}

static void listing_init(struct listing *all, struct image *image, json_t *stacks)
{
	*all = (struct listing){ .image = image,
				 .cache = xcalloc(1, sizeof(*all->cache)),
				 .objects = image_objects(image),
				 .naming.budget = NAMING_BUDGET,
				 .first_stack = json_array_size(stacks),
				 .stacks = stacks };
	remote_cache_begin(all->cache, all->objects.mem);
	all->objects.mem = &all->cache->remote;
	all->moment = (struct code_moment){ 1, 1, 0, &all->naming, all->objects, all->objects };
	vec_reserve(&all->chains, 1);
}

static bool answer_with_tasks(struct snapshot *snapshot, struct listing *all,
			      const struct await_ages *ages, json_t *answer, struct error *err)
{
	bool whole = add_tasks(all, ages);

	if (!snapshot_survey(snapshot, &all->threads, err))
		return false;
	all->surveyed_ns = clock_monotonic_ns();
	json_object_set_new(answer, all->is_for_dump ? "greenlets" : "tasks", describe_tasks(all));
	json_object_set_new(answer, "complete", json_boolean(whole && all->bytes < ANSWER_BYTES));
	return true;
}

bool tasks_answer(struct snapshot *snapshot, json_t *answer, struct error *err)
{
	json_int_t watch_ns = json_integer_value(json_object_get(snapshot->options, "watch_ns"));
	AUTO(await_ages_deinit) struct await_ages ages = { 0 };
	AUTO(listing_deinit) struct listing all;

	listing_init(&all, snapshot->image, json_array());
	bool found = asyncio_find(&all.asyncio, &all.objects);

	if (found)
		await_ages_observe(&ages, &all.asyncio, &all.objects, all.cache,
				   CLAMP(watch_ns, 0, LONGEST_WATCH_NS));
	image_find_greenlets(all.image);
	json_object_set_new(answer, "time_ns", json_integer(clock_wall_ns()));
	json_object_set_new(answer, "asyncio", json_boolean(found));
	json_object_set_new(answer, "gevent",
			    json_boolean(greenlets_have_hub(&all.image->greenlets)));
	json_object_set(answer, "stacks", all.stacks);
	return answer_with_tasks(snapshot, &all, &ages, answer, err);
}

bool tasks_add_to_dump(struct snapshot *snapshot, json_t *answer, struct error *err)
{
	if (!greenlets_have_hub(&snapshot->image->greenlets))
		return true;
	AUTO(listing_deinit) struct listing all;

	listing_init(&all, snapshot->image, json_incref(json_object_get(answer, "stacks")));
	all.is_for_dump = true;
	all.bytes = json_dumpb(answer, NULL, 0, JSON_COMPACT);
	return answer_with_tasks(snapshot, &all, &(struct await_ages){ 0 }, answer, err);
}
