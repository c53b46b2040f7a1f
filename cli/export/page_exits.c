#include "cli/export/page_exits.h"

#include "cli/export/markup.h"
#include "cli/query/exits.h"

#define MOST_EXITS 200

static json_t *threads_of(const struct death *death, struct page_copier *copier)
{
	json_t *list = json_array();

	for (const struct death_thread *last = death->threads;
	     last < death->threads + death->thread_count; last++)
		json_array_append_new(
			list,
			json_pack("{s:I, s:I, s:I, s:o, s:o, s:b, s:b, s:b}", "thread",
				  (json_int_t)last->thread, "stack",
				  (json_int_t)page_copier_stack(copier, last->stack, last->thread),
				  "alike", (json_int_t)last->alike, "age",
				  markup_time(last->age_ns), "slept", markup_time(last->slept_ns),
				  "asleep", last->flags & DEATH_THREAD_ASLEEP, "current",
				  last->flags & DEATH_THREAD_CURRENT, "raised",
				  last->flags & DEATH_THREAD_RAISED));
	return list;
}

static json_t *growth_of(const struct death *death, struct page_copier *copier)
{
	json_t *lines = json_array();

	// A line's source is found by way of a thread of the process.
	for (size_t i = 0; death->thread_count && i < death->line_count; i++)
		json_array_append_new(lines, json_pack("{s:I, s:f}", "stack",
						       (json_int_t)page_copier_stack(
							       copier, death->lines[i].stack,
							       death->threads->thread),
						       "bytes", (double)death->lines[i].bytes));
	return json_pack("{s:o, s:b, s:o}", "lines", lines, "ofHeap",
			 death->growth == GROWTH_OF_HEAP, "length", markup_time(death->growth_ns));
}

/* `copier` is NULL where stacks are left out. */
static json_t *exit_of(const struct profile *profile, const struct event *event,
		       struct page_copier *copier)
{
	const struct death *death = exits_find(profile, event);
	AUTO(mem_release)
	char *words = death ? exits_describe(profile, death) : exits_describe_event(event);
	json_t *object = json_pack("{s:o, s:i, s:o}", "time", markup_time(event->time_ns), "pid",
				   event->pid, "words", markup_string(words));

	if (death)
		json_object_update_new(object, json_pack("{s:I, s:f}", "process",
							 (json_int_t)death->process, "rss",
							 (double)death->rss_bytes));
	if (death && death->has_details && copier)
		json_object_update_new(object, json_pack("{s:o, s:I, s:o}", "threads",
							 threads_of(death, copier), "unlisted",
							 (json_int_t)death->unlisted_threads,
							 "growth", growth_of(death, copier)));
	return object;
}

static int compare_latest_first(const void *a_pointer, const void *b_pointer)
{
	const struct event *a = a_pointer, *b = b_pointer;

	return (a->time_ns < b->time_ns) - (a->time_ns > b->time_ns);
}

json_t *page_exits_to_json(const struct profile *profile, const struct filter *filter,
			   struct page_code *code)
{
	AUTO(page_copier_deinit) struct page_copier copier = page_copier_for(code, profile);
	// Last stacks are not filtered, and would bring in the source that was to be left out.
	bool has_stacks = !filter->include.len && !filter->exclude.len;
	json_t *list = json_array();
	VEC(struct event) bad = { 0 };

	VEC_EACH(event, &profile->events)
		if (exits_is_bad(profile, event))
			vec_push(&bad, *event);
	if (bad.len)
		qsort(bad.items, bad.len, sizeof(*bad.items), compare_latest_first);
	for (size_t i = 0; i < MIN(bad.len, MOST_EXITS); i++)
		json_array_append_new(list,
				      exit_of(profile, &bad.items[i], has_stacks ? &copier : NULL));
	json_int_t left_out = (json_int_t)(bad.len - json_array_size(list));

	vec_deinit(&bad);
	return json_pack("{s:o, s:I}", "list", list, "leftOut", left_out);
}
