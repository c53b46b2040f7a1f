/* One page that needs nothing else: web/report.*, the flame graphs, and the numbers as JSON. */
#include "cli/export/amount.h"
#include "cli/export/envelope.h"
#include "cli/export/export.h"
#include "cli/export/flame.h"
#include "cli/export/markup.h"
#include "cli/export/series.h"
#include "common/base/clock.h"

#include <math.h>

/* The source that goes into the page: this many lines on each side of a sampled one. */
#define CONTEXT_LINES 5

struct page {
	const struct export_job *job;
	struct answer lines, functions, tasks; /* the job's answer, each with a table of its own */
	struct series series;
};

static json_t *printable(const char *text)
{
	AUTO(mem_release) char *safe = text_printable(text);

	return json_string(safe);
}

static json_t *slots_of(const struct series *series, const double *values, double per_unit)
{
	json_t *list = json_array();

	for (size_t i = 0; i < series->slots; i++)
		json_array_append_new(list, json_real(round(values[i]) / per_unit));
	return list;
}

static json_t *timeline_of(const struct series *series)
{
	json_t *timeline = json_object();

	for (size_t column = 0; column < STORED_COLUMN_COUNT; column++)
		if (column <= COLUMN_TOUCHED || column == COLUMN_GPU)
			json_object_set_new(
				timeline, columns[column].name,
				slots_of(series, series->all[column],
					 columns[column].unit == UNIT_NS ? NS_PER_S : 1));
	json_object_set_new(timeline, "live_byte_s", slots_of(series, series->all[COLUMN_LIVE], 1));
	return timeline;
}

static json_t *row_of(const struct answer *answer, const struct table_row *row)
{
	struct place place = table_place(&answer->table, row);
	json_t *object = envelope_row(answer, row), *value;
	const char *key;
	void *spare;

	json_object_foreach_safe(object, spare, key, value)
	{
		if (json_is_number(value) && json_number_value(value) == 0 &&
		    !text_equal(key, "line"))
			json_object_del(object, key);
	}
	if (answer->table.by == BY_TASK) {
		json_object_set_new(object, "task",
				    printable(*place.task ? place.task : "[no task]"));
		return object;
	}
	json_object_set_new(object, "file", printable(place.file));
	json_object_set_new(object, "function", printable(place.function));
	if (*place.library)
		json_object_set_new(object, "library", printable(place.library));
	return object;
}

static json_t *rows_of(const struct answer *answer)
{
	json_t *rows = json_array();

	VEC_EACH(row, &answer->table.rows)
		json_array_append_new(rows, row_of(answer, row));
	return rows;
}

static json_t *lines_of(const struct page *page)
{
	const struct series *series = &page->series;
	json_t *rows = json_array();

	VEC_EACH(row, &page->lines.table.rows) {
		struct place place = table_place(&page->lines.table, row);
		const struct series_line *line = series_find(series, place.file, place.line);
		json_t *object = row_of(&page->lines, row);

		if (line && *place.file)
			json_object_set_new(
				object, "timeline",
				json_pack("{s:o, s:o, s:o}", "live_bytes",
					  slots_of(series, line->live_byte_s, 1), "cpu_s",
					  slots_of(series, line->cpu_ns, NS_PER_S), "touched_bytes",
					  slots_of(series, line->touched_bytes, 1)));
		json_array_append_new(rows, object);
	}
	return rows;
}

static void add_source_line(json_t *lines, const struct export_source *source, int64_t line)
{
	char number[24];

	snprintf(number, sizeof(number), "%lld", (long long)line);
	if (line >= 1 && (size_t)line <= source->len)
		json_object_set_new(lines, number, printable(source->lines[line - 1]));
}

/* From each path to {"library", "problem", "source": {line number: text}}. */
static json_t *files_of(const struct page *page)
{
	const struct export_job *job = page->job;
	json_t *files = json_object(), *lines_of = json_object();

	VEC_EACH(row, &page->lines.table.rows) {
		struct place place = table_place(&page->lines.table, row);

		if (!*place.file)
			continue;
		AUTO(mem_release) char *path = text_printable(place.file);
		struct export_source source = job->find_source(job->context, &place);
		json_t *lines = json_object_get(lines_of, path);

		if (!lines) {
			lines = json_object();
			json_object_set_new(lines_of, path, lines);
			json_object_set_new(
				files, path,
				json_pack("{s:b, s:o, s:O}", "library",
					  *place.library || filter_library_path(place.file),
					  "problem",
					  printable(source.problem ? source.problem : ""), "source",
					  lines));
		}
		add_source_line(lines, &source, place.first_line);
		for (int64_t step = -CONTEXT_LINES; step <= CONTEXT_LINES; step++)
			add_source_line(lines, &source, place.line + step);
	}
	json_decref(lines_of);
	return files;
}

