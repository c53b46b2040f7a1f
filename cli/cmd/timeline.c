#include "cli/cmd/command.h"
#include "cli/export/envelope.h"
#include "cli/inquiry/dump_series.h"
#include "cli/inquiry/inquiry.h"
#include "cli/query/facts.h"
#include "cli/view/chart.h"
#include "cli/view/endpoint_slots.h"
#include "cli/view/summary.h"
#include "common/base/clock.h"
#include "common/base/units.h"

#define FEW_SLOTS 3

struct reading {
	struct slots *slots;
	struct endpoint_slots *parts; /* NULL without --by endpoint */
	struct window_slots *windows;
	const struct source *source;
};

static bool add_piece(void *context, const struct piece *piece, struct error *err)
{
	struct reading *reading = context;

	if (!slots_add(reading->slots, piece->profile, err))
		return false;
	window_slots_add(reading->windows, reading->slots, reading->source->recording,
			 piece->profile);
	if (reading->parts)
		endpoint_slots_add(reading->parts, reading->slots, piece->profile);
	return true;
}

static bool choose_slot(const struct options *options, const struct recording *recording,
			int64_t *out_ns, struct error *err)
{
	struct period period = options->query.period;
	struct span all = period_of_recording(recording);

	if (options->given & FLAG(SLOT)) {
		if (!units_parse_duration(options->values[FLAG_SLOT], out_ns, err))
			return wrap(err, "--slot");
		return *out_ns >= NS_PER_S || fail(err, ERR_USAGE, "--slot: the shortest is 1s");
	}
	if (!period_resolve(&period, options->query.last_ns, recording, err))
		return false;
	*out_ns =
		slots_default_ns((period.until_ns ? MIN(period.until_ns, all.end_ns) : all.end_ns) -
				 MAX(period.since_ns, all.start_ns));
	return true;
}

/* Takes FILE:LINE. The caller frees *out_file. */
static bool parse_line(const char *text, char **out_file, int32_t *out_line, struct error *err)
{
	const char *colon = strrchr(text, ':');
	int64_t line;

	if (!colon || colon == text)
		return fail(err, ERR_USAGE, "--line: \"%s\" is not FILE:LINE, such as app.py:12",
			    text);
	if (!units_parse_integer(colon + 1, 1, INT32_MAX, &line, err))
		return wrap(err, "--line");
	if (text_starts_with(text, "./"))
		text += strlen("./");
	*out_file = xasprintf("%.*s", (int)(colon - text), text);
	*out_line = (int32_t)line;
	return true;
}

static void set_bytes(json_t *object, const char *key, uint64_t bytes)
{
	json_object_set_new(object, key, json_integer((json_int_t)MIN(bytes, INT64_MAX)));
}

static void set_seconds(json_t *object, const char *key, uint64_t ns)
{
	json_object_set_new(object, key, json_real((double)ns / NS_PER_S));
}

static json_t *slot_json(const struct slots *slots, size_t index)
{
	const struct slot *slot = &slots->all.items[index];
	struct span span = slots_span(slots, index);
	json_t *row = json_pack("{s:I, s:I}", "start_ns", (json_int_t)span.start_ns, "end_ns",
				(json_int_t)span.end_ns);

	set_seconds(row, "duration_s", (uint64_t)slot->recorded_ns);
	if (!slot->recorded_ns)
		return row;
	uint64_t kept_ns = slot->python_ns + slot->native_ns + slot->system_ns + slot->unsplit_ns;

	set_seconds(row, "cpu_s", kept_ns);
	set_seconds(row, "python_s", slot->python_ns);
	set_seconds(row, "native_s", slot->native_ns);
	set_seconds(row, "system_s", slot->system_ns);
	set_seconds(row, "unsplit_s", slot->unsplit_ns);
	set_seconds(row, "lost_cpu_s", slot->cpu_ns - kept_ns);
	if (slot->max_rss_bytes)
		set_bytes(row, "max_rss_bytes", slot->max_rss_bytes);
	if (slot->max_pss_bytes)
		set_bytes(row, "max_pss_bytes", slot->max_pss_bytes);
	if (slot->has_heap) {
		set_bytes(row, "heap_bytes", slot->heap_bytes);
		set_bytes(row, "max_heap_bytes", slot->max_heap_bytes);
	}
	if (slot->has_heap || slot->alloc_bytes)
		set_bytes(row, "alloc_bytes", slot->alloc_bytes);
	if (slots->measured & COLUMN_BIT(COLUMN_GPU))
		set_seconds(row, "gpu_s", slot->gpu_ns);
	json_object_set_new(row, "averaged", json_boolean(slot->averaged));
	return row;
}

/* Gives the parts of one slot, which begin at *next, and moves that past them. */
static json_t *endpoints_json(const struct slots *slots, size_t index,
			      const struct endpoint_slots *parts, size_t *next)
{
	json_t *list = json_array();

	for (; *next < parts->all.len &&
	       slots_index(slots, parts->all.items[*next].start_ns) == index;
	     ++*next) {
		const struct endpoint_slot *part = &parts->all.items[*next];
		json_t *object = json_pack("{s:o}", "endpoint", fact_string(part->endpoint));

		for (enum endpoint_amount kind = 0; kind < AMOUNT_COUNT; kind++)
			if (metric_available(endpoint_amount_metrics[kind], slots->measured))
				envelope_set_metric(object, endpoint_amount_metrics[kind],
						    part->amounts[kind]);
		json_array_append_new(list, object);
	}
	return list;
}

