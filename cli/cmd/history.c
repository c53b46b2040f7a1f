#include "cli/cmd/command.h"
#include "cli/export/envelope.h"
#include "cli/inquiry/exit_search.h"
#include "cli/query/moment.h"
#include "cli/source/daemon.h"
#include "cli/source/open.h"
#include "cli/view/canvas.h"
#include "common/base/clock.h"
#include "common/base/intern.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "common/proto/protocol.h"

/* Of each kind, unless one recording was asked for. */
#define LATEST_SHOWN 8

/* The daemons' descriptions, and beside each a sentence on its bad exits, or NULL. */
struct listing {
	json_t *recordings;
	VEC(char *) exits;
};

static void listing_deinit(struct listing *list)
{
	json_decref(list->recordings);
	VEC_EACH(text, &list->exits)
		free(*text);
	vec_deinit(&list->exits);
}

/* Takes over `parameters`. */
static bool add_recording(const char *socket, json_t *parameters, struct listing *list,
			  struct error *err)
{
	AUTO(daemon_reply_deinit) struct daemon_reply reply = { 0 };

	if (!daemon_call(socket, "History", parameters, &reply, err))
		return false;
	AUTO(recording_release)
	struct recording *recording = recording_adopt(json_incref(reply.recording.json));

	json_array_append(list->recordings, recording->json);
	vec_push(&list->exits, exit_search_summary_of(socket, recording));
	return true;
}

static bool gather(const struct options *options, bool one, struct listing *list, struct error *err)
{
	AUTO(recording_vec_deinit) recording_vec recordings = { 0 };
	struct selector selector;

	if (!options_selector(options, options_argument(options, 0), &selector, err))
		return false;
	if (selector.target && source_names_file(selector.target))
		return fail(err, ERR_USAGE,
			    "%s is a file, and history is what the daemon keeps. Try: profctl "
			    "timeline %s",
			    selector.target, selector.target);
	if (one)
		return add_recording(daemon_choose(&selector), daemon_parameters(&selector), list,
				     err);
	daemon_wake(selector.socket);
	if (!daemon_recordings(selector.socket, &recordings, err))
		return false;
	VEC_EACH(recording, &recordings) {
		const char *socket = *(*recording)->socket ? (*recording)->socket : selector.socket;

		selector.id = (*recording)->id;
		// One may have aged out since it was listed.
		if (!add_recording(socket, daemon_parameters(&selector), list, err) &&
		    err->kind != ERR_NOT_FOUND)
			return false;
	}
	return true;
}

static void put_stretch(struct canvas *canvas, const struct recording_event *stretch)
{
	int64_t end_ns = stretch->end_ns;

	canvas_printf(canvas, STYLE_PLAIN, "%s to %s  ", moment_text(stretch->start_ns).text,
		      end_ns ? moment_text(end_ns).text : "now");
}

static void draw_detail(struct canvas *canvas, const void *item)
{
	const struct recording_event *stretch = item;
	int64_t step_s = stretch->step_ns / NS_PER_S;

	put_stretch(canvas, stretch);
	if (step_s == 3600)
		canvas_put(canvas, STYLE_GOOD, "by the hour");
	else if (step_s > 60)
		canvas_printf(canvas, STYLE_GOOD, "by %d minutes", (int)(step_s / 60));
	else
		canvas_put(canvas, STYLE_GOOD, step_s == 60 ? "by the minute" : "by the second");
}

static void draw_gap(struct canvas *canvas, const void *item)
{
	const struct recording_event *gap = item;

	put_stretch(canvas, gap);
	canvas_put(canvas, STYLE_WARM, gap->reason);
}

static void draw_mark(struct canvas *canvas, const void *item)
{
	const struct recording_event *mark = item;

	canvas_printf(canvas, STYLE_PLAIN, "%s  ", moment_text(mark->time_ns).text);
	canvas_put(canvas, STYLE_PLACE, mark->name);
}

/* The openings of one window, from the first of them to its last closing. */
struct window_run {
	struct recording_event all;
	size_t count;
};

