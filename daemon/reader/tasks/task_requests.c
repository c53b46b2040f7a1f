#include "daemon/reader/tasks/task_requests.h"

#include "daemon/reader/endpoints/anchors.h"
#include "daemon/reader/endpoints/routes.h"
#include "daemon/remote/chase.h"

#define SKIPPED_ROLES (1U << CLUE_TEMPLATE_FILE | 1U << CLUE_TEMPLATE_LINE)

struct search {
	struct sampler *sampler;
	struct image *image;
	const struct task_look *look;
	/* Tasks by key: the last that was found, and the last of each of three kinds. */
	struct map innermost, routed, streaming, answered;
	struct chase chase;
};

static bool makes_body(const struct image *image, const struct captured_frame *frames, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct anchor_site *site = anchors_site(image, frames[i].code);

		if (site && site->flags & SITE_BODY)
			return true;
	}
	return false;
}

/* `id` is 0 for a task that is not followed. */
static void find(struct search *search, struct seen_task *seen, uint64_t id)
{
	struct captured_frame frames[CAPTURE_MAX_FRAMES];
	size_t count = MIN(seen->task.link_count, ARRAY_LEN(frames));
	struct found_clues clues;

	for (size_t i = 0; i < count; i++)
		frames[count - 1 - i] = search->look->chains.items[seen->task.first_link + i].frame;
	chase_frames(&search->chase, &search->image->anchors->table,
		     &search->sampler->looks.cache->remote, frames, count, SKIPPED_ROLES);
	if (!search->chase.clues.bytes)
		return;
	clues_read(cursor_over(search->chase.clues.words, search->chase.clues.bytes), &clues);
	const struct anchor_site *root = anchors_site(search->image, seen->root.code);

	// From 3.14 a dict has no version to stamp a request with, but its task has a number.
	if (!clues.stamp && root && root->flags & SITE_OWN_TASK &&
	    !search->image->anchors->table.layout.dict_version)
		clues.stamp = id;
	seen->request = routes_name(search->sampler, search->image, &clues, false);
	if (!seen->request.key)
		return;
	map_put(&search->innermost, seen->request.key, seen);
	if (clues.route[0] || clues.view[0])
		map_put(&search->routed, seen->request.key, seen);
	else if (makes_body(search->image, frames, count))
		map_put(&search->streaming, seen->request.key, seen);
	if (clues.is_answered)
		map_put(&search->answered, seen->request.key, seen);
}

void task_requests_find(struct sampler *sampler, struct image *image, struct task_look *look,
			bool is_whole)
{
	if (!image->anchors)
		return;
	struct search search = { sampler, image, .look = look };

	if (look->asyncio.task_waiter)
		anchors_set_task_member(image, asyncio_coroutine_member(&look->asyncio));
	VEC_EACH(task, &look->followed)
		if (is_whole && !task->is_gone)
			find(&search, &task->seen, task->id);
	VEC_EACH(seen, &look->picked)
		find(&search, seen, 0);
	MAP_EACH(slot, &search.innermost) {
		struct seen_task *routed =
			map_get(&search.streaming, slot->key) ?: map_get(&search.routed, slot->key);
		struct seen_task *seen = routed ?: slot->value;
		bool is_greenlet = seen->task.inner_tid;

		// In a crowd, a task with no route may be waiting for one that was not picked.
		seen->awaits_for_request = routed || is_greenlet || !look->crowd.len;
	}
	VEC_EACH(task, &look->followed)
		task->seen.request.is_answered |=
			map_get(&search.answered, task->seen.request.key) != NULL;
	map_deinit(&search.streaming);
	map_deinit(&search.answered);
	map_deinit(&search.innermost);
	map_deinit(&search.routed);
}
