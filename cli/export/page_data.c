#include "cli/export/page_data.h"

#include "cli/export/amount.h"
#include "cli/export/markup.h"
#include "cli/export/page_exits.h"
#include "cli/export/page_leaks.h"
#include "cli/export/page_samples.h"
#include "cli/query/explain.h"
#include "cli/query/findings.h"
#include "cli/query/footprint.h"

static json_t *needs_of(const struct column *info)
{
	json_t *needs = json_array();

	for (unsigned column = 0; column < STORED_COLUMN_COUNT; column++)
		if (info->needs & COLUMN_BIT(column))
			json_array_append_new(needs, json_integer(column));
	return needs;
}

/* In the order of their ids, so that the stored columns come first. */
static json_t *metrics_of(void)
{
	static const char *const merges[] = { [MERGE_SUM] = "sum",
					      [MERGE_MAX] = "max",
					      [MERGE_LATEST] = "latest",
					      [MERGE_AT_PEAK] = "peak" };
	json_t *metrics = json_array();

	for (metric_id id = 0; id < METRIC_COUNT; id++) {
		const struct column *info = metric_info(id);

		json_array_append_new(
			metrics,
			json_pack("{s:s, s:s, s:s, s:s, s:s, s:o, s:b, s:b, s:b, s:b, s:b}", "name",
				  info->name, "title", amount_title(id), "help", info->help, "unit",
				  markup_unit(info->unit), "merge", merges[info->merge], "needs",
				  needs_of(info), "shown",
				  info->heading && !metric_is_of_openings(id), "withCallees",
				  metric_is_total(id), "addsUp", metric_adds_up(id), "flows",
				  metric_is_flow(id), "heap", metric_is_heap(id)));
	}
	return metrics;
}

/* NULL unless the recording is a fleet's. */
static json_t *fleet_of(const struct recording *recording)
{
	const struct recording_fleet *fleet = &recording->fleet;

	if (!recording->is_fleet)
		return NULL;
	return json_pack("{s:I, s:I, s:I}", "hosts", (json_int_t)fleet->hosts, "shards",
			 (json_int_t)fleet->shards, "missing", (json_int_t)fleet->missing_shards);
}

json_t *page_data_recording(const struct recording *recording)
{
	json_t *labels = json_object(), *marks = json_array(), *value;
	const char *key;

	json_object_foreach(recording->labels, key, value) {
		AUTO(mem_release) char *name = text_printable(key);

		json_object_set_new(labels, name, markup_string(json_string_value(value) ?: ""));
	}
	VEC_EACH(mark, &recording->marks)
		json_array_append_new(marks,
				      json_pack("{s:o, s:o}", "name", markup_string(mark->name),
						"time", markup_time(mark->time_ns)));
	return json_pack("{s:I, s:o, s:o, s:b, s:o, s:o, s:I, s:I, s:o, s:o, s:o, s:o, s:o*}", "id",
			 (json_int_t)recording->id, "name", markup_string(recording->name), "state",
			 markup_string(recording->state), "live", recording_is_live(recording),
			 "command", markup_string(recording->command), "python",
			 markup_string(recording->python), "pid",
			 (json_int_t)(recording->only_pid ?: recording->pid), "rate",
			 (json_int_t)recording->rate_hz, "start", markup_time(recording->start_ns),
			 "end", markup_time(recording->end_ns), "labels", labels, "marks", marks,
			 "fleet", fleet_of(recording));
}

/* The page has words of its own for emptiness, filters, leaks and what blocks a loop. */
static json_t *notes_of(const struct answer *answer, bool warnings)
{
	struct recording recording = *answer->recording;
	struct answer plain = *answer;
	json_t *sentences = json_array();
	note_vec notes = { 0 };

	recording.only_pid = 0;
	plain.recording = &recording;
	plain.blockers.len = plain.table.rows.len = 0;
	plain.query.filter = (struct filter){ 0 };
	plain.query.period.window = NULL;
	if (warnings) {
		findings_warn(&plain, &notes);
		explain_caveats(&plain, &notes);
	} else {
		findings_qualify(&plain, &notes);
	}
	VEC_EACH(note, &notes) {
		json_array_append_new(sentences, markup_sentence(*note));
		free(*note);
	}
	vec_deinit(&notes);
	return sentences;
}

static json_t *describe(const struct answer *answer, const struct series *series)
{
	AUTO(mem_release) char *filters = answer_describe_filters(answer);

	return json_pack(
		"{s:o, s:o, s:o, s:o, s:o, s:b, s:b, s:b, s:s, s:o, s:i, s:I, s:o}", "recording",
		page_data_recording(answer->recording), "metrics", metrics_of(), "warnings",
		notes_of(answer, true), "notes", notes_of(answer, false), "filters",
		markup_string(filters), "narrowed", answer_is_narrowed(answer), "picksEndpoints",
		filter_picks_endpoints(&answer->query.filter), "mine", answer->query.filter.mine,
		"column", metric_info(answer->query.sort)->name, "step",
		markup_time(series->step_ns), "cores", (int)MIN(answer->whole->cores, INT32_MAX),
		"sampleNs", (json_int_t)answer_sample_ns(answer), "anew",
		markup_time(footprint_of(answer->whole).anew_ns));
}

bool page_data_create(const struct export_job *job, json_t **out, struct error *err)
{
	AUTO(series_deinit) struct series series = { 0 };
	AUTO(page_code_deinit) struct page_code code;
	AUTO(pack_deinit) struct pack pack = { 0 };
	AUTO(page_samples_deinit) struct page_samples samples = { 0 };
	AUTO(page_leaks_deinit) struct page_leaks leaks = { 0 };

	page_code_init(&code);
	if (!series_load(&series, job, err) || !page_leaks_load(&leaks, job, err))
		return false;
	json_t *document = describe(job->answer, &series);

	page_samples_init(&samples, &series, job->answer);
	page_samples_write(&samples, &code, &pack, document);
	json_object_set_new(document, "leaks", page_leaks_to_json(&leaks, &code));
	json_object_set_new(document, "exits",
			    page_exits_to_json(&series.book, &job->answer->query.filter, &code));
	json_object_set_new(document, "looks", job->find_looks(job->context));
	page_code_write(&code, job, &pack, document);
	json_object_set_new(document, "pack", pack_to_json(&pack));
	*out = document;
	return true;
}