typedef VEC(struct window_run) window_run_vec;

static void draw_window(struct canvas *canvas, const void *item)
{
	const struct window_run *window = item;

	put_stretch(canvas, &window->all);
	canvas_put(canvas, STYLE_PLACE, window->all.name);
	if (window->count > 1)
		canvas_printf(canvas, STYLE_DIM, ", opened %zu times", window->count);
}

static window_run_vec windows_by_name(const recording_event_vec *windows)
{
	AUTO(intern_deinit) struct intern names = { 0 };
	window_run_vec sums = { 0 };

	VEC_EACH(window, windows) {
		uint32_t index = intern_add(&names, window->name, strlen(window->name));

		while (index >= sums.len)
			vec_push(&sums, (struct window_run){ .all = *window });
		struct window_run *sum = &sums.items[index];

		if (!window->end_ns || (sum->all.end_ns && window->end_ns > sum->all.end_ns))
			sum->all.end_ns = window->end_ns;
		sum->count++;
	}
	return sums;
}

static void draw_list(struct canvas *canvas, const char *label, const void *items, size_t len,
		      size_t item_bytes, size_t limit,
		      void (*draw)(struct canvas *canvas, const void *item))
{
	size_t first = len - MIN(len, limit);

	if (first) {
		canvas_field(canvas, label);
		canvas_printf(canvas, STYLE_DIM, "%zu earlier; name the recording to see them",
			      first);
	}
	for (size_t i = first; i < len; i++) {
		canvas_field(canvas, i ? "" : label);
		draw(canvas, (const char *)items + i * item_bytes);
	}
}

#define DRAW_VEC(canvas, label, vec, limit, draw) \
	draw_list(canvas, label, (vec).items, (vec).len, sizeof(*(vec).items), limit, draw)

static void draw_recording(struct canvas *canvas, const struct recording *recording,
			   const char *exits, size_t limit)
{
	window_run_vec windows = windows_by_name(&recording->windows);

	canvas_line(canvas, BAR_NONE);
	canvas_put(canvas, STYLE_BOLD, recording->name);
	canvas_printf(canvas, STYLE_PLAIN, "  %s, pid %.0f, %s stored", recording->state,
		      (double)recording->pid, units_bytes((double)recording->stored_bytes).text);
	if (!recording->detail.len) {
		canvas_field(canvas, "kept");
		canvas_put(canvas, STYLE_PLAIN, "no samples");
	}
	DRAW_VEC(canvas, "kept", recording->detail, limit, draw_detail);
	DRAW_VEC(canvas, "gaps", recording->gaps, limit, draw_gap);
	if (exits) {
		canvas_field(canvas, "exits");
		canvas_wrap(canvas, STYLE_HOT, exits);
	}
	DRAW_VEC(canvas, "marks", recording->marks, limit, draw_mark);
	DRAW_VEC(canvas, "windows", windows, limit, draw_window);
	vec_deinit(&windows);
	if (recording->windows_since_ns) {
		canvas_field(canvas, "");
		canvas_printf(canvas, STYLE_DIM,
			      "only since %s. For all: profctl report --by window",
			      moment_text(recording->windows_since_ns).text);
	}
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);
	AUTO(listing_deinit) struct listing list = { .recordings = json_array() };
	bool one = options->arguments.len || options->given & FLAGS_TARGET;
	json_t *description;
	size_t index;

	if (!gather(options, one, &list, err))
		return false;
	if (options->given & FLAG(JSON)) {
		envelope_print(stdout, json_pack("{s:i, s:O}", "format", ENVELOPE_FORMAT,
						 "recordings", list.recordings));
		return true;
	}
	json_array_foreach(list.recordings, index, description) {
		AUTO(recording_release)
		struct recording *recording = recording_adopt(json_incref(description));

		if (index)
			canvas_line(&canvas, BAR_NONE);
		draw_recording(&canvas, recording, list.exits.items[index],
			       one ? SIZE_MAX : LATEST_SHOWN);
	}
	canvas_print(&canvas, stdout);
	if (!list.exits.len)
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
