#include "cli/query/slow.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

static void add_times(struct slow_times *sum, struct slow_times more)
{
	sum->cpu_ns += more.cpu_ns;
	sum->wait_ns += more.wait_ns;
	sum->await_ns += more.await_ns;
}

static struct slow_times times_of(const struct profile *profile, const struct slow_request *request)
{
	struct slow_times sum = { 0 };

	REQUEST_EACH_PART(part, profile, request)
		add_times(&sum, slow_times_of(part));
	return sum;
}

struct short_text slow_id(const struct profile *profile, const struct slow_request *request)
{
	const char *endpoint =
		profile_string(profile, profile_thread(profile, request->thread)->endpoint);
	struct slow_times times = times_of(profile, request);
	// Tasks of one loop are seen at the same moments, so those alone do not tell them apart.
	const uint64_t key[] = { (uint64_t)request->start_ns, (uint64_t)request->end_ns,
				 times.cpu_ns, times.wait_ns, times.await_ns };
	uint64_t hash = XXH64(key, sizeof(key), XXH64(endpoint, strlen(endpoint), 0));
	struct short_text id;

	snprintf(id.text, sizeof(id.text), "%0*x", SLOW_ID_LENGTH, (uint32_t)hash);
	return id;
}

void slow_keep(struct profile *profile, size_t limit)
{
	struct profile all = *profile;

	if (all.requests.len <= limit)
		return;
	qsort_r(all.requests.items, all.requests.len, sizeof(*all.requests.items), request_compare,
		profile);
	memset(&profile->requests, 0, sizeof(profile->requests));
	memset(&profile->request_parts, 0, sizeof(profile->request_parts));
	for (const struct slow_request *request = all.requests.items; limit--; request++)
		profile_copy_request(profile, &all, request, request->thread);
	vec_deinit(&all.requests);
	vec_deinit(&all.request_parts);
}

/* For each part of the entries in turn, the frame that --mine would charge. The caller frees it. */
static uint32_t *find_own_frames(const struct slow_list *list)
{
	const struct filter mine = { .mine = true, .keeps_library_stacks = true };
	struct profile parts = *list->profile;
	AUTO(profile_deinit) struct profile own;

	parts.steps.len = parts.requests.len = 0;
	memset(&parts.rows, 0, sizeof(parts.rows));
	VEC_EACH(entry, &list->entries)
		REQUEST_EACH_PART(part, list->profile, entry->request)
			vec_push(&parts.rows,
				 (struct row){ part->stack, .thread = entry->request->thread });
	uint32_t *found = xcalloc(parts.rows.len, sizeof(*found));

	profile_init(&own);
	filter_apply_tracing(&mine, &parts, &own, found);
	for (size_t i = 0; i < parts.rows.len; i++) {
		const struct stack *stack = profile_stack(&own, found[i]);

		while (stack->caller != NO_CALLER &&
		       profile_function(&own, profile_frame(&own, stack->frame)->function)->library)
			stack = profile_stack(&own, stack->caller);
		found[i] = stack->frame;
	}
	vec_deinit(&parts.rows);
	return found;
}

/* Frames differ by their place in the bytecode too. */
static bool is_same_line(const struct profile *profile, uint32_t a_id, uint32_t b_id)
{
	const struct frame *a = profile_frame(profile, a_id), *b = profile_frame(profile, b_id);
	const struct function *of_a = profile_function(profile, a->function);

	return a->line == b->line &&
	       (a->function == b->function ||
		(of_a->file && of_a->file == profile_function(profile, b->function)->file));
}

static int compare_lines(const void *a_pointer, const void *b_pointer)
{
	const struct slow_line *a = a_pointer, *b = b_pointer;

	return COMPARE(slow_total_ns(b->times), slow_total_ns(a->times))
		       ?: COMPARE(a->frame, b->frame);
}

static void find_lines(struct slow_entry *entry, const struct profile *profile,
		       const uint32_t *own_frames)
{
	uint64_t longest_ns[REQUEST_MAX_PARTS] = { 0 };

	REQUEST_EACH_PART(part, profile, entry->request) {
		uint32_t frame = *own_frames++;
		struct slow_times times = slow_times_of(part);
		size_t at = 0;

		while (at < entry->lines.len &&
		       !is_same_line(profile, entry->lines.items[at].frame, frame))
			at++;
		if (at == entry->lines.len)
			vec_push(&entry->lines, (struct slow_line){ .frame = frame });
		add_times(&entry->lines.items[at].times, times);
		if (slow_total_ns(times) >= longest_ns[at]) {
			longest_ns[at] = slow_total_ns(times);
			entry->lines.items[at].leaf = profile_stack(profile, part->stack)->frame;
		}
	}
	if (entry->lines.len)
		qsort(entry->lines.items, entry->lines.len, sizeof(*entry->lines.items),
		      compare_lines);
}

static int compare_entries(const void *a_pointer, const void *b_pointer, void *profile)
{
	const struct slow_entry *a = a_pointer, *b = b_pointer;

	return request_compare(a->request, b->request, profile);
}

void slow_list_init(struct slow_list *list, const struct profile *profile, size_t limit)
{
	*list = (struct slow_list){ .profile = profile };
	VEC_EACH(request, &profile->requests)
		vec_push(&list->entries,
			 (struct slow_entry){ request, .times = times_of(profile, request) });
	if (!list->entries.len)
		return;
	qsort_r(list->entries.items, list->entries.len, sizeof(*list->entries.items),
		compare_entries, (void *)profile);
	list->entries.len = MIN(list->entries.len, limit ?: SIZE_MAX);
	AUTO(mem_release) uint32_t *own_frames = find_own_frames(list);
	size_t first = 0;

	VEC_EACH(entry, &list->entries) {
		find_lines(entry, profile, own_frames + first);
		first += entry->request->part_count;
	}
}

void slow_list_deinit(struct slow_list *list)
{
	VEC_EACH(entry, &list->entries)
		vec_deinit(&entry->lines);
	vec_deinit(&list->entries);
}

struct place slow_place(const struct slow_list *list, const struct slow_entry *entry,
			uint32_t frame)
{
	return table_place(&(struct table){ .profile = list->profile, .by = BY_LINE },
			   &(struct table_row){ frame, .thread = entry->request->thread });
}
