#include "cli/cmd/command.h"
#include "cli/export/envelope.h"
#include "cli/query/facts.h"
#include "cli/query/moment.h"
#include "cli/source/daemon.h"
#include "cli/source/open.h"
#include "cli/view/canvas.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "common/proto/protocol.h"

/* Of each kind, unless one recording was asked for. */
#define LATEST_SHOWN 8
#define LABEL_WIDTH 12

/* Takes over `parameters`. */
static bool add_recording(const struct options *options, json_t *parameters, json_t *list,
			  struct error *err)
{
	AUTO(json_release) json_t *reply = NULL;

	if (!daemon_call(options->selector.socket, "History", parameters, &reply, err))
		return false;
	json_t *recording = json_object_get(reply, "recording");

	json_array_append(list, recording);
	json_object_del(reply, "recording");
	json_object_update(recording, reply);
	return true;
}

static bool gather(const struct options *options, bool one, json_t *list, struct error *err)
{
	AUTO(json_release) json_t *all = NULL;
	struct selector selector;
	json_t *recording;
	size_t index;

	if (!options_selector(options, options_argument(options, 0), &selector, err))
		return false;
	if (selector.target && source_names_file(selector.target))
		return fail(err, ERR_USAGE,
			    "%s is a file, and history is what the daemon keeps. Try: profctl "
			    "timeline %s",
			    selector.target, selector.target);
	if (one)
		return add_recording(options, daemon_parameters(&selector), list, err);
	if (!daemon_list(selector.socket, &all, err))
		return false;
	json_array_foreach(json_object_get(all, "recordings"), index, recording) {
		selector.id = fact_integer(recording, "id");
		// One may have aged out since it was listed.
		if (!add_recording(options, daemon_parameters(&selector), list, err) &&
		    err->kind != ERR_NOT_FOUND)
			return false;
	}
	return true;
}

static void begin_line(struct canvas *canvas, const char *label)
{
	canvas_line(canvas, BAR_NONE);
	canvas_printf(canvas, STYLE_DIM, "  %s", label);
	canvas_pad(canvas, LABEL_WIDTH);
}

static void put_stretch(struct canvas *canvas, const json_t *stretch)
{
	int64_t end_ns = fact_integer(stretch, "end_ns");

	canvas_printf(canvas, STYLE_PLAIN, "%s to %s  ",
		      moment_text(fact_integer(stretch, "start_ns")).text,
		      end_ns ? moment_text(end_ns).text : "now");
}

static void draw_detail(struct canvas *canvas, const json_t *stretch)
{
	int64_t step_s = fact_integer(stretch, "step_ns") / NS_PER_S;

	put_stretch(canvas, stretch);
	if (step_s == 3600)
		canvas_put(canvas, STYLE_GOOD, "by the hour");
	else if (step_s > 60)
		canvas_printf(canvas, STYLE_GOOD, "by %d minutes", (int)(step_s / 60));
	else
		canvas_put(canvas, STYLE_GOOD, step_s == 60 ? "by the minute" : "by the second");
}

static void draw_gap(struct canvas *canvas, const json_t *gap)
{
	put_stretch(canvas, gap);
	canvas_put(canvas, STYLE_WARM, fact_text(gap, "reason"));
}

static void draw_mark(struct canvas *canvas, const json_t *mark)
{
	canvas_printf(canvas, STYLE_PLAIN, "%s  ", moment_text(fact_integer(mark, "time_ns")).text);
	canvas_put(canvas, STYLE_PLACE, fact_text(mark, "name"));
}

static void draw_window(struct canvas *canvas, const json_t *window)
{
	put_stretch(canvas, window);
	canvas_put(canvas, STYLE_PLACE, fact_text(window, "name"));
	if (fact_integer(window, "count") > 1)
		canvas_printf(canvas, STYLE_DIM, ", opened %.0f times",
			      fact_number(window, "count"));
}