/* As endpoints_json. */
static json_t *windows_json(size_t index, const struct window_slots *windows, size_t *next)
{
	json_t *list = json_array();

	for (; *next < windows->all.len && windows->all.items[*next].slot == index; ++*next) {
		const struct window_slot *window = &windows->all.items[*next];

		json_array_append_new(list,
				      json_pack("{s:o, s:I}", "window", fact_string(window->name),
						"count", (json_int_t)window->closed));
	}
	return list;
}

static void print_json(const struct answer *answer, const struct slots *slots,
		       const struct endpoint_slots *parts, const struct window_slots *windows)
{
	json_t *rows = json_array(), *envelope = envelope_create(answer, rows);

	for (size_t index = 0, next = 0, next_window = 0; index < slots->all.len; index++) {
		json_t *row = slot_json(slots, index);

		if (windows->all.len)
			json_object_set_new(row, "windows",
					    windows_json(index, windows, &next_window));
		if (parts)
			json_object_set_new(row, "endpoints",
					    endpoints_json(slots, index, parts, &next));
		json_array_append_new(rows, row);
	}
	json_object_set_new(envelope, "by", json_string("slot"));
	set_seconds(envelope, "slot_s", (uint64_t)slots->slot_ns);
	if (slots->file)
		json_object_update_new(envelope,
				       json_pack("{s:o, s:i}", "file", fact_string(slots->file),
						 "line", slots->line));
	envelope_print(stdout, envelope);
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(inquiry_deinit) struct inquiry inquiry = INQUIRY_INIT;
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);
	AUTO(slots_deinit) struct slots slots = { .filter = &options->query.filter };
	AUTO(endpoint_slots_deinit) struct endpoint_slots parts = { 0 };
	AUTO(window_slots_deinit) struct window_slots windows = { 0 };
	struct reading reading = { &slots, options->query.by == BY_ENDPOINT ? &parts : NULL,
				   &windows, &inquiry.source };
	AUTO(mem_release) char *file = NULL;
	const char *line = options->values[FLAG_LINE];

	if (line && reading.parts)
		return fail(err, ERR_USAGE,
			    "--line and --by do not go together. Try --line with --endpoint");
	if (line && !parse_line(line, &file, &slots.line, err))
		return false;
	slots.file = file;
	if (!inquiry_open(&inquiry, options, options_argument(options, 0), err))
		return false;
	if (inquiry.source.recording->is_dumps)
		return dump_series_print(&inquiry, options, err);
	if (!choose_slot(options, inquiry.source.recording, &slots.slot_ns, err))
		return false;
	inquiry.source.use = line ? USE_STACKS : USE_TOTALS;
	inquiry.source.slot_ns = slots.slot_ns;
	if (!inquiry_load_each(&inquiry, &options->query, add_piece, &reading, err))
		return false;
	if (line && !slots.line_seen)
		return fail(err, ERR_NOT_FOUND,
			    "%s has no samples in %s. See its lines: profctl report --limit 0",
			    line, inquiry.source.recording->name);
	slots_finish(&slots, &inquiry.profile);
	endpoint_slots_sort(&parts);
	window_slots_finish(&windows, &slots, inquiry.source.recording,
			    &inquiry.answer.query.period);
	if (options->given & FLAG(JSON)) {
		print_json(&inquiry.answer, &slots, reading.parts, &windows);
	} else {
		summary_draw(&canvas, &inquiry.answer);
		canvas_line(&canvas, BAR_NONE);
		if (line) {
			canvas_put(&canvas, STYLE_PLACE, line);
			canvas_put(&canvas, STYLE_PLAIN,
				   " and what it calls; resident memory is of the whole recording");
		}
		if (reading.parts && endpoint_slots_draw(&canvas, &parts, &slots))
			vec_push(&inquiry.answer.notes,
				 xstrdup("only the busiest endpoints are shown; --json has all"));
		if (slots.all.len && !reading.parts)
			chart_draw(&canvas, &slots, &windows, &inquiry.profile);
		canvas_print(&canvas, stdout);
		if (slots.all.len && slots.all.len < FEW_SLOTS &&
		    !(options->given & (FLAG(SLOT) | FLAG(FLEET))))
			vec_push(&inquiry.answer.notes, xstrdup("for more detail, try --slot 2s"));
		if (inquiry.profile.deaths.len)
			vec_push(&inquiry.answer.notes,
				 xasprintf("for the last stacks of those that ended badly: profctl "
					   "exits %s",
					   options_argument(options, 0)
						   ?: inquiry.source.recording->name));
	}
	inquiry_print_notes(&inquiry);
	return true;
}

const struct command timeline_command = {
	.name = "timeline",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_TARGET | FLAGS_TIME | FLAG(SLOT) | FLAG(LINE) | FLAG(BY_ENDPOINT) |
		 FLAG(ENDPOINT) | FLAG(JSON) | FLAGS_FLEET,
	.summary = "chart CPU and memory over time",
	.description =
		"Prints a line for each minute, with CPU use, highest memory and heap, marks,\n"
		"windows, worker events and gaps. Past three hours, a line stands for longer.\n",
	.examples =
		"  profctl timeline web --since yesterday\n"
		"  profctl timeline web --at 03:12 --slot 2s    then: profctl top web --at 03:12\n"
		"  profctl timeline web --line app.py:12        that line's CPU and heap\n"
		"  profctl timeline web --by endpoint           which one took the time, and when\n"
		"  profctl timeline --json | jq '.rows | max_by(.cpu_s)'\n",
	.run = run,
};
