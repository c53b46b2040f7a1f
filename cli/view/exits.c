#include "cli/view/exits.h"

#include "cli/query/exits.h"
#include "cli/query/filter.h"
#include "cli/query/moment.h"
#include "cli/query/scaffolding.h"
#include "cli/view/rows.h"
#include "common/base/units.h"

#define SOURCE_COLUMN 60
/* The user's own frames are shown up to this many times the depth. */
#define OWN_DEPTHS 3

struct drawing {
	struct canvas *canvas;
	const struct exit_view *view;
	const struct profile *profile;
	const struct death *death;
	struct map paths;
};

static struct place place_at(const struct drawing *drawing, uint32_t stack)
{
	const struct profile *profile = drawing->profile;
	const struct frame *frame = profile_frame(profile, profile_stack(profile, stack)->frame);
	const struct function *function = profile_function(profile, frame->function);

	return (struct place){ .file = profile_string(profile, function->file),
			       .function = profile_string(profile, function->name),
			       .library = profile_string(profile, function->library),
			       .line = frame->line,
			       .process = profile_process(profile, drawing->death->process) };
}

static bool is_users(struct place place)
{
	return *place.file && !*place.library && !filter_library_path(place.file);
}

static bool is_launcher(const struct profile *profile, uint32_t stack)
{
	return scaffolding_is_launcher(
		profile, profile_frame(profile, profile_stack(profile, stack)->frame));
}

static void put_place(struct drawing *drawing, struct place place)
{
	struct canvas *canvas = drawing->canvas;
	AUTO(mem_release) char *location = rows_location(drawing->profile, place, &drawing->paths);

	canvas_put(canvas, is_users(place) ? STYLE_PLAIN : STYLE_DIM, place.function);
	if (*place_home(place))
		canvas_printf(canvas, is_users(place) ? STYLE_PLACE : STYLE_DIM, " (%s)", location);
	const char *source = *place.file && !*place.library
				     ? rows_source(drawing->profile, drawing->view->cache, place)
				     : "";

	if (!*source)
		return;
	canvas_pad(canvas, MAX(MIN(SOURCE_COLUMN, canvas->width / 2), canvas_column(canvas) + 2));
	canvas_put(canvas, STYLE_DIM, source);
}

static void draw_folded(struct canvas *canvas, size_t count)
{
	if (!count)
		return;
	canvas_field(canvas, "");
	canvas_printf(canvas, STYLE_DIM, "  … %zu more", count);
}

static void draw_stack(struct drawing *drawing, uint32_t stack)
{
	size_t depth = drawing->view->depth, shown = 0, folded = 0;
	bool in_server = false;

	for (; stack != NO_CALLER; stack = profile_stack(drawing->profile, stack)->caller) {
		struct place place = place_at(drawing, stack);
		const char *installed = filter_library_path(place.file);
		bool is_own = is_users(place) && !is_launcher(drawing->profile, stack);

		// The libraries that led a request to its view are the same for every request.
		in_server |=
			installed && shown && scaffolding_dispatches(place.function, installed);
		if (depth && shown >= (is_own ? OWN_DEPTHS * depth : in_server ? 0 : depth)) {
			folded++;
			continue;
		}
		draw_folded(drawing->canvas, folded);
		canvas_field(drawing->canvas, "");
		canvas_put(drawing->canvas, STYLE_PLAIN, "  ");
		put_place(drawing, place);
		folded = 0;
		shown++;
	}
	draw_folded(drawing->canvas, folded);
}

/* The caller frees it. */
static char *describe_age(const struct death_thread *last)
{
	struct short_text age = units_duration(last->age_ns),
			  slept = units_duration(last->slept_ns);
	bool is_asleep = last->flags & DEATH_THREAD_ASLEEP;

	if (last->stack == NO_CALLER)
		return xstrdup("was never sampled");
	if (last->flags & DEATH_THREAD_CURRENT && is_asleep)
		return xasprintf("was here at that moment, after waiting %s or more", slept.text);
	if (last->flags & DEATH_THREAD_CURRENT)
		return xstrdup("was here at that moment");
	if (is_asleep)
		return xasprintf("had waited here %s or more when last seen, %s earlier",
				 slept.text, age.text);
	return xasprintf("was last seen running here %s earlier", age.text);
}

