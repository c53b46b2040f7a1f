#include "cli/view/report.h"

#include "cli/view/summary.h"

#define SOURCE_NOTES_MAX 3

static void note_sources(const struct code_cache *cache, note_vec *notes)
{
	size_t count = 0;

	for (uint32_t id = 0; id < cache->files.len; id++) {
		const char *path = intern_get(&cache->keys, id);
		const char *problem = cache->files.items[id]->problem;

		// Nobody expects source for <string> or a frozen module.
		if (problem && path[0] == '/' && count++ < SOURCE_NOTES_MAX)
			vec_push(notes, xstrdup(problem));
	}
	if (count > SOURCE_NOTES_MAX)
		vec_push(notes, xasprintf("the source of %zu more files is missing or has changed",
					  count - SOURCE_NOTES_MAX));
}

void report_draw(struct canvas *canvas, const struct answer *answer, struct code_cache *cache,
		 size_t limit, bool rates, note_vec *notes)
{
	struct numbers numbers = numbers_for(answer, rates);
	row_vec rows = { 0 };
	size_t more = rows_select(answer, cache, "", limit, &rows);

	summary_draw(canvas, answer);
	if (rows.len) {
		canvas_line(canvas, BAR_NONE);
		rows_draw(canvas, &numbers, cache, &rows,
			  (struct viewport){ .height = rows.len, .cursor = GRID_NO_CURSOR });
	} else if (!answer->why_empty) {
		vec_push(notes, xasprintf("no row has any %s. Try another --sort",
					  metric_info(answer->query.sort)->name));
	}
	note_sources(cache, notes);
	if (more && !answer->query.limit)
		vec_push(notes, xasprintf("%zu more row%s; --limit 0 shows all", more,
					  more == 1 ? "" : "s"));
	vec_deinit(&rows);
}
