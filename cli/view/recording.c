#include "cli/view/recording.h"

#include "cli/query/moment.h"
#include "cli/view/numbers.h"

#include <inttypes.h>

#define GAPS_SHOWN 3

static void draw_text_field(struct canvas *canvas, const char *label, const char *text)
{
	if (!*text)
		return;
	canvas_field(canvas, label);
	canvas_put(canvas, STYLE_PLAIN, text);
}

static void draw_title(struct canvas *canvas, const struct recording *recording)
{
	int64_t start_ns = recording->start_ns;
	int64_t end_ns = recording->end_ns;

	canvas_line(canvas, BAR_NONE);
	canvas_put(canvas, STYLE_BOLD, recording->name);
	canvas_printf(canvas,
		      text_equal(recording->state, "recording") ? STYLE_GOOD
		      : recording_is_live(recording)		? STYLE_WARM
								: STYLE_PLAIN,
		      "   %s", recording->state);
	if (end_ns)
		canvas_printf(canvas, STYLE_PLAIN, "   %s to %s (%s)", moment_text(start_ns).text,
			      moment_text(end_ns).text, units_duration(end_ns - start_ns).text);
	else
		canvas_printf(canvas, STYLE_PLAIN, "   since %s", moment_text(start_ns).text);
}

static void draw_processes(struct canvas *canvas, const struct recording *recording)
{
	int64_t threads = recording->threads;
	size_t alive = 0;

	VEC_EACH(process, &recording->processes)
		alive += process->alive;
	canvas_field(canvas, "process");
	canvas_printf(canvas, STYLE_PLAIN, "pid %" PRId64, recording->pid);
	if (*recording->python)
		canvas_printf(canvas, STYLE_PLAIN, ", CPython %s", recording->python);
	if (alive > 1)
		canvas_printf(canvas, STYLE_PLAIN, ", %zu processes", alive);
	if (alive && threads)
		canvas_printf(canvas, STYLE_PLAIN, ", %" PRId64 " thread%s", threads,
			      threads == 1 ? "" : "s");
}

/* It shows the container that ran last. The labels that are left are the user's. */
static void draw_labels(struct canvas *canvas, const struct recording *recording)
{
	static const char *const fields[] = { "namespace", "pod", "container", "image" };
	json_t *latest = recording_container_labels(recording, INT64_MAX, INT64_MAX);
	json_t *labels = json_copy(recording->labels), *value;
	const char *key;

	for (size_t i = 0; i < ARRAY_LEN(fields); i++)
		draw_text_field(canvas, fields[i],
				json_string_value(json_object_get(latest, fields[i])) ?: "");
	json_object_foreach(latest, key, value)
		if (json_equal(value, json_object_get(labels, key)))
			json_object_del(labels, key);
	if (json_object_size(labels))
		canvas_field(canvas, "labels");
	json_object_foreach(labels, key, value)
		canvas_printf(canvas, STYLE_PLAIN, "%s=%s ", key, json_string_value(value) ?: "");
	json_decref(labels);
	json_decref(latest);
}

static void draw_options(struct canvas *canvas, const struct recording *recording)
{
	static const char *const keys[] = { "heap", "native", "timeline" };
	const bool given[] = { recording->heap, recording->native, recording->timeline };
	bool any = false;

	for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
		if (!given[i])
			continue;
		if (!any)
			canvas_field(canvas, "with");
		canvas_printf(canvas, STYLE_PLAIN, "%s--%s", any ? " " : "", keys[i]);
		any = true;
	}
}

static void draw_trigger(struct canvas *canvas, const struct recording *recording)
{
	const char *trigger = recording->trigger;
	const char *reason = recording->trigger_reason;

	if (!*trigger)
		return;
	AUTO(mem_release)
	char *text = *reason ? xasprintf("%s (not held: %s)", trigger, reason) : xstrdup(trigger);

	canvas_field(canvas, "trigger");
	canvas_wrap(canvas, STYLE_PLAIN, text);
}