static void draw_thread(struct drawing *drawing, const struct death_thread *last)
{
	const struct profile *profile = drawing->profile;
	const struct thread *thread = profile_thread(profile, last->thread);
	struct canvas *canvas = drawing->canvas;

	canvas_field(canvas, "thread");
	canvas_printf(canvas, STYLE_BOLD, "%d %s", thread->tid,
		      profile_string(profile, thread->name));
	if (last->alike)
		canvas_printf(canvas, STYLE_PLAIN, ", like %u more,", last->alike);
	if (thread->endpoint)
		canvas_printf(canvas, STYLE_KEY, " [%s]",
			      profile_string(profile, thread->endpoint));
	canvas_put(canvas, STYLE_HOT,
		   last->flags & DEATH_THREAD_RAISED ? " raised the signal; it " : " ");
	AUTO(mem_release) char *age = describe_age(last);

	if (canvas_column(canvas) + canvas_measure(age) > canvas->width)
		canvas_field(canvas, "");
	canvas_put(canvas, STYLE_PLAIN, age);
	draw_stack(drawing, last->stack);
}

static void draw_growth(struct drawing *drawing)
{
	const struct death *death = drawing->death;
	struct canvas *canvas = drawing->canvas;

	// Memory is seldom the story, unless the process was killed for it or some line grew.
	if (!death->line_count && death->cause != DEATH_OOM && !death->is_near_oom)
		return;
	canvas_field(canvas, "grew");
	if (death->growth == GROWTH_UNMEASURED) {
		canvas_put(canvas, STYLE_PLAIN, "unknown: neither the heap nor pages were sampled");
		return;
	}
	canvas_printf(canvas, STYLE_PLAIN, "%sin its last %s, by %s",
		      death->line_count ? "" : "no line by 1M or more ",
		      units_duration(death->growth_ns).text,
		      death->growth == GROWTH_OF_HEAP ? "the sampled heap"
						      : "newly touched pages, freed since or not");
	for (size_t i = 0; i < death->line_count; i++) {
		canvas_field(canvas, "");
		canvas_printf(canvas, STYLE_WARM, "  %5s  ",
			      units_bytes((double)death->lines[i].bytes).text);
		put_place(drawing, place_at(drawing, death->lines[i].stack));
	}
}

static void draw_details(struct drawing *drawing)
{
	const struct death *death = drawing->death;
	struct canvas *canvas = drawing->canvas;
	AUTO(mem_release) char *endpoints = exits_endpoints(drawing->profile, death);

	if (*endpoints) {
		canvas_field(canvas, "serving");
		canvas_wrap(canvas, STYLE_KEY, endpoints);
	}
	draw_growth(drawing);
	for (size_t i = 0; i < death->thread_count; i++)
		draw_thread(drawing, &death->threads[i]);
	if (death->unlisted_threads) {
		canvas_field(canvas, "");
		canvas_printf(canvas, STYLE_DIM, "%u more threads were not kept",
			      death->unlisted_threads);
	}
}

static void draw_process(const struct drawing *drawing)
{
	const struct death *death = drawing->death;
	const struct process *process = profile_process(drawing->profile, death->process);
	struct canvas *canvas = drawing->canvas;

	if (drawing->view->recording) {
		canvas_field(canvas, "recording");
		canvas_put(canvas, STYLE_PLAIN, drawing->view->recording);
	}
	canvas_field(canvas, "command");
	canvas_put(canvas, STYLE_PLAIN, profile_string(drawing->profile, process->command));
	canvas_field(canvas, "lived");
	canvas_put(canvas, STYLE_PLAIN,
		   units_duration(MAX(death->time_ns - process->start_ns, 0)).text);
	if (death->rss_bytes)
		canvas_printf(canvas, STYLE_PLAIN, ", last seen with %s resident",
			      units_bytes((double)death->rss_bytes).text);
}

void exits_draw(struct canvas *canvas, const struct exit_view *view, const struct death *death)
{
	struct drawing drawing = { canvas, view, view->profile, death, { 0 } };
	AUTO(mem_release) char *words = exits_describe(view->profile, death);

	canvas_line(canvas, BAR_NONE);
	canvas_printf(canvas, STYLE_BOLD, "%s  pid %d ", moment_text(death->time_ns).text,
		      profile_process(view->profile, death->process)->pid);
	canvas_wrap(canvas, STYLE_HOT, words);
	draw_process(&drawing);
	if (death->has_details)
		draw_details(&drawing);
	if (!death->has_details) {
		canvas_field(canvas, "stacks");
		canvas_put(canvas, STYLE_DIM,
			   "left out, since many ended like this in that minute");
	}
	if (death->left_out) {
		canvas_field(canvas, "left out");
		canvas_printf(canvas, STYLE_WARM, "%ju more that ended like this",
			      (uintmax_t)death->left_out);
	}
	map_deinit(&drawing.paths);
}
