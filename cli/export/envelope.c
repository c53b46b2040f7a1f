#include "cli/export/envelope.h"

#include "cli/export/export.h"
#include "cli/query/facts.h"
#include "cli/query/footprint.h"
#include "cli/query/throttling.h"
#include "common/base/clock.h"

#include <math.h>

static json_t *seconds(double ns)
{
	return json_real(ns / NS_PER_S);
}

static json_t *count(uint64_t value)
{
	return json_integer((json_int_t)MIN(value, INT64_MAX));
}

static bool is_wall(metric_id metric)
{
	return metric == METRIC_WALL || metric == METRIC_WALL_TOTAL;
}

void envelope_set_metric(json_t *object, metric_id metric, double value)
{
	const struct column *info = metric_info(metric);

	if (!info->heading || isnan(value))
		return;
	json_object_set_new(object, info->name,
			    info->unit == UNIT_NS ? seconds(value)
			    : info->unit == UNIT_RATIO
				    ? json_real(round(value * 1e6) / 1e6)
				    : json_integer(llround(CLAMP(value, -0x1p62, 0x1p62))));
}

static void add_metrics(json_t *object, const struct answer *answer, const struct sums *sums)
{
	bool wall = answer->query.mode == MODE_WALL || is_wall(answer->query.sort);

	for (metric_id metric = 0; metric < METRIC_COUNT; metric++)
		if (metric_available(metric, answer->profile->measured) &&
		    (wall || !is_wall(metric)))
			envelope_set_metric(object, metric,
					    metric_value(metric, sums, answer->profile->cores));
}

static json_t *frame_of(struct place place, enum grouping by)
{
	json_t *names = json_pack("{s:o}", "file", fact_string(place.file));

	if (by != BY_FILE)
		json_object_set_new(names, "line", json_integer(place.line));
	if (by != BY_FILE || !*place_home(place))
		json_object_set_new(names, "function", fact_string(place.function));
	if (*place.library)
		json_object_set_new(names, "library", fact_string(place.library));
	return names;
}

json_t *envelope_stack(const struct table *table, const struct table_row *row)
{
	json_t *frames = json_array();

	for (uint32_t id = row->stack; id != NO_CALLER;
	     id = profile_stack(table->profile, id)->caller)
		json_array_insert_new(frames, 0,
				      frame_of(table_stack_place(table, row, id), BY_LINE));
	return frames;
}

static json_t *owner_of(const struct table *table, const struct table_row *row)
{
	AUTO(mem_release)
	char *name = table_owner(table->profile, row->thread, table->by, table->label);

	if (table->by == BY_LABEL)
		return json_pack("{s:o, s:o}", "label", fact_string(table->label), "value",
				 fact_string(name));
	return json_pack("{s:o}", grouping_names[table->by], fact_string(name));
}

json_t *envelope_names(const struct table *table, const struct table_row *row)
{
	struct place place = table_place(table, row);
	enum grouping by = table->by;

	if (grouping_is_owner(by))
		return owner_of(table, row);
	if (by == BY_THREAD)
		return json_pack("{s:i, s:i, s:o}", "pid", place.process->pid, "tid", place.tid,
				 "thread", fact_string(place.thread_name));
	if (by == BY_PROCESS)
		return json_pack(
			"{s:i, s:o, s:o}", "pid", place.process->pid, "command",
			fact_string(profile_string(table->profile, place.process->command)),
			"python",
			fact_string(profile_string(table->profile, place.process->python)));
	json_t *names = frame_of(place, by);

	if (by == BY_STACK)
		json_object_set_new(names, "stack", envelope_stack(table, row));
	if (by == BY_OPCODE && place.offset != NO_OFFSET) {
		json_object_set_new(names, "offset", json_integer(place.offset));
		json_object_set_new(names, "opcode", fact_string(place.opcode));
	}
	return names;
}

