#include "daemon/reader/tasks/task_look.h"

#include "common/base/text.h"
#include "daemon/python/context.h"
#include "daemon/python/tasks.h"

/* The module profd keeps the handles of its windows there, as a tuple with the innermost first. */
#define WINDOWS_VARIABLE "profd.windows"
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

static struct objects cached_objects(struct image *image, struct remote_cache *cache)
{
	struct objects objects = image_objects(image);

	remote_cache_begin(cache, objects.mem);
	objects.mem = &cache->remote;
	return objects;
}

static void read_inherited(const struct objects *objects, struct seen_task *seen)
{
	raddr_t tuple = context_find(objects, seen->task.context, WINDOWS_VARIABLE);
	address_vec handles = { 0 };
	int64_t handle;

	if (tuple && container_items(objects, tuple, CLAIM_MAX_HANDLES, &handles))
		for (size_t i = 0; i < handles.len; i++)
			if (object_read_integer(objects, handles.items[i], &handle))
				seen->claim.handles[i] = (uint64_t)handle;
	vec_deinit(&handles);
}

static bool see(struct task_look *look, struct image *image, const struct objects *objects,
		raddr_t entry, struct seen_task *out)
{
	struct buffer name = { 0 };

	*out = (struct seen_task){ .entry = entry };
	if (!tasks_read(&look->asyncio, &image->greenlets, objects, entry, &look->chains,
			&out->task))
		return false;
	if (out->task.link_count)
		out->root = look->chains.items[out->task.first_link].frame;
	out->is_named = tasks_name(objects, &out->task, &name);
	out->name = buffer_take(&name);
	out->claim.frame = out->root.address;
	if (image->windows.can_be_inherited)
		read_inherited(objects, out);
	return true;
}

static void add_followed(struct task_look *look, struct seen_task *seen)
{
	vec_push(&look->followed, (struct followed_task){ .seen = *seen,
							  .id = ++look->last_id,
							  .track.stack = NO_STACK,
							  .track.running_stack = NO_STACK });
	seen->name = NULL;
}

/* Addresses are reused at once, but default names are not. */
static bool is_same_task(const struct seen_task *before, const struct seen_task *now)
{
	return before->root.address == now->root.address && before->root.code == now->root.code &&
	       (text_equal(before->name, now->name) || (!before->is_named && now->is_named));
}

static void see_again(struct task_look *look, struct image *image, const struct objects *objects,
		      size_t index)
{
	struct followed_task *followed = &look->followed.items[index];
	struct seen_task now;

	if (!see(look, image, objects, followed->seen.entry, &now))
		return;
	// A greenlet that runs has lent its frames to its thread.
	if (now.task.inner_tid && now.task.state == COROUTINE_RUNNING) {
		now.root = followed->seen.root;
		now.claim = followed->seen.claim;
	}
	if (!is_same_task(&followed->seen, &now)) {
		add_followed(look, &now);
		return;
	}
	free(followed->seen.name);
	followed->seen = now;
	followed->is_gone = false;
}

static void clear_picked(struct task_look *look)
{
	VEC_EACH(seen, &look->picked)
		free(seen->name);
	look->picked.len = look->picked_count = 0;
}

static void pick(struct task_look *look, struct image *image, const struct objects *objects,
		 size_t stride)
{
	struct seen_task seen;

	// A new stride goes on from where the old one has got to, so that a round misses no task.
	look->phase = look->stride ? (look->phase + 1) * stride / look->stride % stride : 0;
	look->stride = stride;
	clear_picked(look);
	VEC_EACH(entry, &look->crowd) {
		if ((*entry * GOLDEN_RATIO >> 32) * look->stride >> 32 != look->phase ||
		    look->picked_count == 4 * PICKED_PER_LOOK)
			continue;
		look->picked_count++;
		if (see(look, image, objects, *entry, &seen))
			vec_push(&look->picked, seen);
	}
}

bool task_look_take(struct task_look *look, struct image *image, struct remote_cache *cache)
{
	struct objects objects = cached_objects(image, cache);
	AUTO(map_deinit) struct map indices = { 0 };
	address_vec entries = { 0 };

	if (!tasks_list(&look->asyncio, &image->greenlets, &objects, cache, &entries)) {
		vec_deinit(&entries);
		return false;
	}
	look->chains.len = look->crowd.len = 0;
	for (size_t i = 0; i < look->followed.len; i++) {
		if (!look->followed.items[i].is_gone)
			map_put(&indices, look->followed.items[i].seen.entry, (void *)(i + 1));
		look->followed.items[i].is_gone = true;
	}
	VEC_EACH(entry, &entries) {
		size_t index = (size_t)map_remove(&indices, *entry);

		if (index)
			see_again(look, image, &objects, index - 1);
		else
			vec_push(&look->crowd, *entry);
	}
	pick(look, image, &objects,
	     entries.len <= FOLLOWED_MAX ? 1 : look->crowd.len / PICKED_PER_LOOK + 1);
	// With no crowd to stand for, each stands for itself at once.
	if (entries.len <= FOLLOWED_MAX) {
		VEC_EACH(seen, &look->picked)
			add_followed(look, seen);
		look->picked.len = look->picked_count = look->crowd.len = 0;
	}
	vec_deinit(&entries);
	return true;
}

void task_look_pick_more(struct task_look *look, struct image *image, struct remote_cache *cache)
{
	struct objects objects = cached_objects(image, cache);

	pick(look, image, &objects, look->stride);
}

void task_look_follow(struct task_look *look, struct seen_task *picked, bool is_notable)
{
	if (look->followed.len < FOLLOWED_MAX + (is_notable ? FOLLOWED_NOTABLE_MAX : 0))
		add_followed(look, picked);
}

void task_look_forget_gone(struct task_look *look)
{
	size_t kept = 0;

	VEC_EACH(followed, &look->followed) {
		if (followed->is_gone)
			free(followed->seen.name);
		else
			look->followed.items[kept++] = *followed;
	}
	look->followed.len = kept;
}

void task_look_deinit(struct task_look *look)
{
	VEC_EACH(followed, &look->followed)
		free(followed->seen.name);
	clear_picked(look);
	asyncio_deinit(&look->asyncio);
	vec_deinit(&look->followed);
	vec_deinit(&look->picked);
	vec_deinit(&look->chains);
	vec_deinit(&look->crowd);
}

struct followed_task *task_look_find_root(const struct task_look *look,
					  const struct captured_frame *root)
{
	for (size_t i = look->followed.len; i-- > 0;) {
		struct followed_task *followed = &look->followed.items[i];

		if (followed->seen.root.address == root->address &&
		    followed->seen.root.code == root->code)
			return followed;
	}
	return NULL;
}

struct followed_task *task_look_find_id(const struct task_look *look, uint64_t id)
{
	VEC_EACH(followed, &look->followed)
		if (followed->id == id)
			return followed;
	return NULL;
}