/* One for each name, from its first opening to its last closing. */
static json_t *windows_by_name(const json_t *windows)
{
	AUTO(json_release) json_t *seen = json_object();
	json_t *list = json_array(), *window;
	size_t index;

	json_array_foreach(windows, index, window) {
		json_t *sum = json_object_get(seen, fact_text(window, "name"));
		int64_t end_ns = fact_integer(window, "end_ns");

		if (!sum) {
			sum = json_copy(window);
			json_object_set(seen, fact_text(window, "name"), sum);
			json_array_append_new(list, sum);
		}
		if (!end_ns ||
		    (fact_integer(sum, "end_ns") && end_ns > fact_integer(sum, "end_ns")))
			json_object_set_new(sum, "end_ns", json_integer(end_ns));
		json_object_set_new(sum, "count", json_integer(fact_integer(sum, "count") + 1));
	}
	return list;
}

static void draw_list(struct canvas *canvas, const char *label, const json_t *list, size_t limit,
		      void (*draw)(struct canvas *canvas, const json_t *item))
{
	size_t len = json_array_size(list), first = len - MIN(len, limit);

	if (first) {
		begin_line(canvas, label);
		canvas_printf(canvas, STYLE_DIM, "%zu earlier; name the recording to see them",
			      first);
	}
	for (size_t i = first; i < len; i++) {
		begin_line(canvas, i ? "" : label);
		draw(canvas, json_array_get(list, i));
	}
}

static void draw_recording(struct canvas *canvas, const json_t *recording, size_t limit)
{
	AUTO(json_release) json_t *windows = windows_by_name(json_object_get(recording, "windows"));
	const json_t *detail = json_object_get(recording, "detail");

	canvas_line(canvas, BAR_NONE);
	canvas_put(canvas, STYLE_BOLD, fact_text(recording, "name"));
	canvas_printf(canvas, STYLE_PLAIN, "  %s, pid %.0f, %s stored",
		      fact_text(recording, "state"), fact_number(recording, "pid"),
		      units_bytes(fact_number(recording, "stored_bytes")).text);
	if (!json_array_size(detail)) {
		begin_line(canvas, "kept");
		canvas_put(canvas, STYLE_PLAIN, "no samples");
	}
	draw_list(canvas, "kept", detail, limit, draw_detail);
	draw_list(canvas, "gaps", json_object_get(recording, "gaps"), limit, draw_gap);
	draw_list(canvas, "marks", json_object_get(recording, "marks"), limit, draw_mark);
	draw_list(canvas, "windows", windows, limit, draw_window);
	if (fact_integer(recording, "windows_since_ns")) {
		begin_line(canvas, "");
		canvas_printf(canvas, STYLE_DIM, "those that closed before %s are too many to list",
			      moment_text(fact_integer(recording, "windows_since_ns")).text);
	}
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);
	AUTO(json_release) json_t *list = json_array();
	bool one = options->arguments.len || options->given & FLAGS_TARGET;
	json_t *recording;
	size_t index;

	if (!gather(options, one, list, err))
		return false;
	if (options->given & FLAG(JSON)) {
		envelope_print(stdout, json_pack("{s:i, s:O}", "format", ENVELOPE_FORMAT,
						 "recordings", list));
		return true;
	}
	json_array_foreach(list, index, recording) {
		if (index)
			canvas_line(&canvas, BAR_NONE);
		draw_recording(&canvas, recording, one ? SIZE_MAX : LATEST_SHOWN);
	}
	canvas_print(&canvas, stdout);
	if (!json_array_size(list))
		log_line("there are no recordings that you may see. Start one with: sudo profd "
			 "attach PID");
	return true;
}

const struct command history_command = {
	.name = "history",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_TARGET | FLAG(JSON),
	.summary = "show what is kept, in what detail, with marks and windows",
	.description =
		"Lists the time that each recording covers and how finely, its gaps, its marks\n"
		"and its windows. profd.conf(5) sets how long each detail is kept.\n",
	.examples = "  profctl history\n"
		    "  profctl history web --json | jq '.recordings[0].marks'\n",
	.run = run,
};