/* The envelope by function, and more. With no "<" in it, no name can end the element. */
static void put_data(FILE *out, const struct page *page)
{
	const struct answer *answer = page->job->answer;
	json_t *data = envelope_create(&page->functions, rows_of(&page->functions));

	json_object_update_new(data, json_pack("{s:s, s:o, s:o, s:o, s:o}", "column",
					       metric_info(answer->query.sort)->name, "name",
					       printable(answer->recording->name), "lines",
					       lines_of(page), "files", files_of(page), "timeline",
					       timeline_of(&page->series)));
	json_object_set_new(data, "tasks",
			    answer->whole->measured & COLUMNS_ASYNC ? rows_of(&page->tasks)
								    : json_array());
	json_object_set_new(data, "narrowed", json_boolean(answer_is_narrowed(answer)));
	json_object_set_new(data, "mine", json_boolean(answer->query.filter.mine));
	AUTO(mem_release) char *text = json_dumps(data, JSON_COMPACT | JSON_REAL_PRECISION(9));

	fputs("<script type=\"application/json\" id=\"data\">", out);
	for (const char *at = text; at && *at; at++) {
		if (*at == '<')
			fputs("\\u003c", out);
		else
			fputc(*at, out);
	}
	fputs("</script>\n", out);
	json_decref(data);
}

static void put_flame(FILE *out, const struct answer *answer, metric_id metric)
{
	fprintf(out, "<template data-column=\"%s\" data-title=\"%s\">", metric_info(metric)->name,
		amount_title(metric));
	flame_write_frames(out, answer->profile, metric, BY_FUNCTION);
	fputs("</template>\n", out);
}

static void put_page(FILE *out, const struct page *page)
{
	static const metric_id usual[] = { COLUMN_CPU,	 METRIC_WALL, COLUMN_GIL,
					   COLUMN_AWAIT, COLUMN_GPU,  COLUMN_TOUCHED,
					   COLUMN_ALLOC, COLUMN_LIVE, COLUMN_AT_PEAK };
	const struct answer *answer = page->job->answer;
	bool is_usual = false;

	fputs("<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>", out);
	markup_text(out, answer->recording->name);
	fprintf(out, " · profd</title>\n<style>\n%s%s</style>\n%s", embedded_report_css,
		embedded_flame_css, embedded_report_html);
	for (size_t i = 0; i < ARRAY_LEN(usual); i++) {
		is_usual |= usual[i] == answer->query.sort;
		if (usual[i] == answer->query.sort ||
		    (metric_available(usual[i], answer->profile->measured) &&
		     (usual[i] == COLUMN_TOUCHED || usual[i] >= STORED_COLUMN_COUNT ||
		      answer->table.sums.total[usual[i]])))
			put_flame(out, answer, usual[i]);
	}
	if (!is_usual)
		put_flame(out, answer, answer->query.sort);
	put_data(out, page);
	fprintf(out, "<script>\n%s%s%s%s%s</script>\n</html>\n", embedded_flame_js,
		embedded_parts_js, embedded_charts_js, embedded_tables_js, embedded_report_js);
}

static struct answer regroup(const struct answer *answer, enum grouping by)
{
	struct answer view = *answer;

	view.query.mode = MODE_WALL; // so that rows have every column
	table_init_within(&view.table, answer->profile, answer->whole, by, NULL);
	return view;
}

bool html_render(FILE *out, const struct export_job *job, struct error *err)
{
	struct page page = { .job = job,
			     .lines = regroup(job->answer, BY_SOURCE_LINE),
			     .functions = regroup(job->answer, BY_FUNCTION),
			     .tasks = regroup(job->answer, BY_TASK) };

	series_init(&page.series, job->answer, &page.lines.table);
	bool filled = job->fill_series(job->context, &page.series, err);

	if (filled)
		put_page(out, &page);
	series_deinit(&page.series);
	table_deinit(&page.lines.table);
	table_deinit(&page.functions.table);
	table_deinit(&page.tasks.table);
	return filled;
}