json_t *envelope_row(const struct answer *answer, const struct table_row *row)
{
	json_t *object = envelope_names(&answer->table, row);
	uint32_t host = table_place(&answer->table, row).process->host;

	if (host && (answer->table.by == BY_THREAD || answer->table.by == BY_PROCESS))
		json_object_set_new(object, "host",
				    fact_string(profile_string(answer->profile, host)));
	add_metrics(object, answer, &row->sums);
	const struct leak *leak = answer_leak(answer, row);

	if (leak)
		json_object_update_new(
			object, json_pack("{s:f, s:f}", "leak_probability", leak->trend.probability,
					  "leak_bytes_per_s", round(leak->trend.bytes_per_s)));
	return object;
}

json_t *envelope_samples(const struct profile *profile)
{
	const uint64_t *counts = profile->counters;
	json_t *lost = json_object();

	for (size_t reason = 0; reason < LOST_REASON_COUNT; reason++)
		json_object_set_new(lost, counters[reason].name, count(counts[reason]));
	return json_pack("{s:o, s:o, s:o, s:o, s:o}", "taken", count(counts[COUNTER_TAKEN]), "lost",
			 lost, "unstopped", count(counts[COUNTER_UNSTOPPED]), "lost_cpu_s",
			 seconds((double)counts[COUNTER_LOST_CPU_NS]), "failed_unwinds",
			 count(counts[COUNTER_FAILED_UNWINDS]));
}

/* The keys name the size, its maximum and its growth. Points of one time share an object. */
static void add_sizes(json_t *object, json_t *timeline, const struct rss *rss, const char *key,
		      const char *max_key, const char *growth_key)
{
	json_object_update_new(object, json_pack("{s:o, s:o}", key, count(rss->bytes), max_key,
						 count(rss->max_bytes)));
	if (!isnan(rss->growth_bytes_per_s))
		json_object_set_new(object, growth_key, json_real(round(rss->growth_bytes_per_s)));
	for (size_t i = 0; i < rss->points.len; i++) {
		const struct rss_point *point = &rss->points.items[i];

		if (i == json_array_size(timeline))
			json_array_append_new(timeline, json_object());
		json_object_update_new(
			json_array_get(timeline, i),
			json_pack("{s:I, s:o, s:o}", "time_ns", (json_int_t)point->time_ns, key,
				  count(point->bytes), max_key, count(point->max_bytes)));
	}
	json_object_set(object, "timeline", timeline);
}

static json_t *memory_of(const struct answer *answer)
{
	json_t *memory = json_pack("{s:b}", "summed", answer->rss.is_sum);
	json_t *timeline = json_array();

	add_sizes(memory, timeline, &answer->rss, "rss_bytes", "max_rss_bytes",
		  "growth_bytes_per_s");
	if (answer->pss.points.len)
		add_sizes(memory, timeline, &answer->pss, "pss_bytes", "max_pss_bytes",
			  "pss_growth_bytes_per_s");
	json_decref(timeline);
	return memory;
}

static json_t *heap_of(const struct answer *answer)
{
	const struct profile *profile = answer->profile;
	struct footprint all = footprint_of(profile);
	const struct heap_state *top = all.highest;
	json_t *heap = json_object();
	json_t *timeline = json_array();
	json_t *peak = json_pack("{s:i, s:I, s:o, s:o}", "pid",
				 profile_process(profile, top->process)->pid, "time_ns",
				 (json_int_t)top->peak_ns, "bytes", count(top->peak_bytes),
				 "python_bytes", count(top->python_peak_bytes));
	struct table lines = { .profile = profile, .by = BY_LINE };

	if (answer->heap.points.len)
		add_sizes(heap, timeline, &answer->heap, "heap_bytes", "max_heap_bytes",
			  "growth_bytes_per_s");
	json_decref(timeline);
	if (top->peak_stack != NO_CALLER && intern_count(&profile->threads))
		json_object_update_new(peak,
				       frame_of(table_stack_place(&lines, &(struct table_row){ 0 },
								  top->peak_stack),
						BY_LINE));
	json_object_update_new(heap, json_pack("{s:b, s:o, s:I, s:o, s:o, s:o}", "estimated",
					       all.interval_bytes > 1, "interval_bytes",
					       count(all.interval_bytes), "since_ns",
					       (json_int_t)all.since_ns, "live_bytes",
					       count(all.live_bytes), "python_live_bytes",
					       count(all.python_live_bytes), "peak", peak));
	if (all.anew_ns)
		json_object_set_new(heap, "anew_ns", json_integer(all.anew_ns));
	json_object_set_new(heap, "lost_samples", count(profile->counters[COUNTER_HEAP_LOST]));
	if (answer->recording->is_dumps) {
		json_object_del(heap, "since_ns");
		json_object_del(heap, "python_live_bytes");
		json_object_del(peak, "python_bytes");
		json_object_del(peak, "pid");
	}
	return heap;
}

