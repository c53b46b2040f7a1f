#include "cli/export/page_leaks.h"

#include "cli/export/markup.h"
#include "cli/query/whole_run.h"

#include <math.h>

#define MOST_STACKS 8

static bool add_chunk(void *context, const struct profile *chunk, double hosts, struct error *err)
{
	struct page_leaks *leaks = context;

	(void)hosts, (void)err;
	for (enum page_way way = 0; way < WAY_COUNT; way++)
		leaks_add(&leaks->judged[way], chunk);
	return true;
}

bool page_leaks_load(struct page_leaks *leaks, const struct export_job *job, struct error *err)
{
	const struct profile *whole = job->answer->whole;

	if ((whole->measured & COLUMNS_LEAKS) != COLUMNS_LEAKS)
		return true;
	for (enum page_way way = 0; way < WAY_COUNT; way++) {
		leaks->filters[way] = page_way_filter(job->answer, way);
		leaks->judged[way] =
			(struct leaks){ &leaks->filters[way], .wants_stacks = true,
					.job_has_finished = whole_run_has_finished(job->answer) };
	}
	if (!job->reread(job->context, leaks_step_ns(profile_duration_ns(whole)), add_chunk, leaks,
			 err))
		return false;
	for (enum page_way way = 0; way < WAY_COUNT; way++) {
		struct filter filter = leaks_filter(&leaks->filters[way]);

		leaks_judge(&leaks->judged[way]);
		if (!leaks->judged[way].found)
			continue;
		profile_init(&leaks->filtered[way]);
		filter_apply(&filter, whole, &leaks->filtered[way]);
	}
	return true;
}

/* `rows` maps the key of each stack to a row that has it. */
static json_t *stacks_of(const struct leak *leak, const struct map *rows,
			 struct page_copier *copier)
{
	json_t *stacks = json_array();

	VEC_EACH(stack, &leak->stacks) {
		const struct row *row = map_get(rows, stack->key);

		if (row && json_array_size(stacks) < MOST_STACKS)
			json_array_append_new(
				stacks, json_pack("{s:I, s:f}", "stack",
						  (json_int_t)page_copier_stack(copier, row->stack,
										row->thread),
						  "share", fmax(stack->share, 0)));
	}
	return stacks;
}

static json_t *leaks_of(const struct leaks *judged, const struct profile *filtered,
			struct page_code *code)
{
	AUTO(page_copier_deinit) struct page_copier copier = page_copier_for(code, filtered);
	AUTO(mem_release) uint64_t *keys = leak_stacks_keys(filtered);
	AUTO(map_deinit) struct map rows = { 0 };
	json_t *list = json_array();

	VEC_EACH(row, &filtered->rows)
		map_put(&rows, keys[row->stack], row);
	for (size_t i = 0; i < judged->found; i++) {
		const struct leak *leak = &judged->lines.items[i];

		json_array_append_new(list,
				      json_pack("{s:o, s:o, s:i, s:f, s:f, s:f, s:o}", "file",
						markup_string(leak->file), "name",
						markup_string(leak->function), "line", leak->line,
						"rate", round(leak->trend.bytes_per_s),
						"probability", leak->trend.probability, "kept",
						flow_growth(&leak->trend.whole), "stacks",
						stacks_of(leak, &rows, &copier)));
	}
	return list;
}

json_t *page_leaks_to_json(const struct page_leaks *leaks, struct page_code *code)
{
	json_t *object = json_pack("{s:b}", "finished", leaks->judged->job_has_finished);

	for (enum page_way way = 0; way < WAY_COUNT; way++)
		json_object_set_new(object, page_way_names[way],
				    leaks->judged[way].found ? leaks_of(&leaks->judged[way],
									&leaks->filtered[way], code)
							     : json_array());
	return object;
}

void page_leaks_deinit(struct page_leaks *leaks)
{
	for (enum page_way way = 0; way < WAY_COUNT; way++) {
		leaks_deinit(&leaks->judged[way]);
		profile_deinit(&leaks->filtered[way]);
	}
}
