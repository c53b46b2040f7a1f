#include "cli/view/recording.h"

#include "cli/query/facts.h"
#include "cli/query/moment.h"
#include "cli/view/numbers.h"

#include <inttypes.h>

#define VALUE_COLUMN 12
#define GAPS_SHOWN 3

static void start_field(struct canvas *canvas, const char *label)
{
	canvas_line(canvas, BAR_NONE);
	canvas_printf(canvas, STYLE_DIM, "  %s", label);
	canvas_pad(canvas, VALUE_COLUMN);
}

static void draw_text_field(struct canvas *canvas, const json_t *recording, const char *key)
{
	if (!*fact_text(recording, key))
		return;
	start_field(canvas, key);
	canvas_put(canvas, STYLE_PLAIN, fact_text(recording, key));
}

static void draw_title(struct canvas *canvas, const json_t *recording)
{
	int64_t start_ns = fact_integer(recording, "start_ns");
	int64_t end_ns = fact_integer(recording, "end_ns");

	canvas_line(canvas, BAR_NONE);
	canvas_put(canvas, STYLE_BOLD, fact_text(recording, "name"));
	canvas_printf(canvas,
		      fact_state_is(recording, "recording") ? STYLE_GOOD
		      : fact_is_live(recording)		    ? STYLE_WARM
							    : STYLE_PLAIN,
		      "   %s", fact_text(recording, "state"));
	if (end_ns)
		canvas_printf(canvas, STYLE_PLAIN, "   %s to %s (%s)", moment_text(start_ns).text,
			      moment_text(end_ns).text, units_duration(end_ns - start_ns).text);
	else
		canvas_printf(canvas, STYLE_PLAIN, "   since %s", moment_text(start_ns).text);
}

static void draw_processes(struct canvas *canvas, const json_t *recording)
{
	const json_t *processes = json_object_get(recording, "processes");
	int64_t threads = fact_integer(recording, "threads");
	size_t index, alive = 0;
	json_t *process;

	json_array_foreach(processes, index, process)
		alive += json_is_true(json_object_get(process, "alive"));
	start_field(canvas, "process");
	canvas_printf(canvas, STYLE_PLAIN, "pid %" PRId64, fact_integer(recording, "pid"));
	if (*fact_text(recording, "python"))
		canvas_printf(canvas, STYLE_PLAIN, ", CPython %s", fact_text(recording, "python"));
	if (alive > 1)
		canvas_printf(canvas, STYLE_PLAIN, ", %zu processes", alive);
	if (alive && threads)
		canvas_printf(canvas, STYLE_PLAIN, ", %" PRId64 " thread%s", threads,
			      threads == 1 ? "" : "s");
}

static void draw_labels(struct canvas *canvas, json_t *labels)
{
	const char *key;
	json_t *value;

	if (json_object_size(labels))
		start_field(canvas, "labels");
	json_object_foreach(labels, key, value)
		canvas_printf(canvas, STYLE_PLAIN, "%s=%s ", key, fact_text(labels, key));
}

static void draw_options(struct canvas *canvas, const json_t *recording)
{
	static const char *const keys[] = { "heap", "native", "timeline" };
	bool any = false;

	for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
		if (!json_is_true(json_object_get(recording, keys[i])))
			continue;
		if (!any)
			start_field(canvas, "with");
		canvas_printf(canvas, STYLE_PLAIN, "%s--%s", any ? " " : "", keys[i]);
		any = true;
	}
}

static void draw_trigger(struct canvas *canvas, const json_t *recording)
{
	const char *trigger = fact_text(recording, "trigger");
	const char *reason = fact_text(recording, "trigger_reason");

	if (!*trigger)
		return;
	AUTO(mem_release)
	char *text = *reason ? xasprintf("%s (not held: %s)", trigger, reason) : xstrdup(trigger);

	start_field(canvas, "trigger");
	canvas_wrap(canvas, STYLE_PLAIN, text);
}