static json_t *blockers_of(const struct answer *answer)
{
	json_t *list = json_array();

	VEC_EACH(blocker, &answer->blockers) {
		const struct sums *sums = &blocker->row.sums;
		json_t *object = frame_of(blocker->place, BY_LINE);

		for (metric_id id = 0; id < METRIC_COUNT; id++)
			if (metric_info(id)->needs &
			    COLUMN_RANGE(COLUMN_LOOP_BLOCK, COLUMN_LONGEST_BLOCK))
				envelope_set_metric(object, id, metric_value(id, sums, 0));
		json_array_append_new(list, object);
	}
	return list;
}

static json_t *throttling_of(const struct profile *whole)
{
	const uint64_t *counts = whole->counters;
	json_t *object =
		json_pack("{s:o, s:o, s:o}", "periods", count(counts[COUNTER_QUOTA_PERIODS]),
			  "throttled_periods", count(counts[COUNTER_THROTTLED_PERIODS]),
			  "throttled_s", seconds((double)counts[COUNTER_THROTTLED_NS]));

	if (counts[COUNTER_THROTTLED_PERIODS])
		json_object_set_new(object, "quota_cores",
				    json_real(throttling_quota_cores(whole)));
	return object;
}

/* Members that only some recordings have. */
static void add_extras(json_t *envelope, const struct answer *answer)
{
	const struct profile *whole = answer->whole;
	AUTO(mem_release) char *filters = answer_describe_filters(answer);

	if (*filters)
		json_object_set_new(envelope, "filters", fact_string(filters));
	if (answer->rss.points.len)
		json_object_set_new(envelope, "memory", memory_of(answer));
	if (answer->profile->heaps.len)
		json_object_set_new(envelope, "heap", heap_of(answer));
	if (whole->measured & COLUMN_BIT(COLUMN_LOOP_BLOCK))
		json_object_set_new(envelope, "loop_blockers", blockers_of(answer));
	if (whole->counters[COUNTER_QUOTA_PERIODS])
		json_object_set_new(envelope, "throttling", throttling_of(whole));
	if (whole->measured & COLUMNS_GPU)
		json_object_update_new(
			envelope,
			json_pack("{s:b, s:o}", "gpu_device_wide",
				  whole->counters[COUNTER_GPU_DEVICE_WIDE] > 0, "gpu_lost_s",
				  seconds((double)whole->counters[COUNTER_GPU_LOST_NS])));
}

static json_t *span_of(int64_t start_ns, int64_t end_ns)
{
	return json_pack("{s:I, s:I}", "start_ns", (json_int_t)start_ns, "end_ns",
			 (json_int_t)end_ns);
}

static void add_coverage(json_t *envelope, const struct profile *profile)
{
	const struct span *spans = profile->spans.items;
	json_t *gaps = json_array();

	if (profile->spans.len)
		json_object_update_new(
			envelope, span_of(spans[0].start_ns, spans[profile->spans.len - 1].end_ns));
	for (size_t i = 1; i < profile->spans.len; i++)
		json_array_append_new(gaps, span_of(spans[i - 1].end_ns, spans[i].start_ns));
	json_object_set_new(envelope, "gaps", gaps);
}

