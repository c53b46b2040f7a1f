#include "cli/query/evaluate.h"

#include "cli/query/explain.h"
#include "cli/query/findings.h"
#include "cli/query/whole_run.h"
#include "cli/query/window_notes.h"

/* Outside any request, threads mostly wait for the next one. That row goes last, with no share. */
static void set_idle_row_aside(struct answer *answer)
{
	const uint64_t waiting =
		COLUMN_BIT(COLUMN_WAIT) | COLUMN_BIT(COLUMN_AWAIT) | COLUMNS_WAIT_REASON;

	if (answer->table.by != BY_ENDPOINT || answer->table.rows.len < 2 ||
	    !(metric_info(answer->query.sort)->needs & waiting))
		return;
	struct table_row *end = answer->table.rows.items + answer->table.rows.len;

	VEC_EACH(row, &answer->table.rows) {
		if (*table_place(&answer->table, row).endpoint)
			continue;
		struct table_row idle = *row;

		memmove(row, row + 1, (size_t)(end - row - 1) * sizeof(*row));
		end[-1] = idle;
		answer->idle = &end[-1].sums;
		answer->share_sums = (struct sums){ 0 };
		for (const struct table_row *busy = answer->table.rows.items; busy < end - 1;
		     busy++) {
			columns_add(answer->share_sums.own, busy->sums.own);
			columns_add(answer->share_sums.total, busy->sums.total);
		}
		return;
	}
}

void evaluate_query(struct answer *answer, const struct query *query, const struct profile *profile,
		    const struct recording *recording)
{
	*answer = (struct answer){
		.query = *query,
		.sort_by_mode = query->sort == SORT_BY_MODE,
		.recording = recording,
		.whole = profile,
		.profile = profile,
		.whole_sums = table_sums_of(profile),
	};
	if (query->sort == SORT_BY_MODE)
		answer->query.sort = recording->is_dumps && query->mode == MODE_CPU
					     ? COLUMN_LIVE
					     : mode_metric(query->mode);
	answer->query.filter = query_filter(&answer->query);
	if (!filter_is_empty(&answer->query.filter)) {
		struct profile *filtered = xcalloc(1, sizeof(*filtered));

		profile_init(filtered);
		filter_apply(&answer->query.filter, profile, filtered);
		answer->profile = filtered;
	}
	table_init_within(&answer->table, answer->profile, profile, query->by,
			  query->by == BY_WINDOW ? query->period.window : query->label);
	table_sort(&answer->table, answer->query.sort, query->mode);
	answer->share_sums = filter_picks_endpoints(&query->filter) ? table_sums_of(answer->profile)
								    : answer->whole_sums;
	set_idle_row_aside(answer);
	rss_init(&answer->rss, profile);
	rss_init_pss(&answer->pss, profile);
	rss_init_heap(&answer->heap, profile);
	answer->why_empty = explain_emptiness(answer);
	if (answer->why_empty)
		vec_push(&answer->notes, answer->why_empty);
	blocking_find(&answer->table, &answer->blockers);
	findings_warn(answer, &answer->notes);
	explain_caveats(answer, &answer->notes);
	window_notes_warn(answer, &answer->notes);
	answer->warnings = answer->notes.len;
	findings_qualify(answer, &answer->notes);
}

void evaluate_leaks(struct answer *answer, const struct leaks *leaks)
{
	bool has_finished = whole_run_has_finished(answer);

	answer->leaks = has_finished ? NULL : leaks;
	answer_warn(answer, findings_leak(leaks, has_finished));
}

bool evaluate_check(const struct answer *answer, struct error *err)
{
	metric_id missing = answer_missing(answer);

	if (metric_is_of_openings(answer->query.sort) && answer->query.by != BY_WINDOW)
		return fail(err, ERR_USAGE, "only windows have a %s. Add --by window",
			    metric_info(answer->query.sort)->name);
	if (missing == METRIC_COUNT)
		return true;
	AUTO(mem_release) char *why = explain_missing(answer, missing);

	return fail(err, ERR_UNSUPPORTED, "%s", why);
}