static void draw_sampling(struct canvas *canvas, const json_t *recording)
{
	double asked_hz = fact_number(recording, "rate_hz");
	double current_hz = fact_number(recording, "current_rate_hz");
	double cap_percent = fact_number(recording, "max_overhead_percent");

	draw_trigger(canvas, recording);
	draw_options(canvas, recording);
	start_field(canvas, "rate");
	canvas_printf(canvas, STYLE_PLAIN, "%.0f Hz asked", asked_hz);
	if (current_hz > 0)
		canvas_printf(canvas, current_hz < asked_hz ? STYLE_WARM : STYLE_PLAIN,
			      ", %.0f Hz %s", current_hz,
			      fact_is_live(recording) ? "now" : "at the end");
	start_field(canvas, "cost");
	if (json_object_get(recording, "cost"))
		canvas_printf(canvas, STYLE_PLAIN, "%s%%",
			      numbers_percent(fact_number(recording, "cost")).text);
	else
		canvas_put(canvas, STYLE_PLAIN,
			   fact_is_live(recording) ? "not measured yet" : "none now");
	if (cap_percent > 0)
		canvas_printf(canvas, STYLE_PLAIN, " (cap %g%%)", cap_percent);
	else
		canvas_put(canvas, STYLE_PLAIN, " (no cap)");
}

static void draw_samples(struct canvas *canvas, const json_t *samples)
{
	json_t *lost = json_object_get(samples, "lost"), *count;
	double taken = fact_number(samples, "taken"), lost_sum = 0;
	const char *reason;

	json_object_foreach(lost, reason, count)
		lost_sum += (double)fact_integer(lost, reason);
	start_field(canvas, "samples");
	canvas_printf(canvas, STYLE_PLAIN, "%.0f taken, %.0f lost", taken, lost_sum);
	if (lost_sum > 0)
		canvas_printf(canvas, STYLE_PLAIN, " (%s%%)",
			      numbers_percent(lost_sum / (lost_sum + taken)).text);
	json_object_foreach(lost, reason, count) {
		if (!fact_integer(lost, reason))
			continue;
		start_field(canvas, "lost");
		canvas_printf(canvas, STYLE_WARM, "%" PRId64 " %s", fact_integer(lost, reason),
			      reason);
		for (size_t id = 0; id < LOST_REASON_COUNT; id++)
			if (text_equal(reason, counters[id].name))
				canvas_printf(canvas, STYLE_PLAIN, ": %s", counters[id].help);
	}
}

static void draw_gaps(struct canvas *canvas, const json_t *gaps)
{
	size_t len = json_array_size(gaps);

	for (size_t i = len - MIN(len, GAPS_SHOWN); i < len; i++) {
		const json_t *gap = json_array_get(gaps, i);
		int64_t start_ns = fact_integer(gap, "start_ns"),
			end_ns = fact_integer(gap, "end_ns");

		start_field(canvas, "gap");
		if (end_ns)
			canvas_printf(canvas, STYLE_PLAIN, "%s from %s",
				      units_duration(end_ns - start_ns).text,
				      moment_text(start_ns).text);
		else
			canvas_printf(canvas, STYLE_WARM, "since %s", moment_text(start_ns).text);
		canvas_printf(canvas, STYLE_PLAIN, ": %s", fact_text(gap, "reason"));
	}
}

void recording_draw(struct canvas *canvas, json_t *recording)
{
	size_t index;
	json_t *note;

	draw_title(canvas, recording);
	draw_text_field(canvas, recording, "file");
	if (!fact_is_live(recording))
		draw_text_field(canvas, recording, "host");
	draw_text_field(canvas, recording, "command");
	draw_text_field(canvas, recording, "unit");
	draw_text_field(canvas, recording, "cgroup");
	draw_text_field(canvas, recording, "rule");
	draw_processes(canvas, recording);
	draw_labels(canvas, json_object_get(recording, "labels"));
	draw_sampling(canvas, recording);
	draw_samples(canvas, json_object_get(recording, "samples"));
	start_field(canvas, "restarts");
	canvas_printf(canvas, fact_integer(recording, "restarts") ? STYLE_WARM : STYLE_PLAIN,
		      "%" PRId64, fact_integer(recording, "restarts"));
	draw_gaps(canvas, json_object_get(recording, "gaps"));
	start_field(canvas, "stored");
	canvas_put(canvas, STYLE_PLAIN, units_bytes(fact_number(recording, "stored_bytes")).text);
	json_array_foreach(json_object_get(recording, "notes"), index, note) {
		if (!json_is_string(note))
			continue;
		start_field(canvas, "note");
		canvas_wrap(canvas, STYLE_WARM, json_string_value(note));
	}
}