static int compare_events(const void *a_pointer, const void *b_pointer)
{
	const struct event *a = a_pointer, *b = b_pointer;

	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns ? -1 : 1;
	return (a->kind > b->kind) - (a->kind < b->kind);
}

static json_t *events_of(const struct profile *profile)
{
	static const char *const value_names[EVENT_KIND_COUNT] = {
		[EVENT_START] = "parent_pid",
		[EVENT_EXIT] = "status",
		[EVENT_KILL] = "signal",
	};
	size_t len = profile->events.len;
	json_t *list = json_array();

	if (!len)
		return list;
	AUTO(mem_release)
	struct event *events = xmemdup(profile->events.items, len * sizeof(*events));

	qsort(events, len, sizeof(*events), compare_events);
	for (const struct event *event = events; event < events + len; event++) {
		json_t *object =
			json_pack("{s:I, s:s, s:i}", "time_ns", (json_int_t)event->time_ns, "kind",
				  event_kind_names[event->kind], "pid", event->pid);

		if (value_names[event->kind] && event->value >= 0)
			json_object_set_new(object, value_names[event->kind],
					    json_integer(event->value));
		json_array_append_new(list, object);
	}
	return list;
}

static void add_marks(json_t *envelope, const struct profile *profile)
{
	json_t *marks = json_array(), *windows = json_array();

	VEC_EACH(mark, &profile->marks)
		json_array_append_new(marks,
				      json_pack("{s:o, s:I}", "name",
						fact_string(profile_string(profile, mark->name)),
						"time_ns", (json_int_t)mark->time_ns));
	VEC_EACH(window, &profile->windows) {
		json_t *object = span_of(window->start_ns, window->end_ns);

		json_object_set_new(object, "name",
				    fact_string(profile_string(profile, window->name)));
		if (!window->end_ns)
			json_object_del(object, "end_ns");
		json_array_append_new(windows, object);
	}
	json_object_set_new(envelope, "marks", marks);
	json_object_set_new(envelope, "windows", windows);
}

json_t *envelope_create(const struct answer *answer, json_t *rows)
{
	enum grouping by = answer->table.by == BY_SOURCE_LINE ? BY_LINE : answer->table.by;
	json_t *totals = json_object(), *notes = json_array();
	json_t *envelope =
		json_pack("{s:i, s:o, s:o, s:o, s:o, s:s, s:s}", "format", ENVELOPE_FORMAT,
			  "duration_s", seconds((double)profile_duration_ns(answer->whole)),
			  "samples", envelope_samples(answer->whole), "totals", totals, "rows",
			  rows, "by", grouping_names[by], "mode", mode_name(answer->query.mode));

	add_metrics(totals, answer, &answer->table.sums);
	add_coverage(envelope, answer->whole);
	add_extras(envelope, answer);
	json_object_set_new(envelope, "events", events_of(answer->whole));
	add_marks(envelope, answer->whole);
	json_object_set_new(envelope, "recording", json_deep_copy(answer->recording->json));
	VEC_EACH(note, &answer->notes)
		json_array_append_new(notes, fact_string(*note));
	json_object_set_new(envelope, "notes", notes);
	return envelope;
}

void envelope_add_totals(json_t *envelope, json_t *members)
{
	json_t *addition = json_pack("{s:o}", "totals", members);

	json_object_update_recursive(envelope, addition);
	json_decref(addition);
}

void envelope_print(FILE *out, json_t *document)
{
	json_dumpf(document, out, JSON_INDENT(1) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
	fputc('\n', out);
	json_decref(document);
}

void envelope_write(FILE *out, const struct answer *answer)
{
	size_t limit = answer->query.limit;
	json_t *rows = json_array();

	VEC_EACH(row, &answer->table.rows)
		if (!limit || json_array_size(rows) < limit)
			json_array_append_new(rows, envelope_row(answer, row));
	envelope_print(out, envelope_create(answer, rows));
}
