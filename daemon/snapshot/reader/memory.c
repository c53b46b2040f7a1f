#include "daemon/snapshot/reader/memory.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/python/breakdown.h"

/* With the listing of the pages, this leaves time to answer before the reader is killed. */
#define WALK_MAX_NS (90 * NS_PER_S)
#define LIST_MAX_BYTES (sizeof(struct page_list) + PAGE_RUNS_MAX * sizeof(struct page_run))

static void set_bytes(json_t *object, const char *key, uint64_t bytes)
{
	json_object_set_new(object, key, json_integer((json_int_t)MIN(bytes, INT64_MAX)));
}

static void describe_parts(json_t *answer, const struct page_list *list,
			   const struct page_weights *weights, const struct breakdown *parts)
{
	uint64_t unshared_bytes = (uint64_t)weights->copy_weight;
	// Where PSS is unknown, the pages of files count in full.
	uint64_t file_bytes =
		list->pss_bytes ? list->pss_bytes - MIN(list->anonymous_pss_bytes, list->pss_bytes)
				: list->rss_bytes - MIN(weights->resident_bytes, list->rss_bytes);
	uint64_t found_bytes = (uint64_t)weights->weight + unshared_bytes + file_bytes;
	uint64_t unlisted_bytes =
		list->unfinished ? list->pss_bytes - MIN(found_bytes, list->pss_bytes) : 0;

	set_bytes(answer, "pss_bytes", found_bytes + unlisted_bytes);
	set_bytes(answer, "rss_bytes", list->rss_bytes);
	set_bytes(answer, "object_bytes", parts->object_bytes);
	set_bytes(answer, "other_heap_bytes", parts->other_heap_bytes);
	set_bytes(answer, "pymalloc_free_bytes", parts->pymalloc_free_bytes);
	set_bytes(answer, "mimalloc_free_bytes", parts->mimalloc_free_bytes);
	set_bytes(answer, "malloc_free_bytes", parts->malloc_free_bytes);
	set_bytes(answer, "unshared_bytes", unshared_bytes);
	set_bytes(answer, "stack_bytes", parts->stack_bytes);
	set_bytes(answer, "file_bytes", file_bytes + parts->library_bytes);
	set_bytes(answer, "unexplained_bytes", parts->unexplained_bytes + unlisted_bytes);
	set_bytes(answer, "swap_bytes", list->swap_bytes);
}

static void describe_setting(json_t *answer, struct page_list *list)
{
	if (list->fork_state != FORK_NONE)
		json_object_update_new(answer, json_pack("{s:i, s:b}", "forked_from",
							 list->parent_pid, "parent_denied",
							 list->fork_state == FORK_PARENT_DENIED));
	list->cgroup[sizeof(list->cgroup) - 1] = '\0';
	if (!list->cgroup[0])
		return;
	json_t *cgroup = json_pack("{s:o}", "path", snapshot_text(list->cgroup));

	set_bytes(cgroup, "used_bytes", list->cgroup_used_bytes);
	if (list->cgroup_limit_bytes)
		set_bytes(cgroup, "limit_bytes", list->cgroup_limit_bytes);
	json_object_set_new(answer, "cgroup", cgroup);
}

static bool break_down(struct snapshot *snapshot, const survey *threads,
		       struct page_weights *weights, struct breakdown *out, struct error *err)
{
	struct image *image = snapshot->image;
	struct objects objects = image_objects(image);
	AUTO(fd_release) int pagemap = channel_open_pagemap(image->channel, image->id);
	address_vec stack_pointers = { 0 };

	VEC_EACH(thread, threads)
		if (thread->sp)
			vec_push(&stack_pointers, thread->sp);
	bool ok =
		breakdown_take(&objects, (struct census_files){ image->maps_fd, pagemap }, weights,
			       &stack_pointers, clock_monotonic_ns() + WALK_MAX_NS, out, err);

	vec_deinit(&stack_pointers);
	return ok;
}

static bool account(struct snapshot *snapshot, const survey *threads, json_t *answer,
		    struct error *err)
{
	struct image *image = snapshot->image;
	AUTO(fd_release) int fd = channel_list_pages(image->channel, image->id);
	AUTO(buffer_deinit) struct buffer file = { 0 };
	AUTO(page_weights_deinit) struct page_weights weights = { 0 };
	struct breakdown parts;

	if (fd < 0 || !io_read_to_end(fd, LIST_MAX_BYTES, &file, NULL) ||
	    file.len < sizeof(struct page_list))
		return fail(err, ERR_NOT_FOUND, "its pages cannot be listed");
	struct page_list *list = (void *)file.data;

	page_weights_init(&weights, list, (const void *)(list + 1),
			  (file.len - sizeof(*list)) / sizeof(struct page_run), &image->mem.remote);
	if (!break_down(snapshot, threads, &weights, &parts, err))
		return false;
	describe_parts(answer, list, &weights, &parts);
	describe_setting(answer, list);
	json_object_update_new(
		answer, json_pack("{s:b, s:b, s:b, s:b}", "pss_sampled", list->pss_is_sampled,
				  "pss_is_bound", !list->pss_bytes, "guessed", parts.guessed,
				  "unfinished", parts.unfinished || list->unfinished));
	return true;
}

bool memory_answer(struct snapshot *snapshot, json_t *answer, struct error *err)
{
	int64_t start_ns = clock_monotonic_ns();
	survey before = { 0 }, after = { 0 };
	bool ok =
		snapshot_survey(snapshot, &before, err) && account(snapshot, &before, answer, err);
	bool still =
		ok && snapshot_survey(snapshot, &after, NULL) && survey_was_still(&before, &after);

	vec_deinit(&before);
	vec_deinit(&after);
	json_object_update_new(answer,
			       json_pack("{s:f, s:b}", "duration_s",
					 (double)(clock_monotonic_ns() - start_ns) / NS_PER_S,
					 "running", !still));
	return ok;
}