static void draw_sampling(struct canvas *canvas, const struct recording *recording)
{
	double asked_hz = (double)recording->rate_hz;
	double current_hz = recording->current_rate_hz;
	double cap_percent = recording->max_overhead_percent;

	draw_trigger(canvas, recording);
	draw_options(canvas, recording);
	canvas_field(canvas, "rate");
	canvas_printf(canvas, STYLE_PLAIN, "%.0f Hz asked", asked_hz);
	if (current_hz > 0)
		canvas_printf(canvas, current_hz < asked_hz ? STYLE_WARM : STYLE_PLAIN,
			      ", %.0f Hz %s", current_hz,
			      recording_is_live(recording) ? "now" : "at the end");
	canvas_field(canvas, "cost");
	if (recording->has_cost)
		canvas_printf(canvas, STYLE_PLAIN, "%s%%", numbers_percent(recording->cost).text);
	else
		canvas_put(canvas, STYLE_PLAIN,
			   recording_is_live(recording) ? "not measured yet" : "none now");
	if (cap_percent > 0)
		canvas_printf(canvas, STYLE_PLAIN, " (cap %g%%)", cap_percent);
	else
		canvas_put(canvas, STYLE_PLAIN, " (no cap)");
}

static void draw_samples(struct canvas *canvas, const struct recording_samples *samples)
{
	json_t *lost = samples->lost, *count;
	double taken = (double)samples->taken, lost_sum = 0;
	const char *reason;

	json_object_foreach(lost, reason, count)
		lost_sum += (double)MAX(json_integer_value(count), 0);
	canvas_field(canvas, "samples");
	canvas_printf(canvas, STYLE_PLAIN, "%.0f taken, %.0f lost", taken, lost_sum);
	if (lost_sum > 0)
		canvas_printf(canvas, STYLE_PLAIN, " (%s%%)",
			      numbers_percent(lost_sum / (lost_sum + taken)).text);
	json_object_foreach(lost, reason, count) {
		if (json_integer_value(count) <= 0)
			continue;
		canvas_field(canvas, "lost");
		canvas_printf(canvas, STYLE_WARM, "%" PRId64 " %s",
			      (int64_t)json_integer_value(count), reason);
		for (size_t id = 0; id < LOST_REASON_COUNT; id++)
			if (text_equal(reason, counters[id].name))
				canvas_printf(canvas, STYLE_PLAIN, ": %s", counters[id].help);
	}
}

static void draw_gaps(struct canvas *canvas, const recording_event_vec *gaps)
{
	size_t len = gaps->len;

	for (size_t i = len - MIN(len, GAPS_SHOWN); i < len; i++) {
		const struct recording_event *gap = &gaps->items[i];
		int64_t start_ns = gap->start_ns, end_ns = gap->end_ns;

		canvas_field(canvas, "gap");
		if (end_ns)
			canvas_printf(canvas, STYLE_PLAIN, "%s from %s",
				      units_duration(end_ns - start_ns).text,
				      moment_text(start_ns).text);
		else
			canvas_printf(canvas, STYLE_WARM, "since %s", moment_text(start_ns).text);
		canvas_printf(canvas, STYLE_PLAIN, ": %s", gap->reason);
	}
}

void recording_draw(struct canvas *canvas, const struct recording *recording, const char *exits)
{
	draw_title(canvas, recording);
	draw_text_field(canvas, "file", recording->file);
	if (!recording_is_live(recording))
		draw_text_field(canvas, "host", recording->host);
	draw_text_field(canvas, "command", recording->command);
	draw_text_field(canvas, "unit", recording->unit);
	draw_text_field(canvas, "cgroup", recording->cgroup);
	draw_text_field(canvas, "rule", recording->rule);
	draw_processes(canvas, recording);
	if (exits) {
		canvas_field(canvas, "exits");
		canvas_wrap(canvas, STYLE_HOT, exits);
	}
	draw_labels(canvas, recording);
	draw_sampling(canvas, recording);
	draw_samples(canvas, &recording->samples);
	canvas_field(canvas, "restarts");
	canvas_printf(canvas, recording->restarts ? STYLE_WARM : STYLE_PLAIN, "%" PRId64,
		      recording->restarts);
	draw_gaps(canvas, &recording->gaps);
	canvas_field(canvas, "stored");
	canvas_put(canvas, STYLE_PLAIN, units_bytes((double)recording->stored_bytes).text);
	VEC_EACH(note, &recording->notes) {
		if (!**note)
			continue;
		canvas_field(canvas, "note");
		canvas_wrap(canvas, STYLE_WARM, *note);
	}
}
