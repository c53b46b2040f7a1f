#include "cli/view/spans.h"

#include "cli/view/branches.h"
#include "cli/view/rows.h"
#include "common/base/clock.h"

static void add_seconds(struct grid *grid, enum style style, int64_t ns)
{
	grid_take(grid, style, xasprintf("%.3f", (double)ns / NS_PER_S));
}

static void add_span(struct grid *grid, const struct trace *trace, const struct trace_span *span,
		     const char *branch, int64_t origin_ns, struct map *paths)
{
	const struct profile *profile = &trace->profile;
	const char *name = trace_span_name(trace, span);

	add_seconds(grid, STYLE_DIM, span->start_ns - origin_ns);
	add_seconds(grid, STYLE_DIM, span->end_ns - origin_ns);
	add_seconds(grid, STYLE_PLAIN, span->end_ns - span->start_ns);
	if (span->wait_ns + span->await_ns)
		add_seconds(grid, STYLE_DIM, span->wait_ns + span->await_ns);
	else
		grid_add(grid, STYLE_DIM, "-");
	if (span->kind != SPAN_CALL) {
		grid_take(grid, STYLE_KEY, xasprintf("%s[%s]", branch, name));
		grid_add(grid, STYLE_DIM, span_kind_names[span->kind]);
		return;
	}
	const struct function *function = profile_function(profile, span->what);
	struct place place = { .file = profile_string(profile, function->file),
			       .function = "",
			       .library = profile_string(profile, function->library),
			       .line = function->first_line };

	grid_take(grid, STYLE_PLAIN, xasprintf("%s%s", branch, name));
	grid_take(grid, STYLE_PLACE, rows_location(profile, place, paths));
}

static void draw_title(struct canvas *canvas, const struct trace *trace, const struct track *track)
{
	const struct thread *thread = profile_thread(&trace->profile, track->thread);
	const struct process *process = profile_process(&trace->profile, thread->process);
	AUTO(mem_release) char *name = trace_track_name(trace, track);

	canvas_line(canvas, BAR_NONE);
	canvas_line(canvas, BAR_NONE);
	canvas_put(canvas, STYLE_BOLD, name);
	canvas_printf(canvas, STYLE_DIM, "   %sthread %d of pid %d%s%s",
		      track->task ? "task in " : "", thread->tid, process->pid,
		      process->host ? " on " : "", profile_string(&trace->profile, process->host));
}

static void draw_track(struct canvas *canvas, const struct trace *trace, const struct track *track,
		       const bool *shown, int64_t origin_ns)
{
	AUTO(mem_release) uint32_t *depths = xcalloc(track->count, sizeof(*depths));
	AUTO(grid_deinit) struct grid grid = { 0 };
	AUTO(map_deinit) struct map paths = { 0 };
	size_t count = 0;

	for (size_t i = track->first; i < track->first + track->count; i++)
		if (shown[i])
			depths[count++] = trace->spans.items[i].depth;
	if (!count)
		return;
	AUTO(mem_release) char **branches = branches_of(depths, count, canvas->width);

	grid_add_column(&grid, (struct grid_column){ "START", .right = true, .min_width = 7 });
	grid_add_column(&grid, (struct grid_column){ "END", .right = true, .min_width = 7 });
	grid_add_column(&grid, (struct grid_column){ "ELAPSED", .right = true, .sorted = true });
	grid_add_column(&grid,
			(struct grid_column){ "WAIT", .right = true, .min_width = 7, .spare = 2 });
	grid_add_column(&grid, (struct grid_column){
				       "FUNCTION",
				       .narrowest = MAX(50, branches_least_width(branches, count,
										 canvas->width)) });
	grid_add_column(&grid, (struct grid_column){ "WHERE", .keep_end = true, .narrowest = 14,
						     .spare = 1 });
	for (size_t i = track->first, row = 0; row < count; i++) {
		if (!shown[i])
			continue;
		add_span(&grid, trace, &trace->spans.items[i], branches[row], origin_ns, &paths);
		free(branches[row++]);
	}
	draw_title(canvas, trace, track);
	grid_draw(&grid, canvas, GRID_NO_CURSOR);
}

void spans_draw(struct canvas *canvas, const struct trace *trace, const bool *shown,
		int64_t origin_ns)
{
	VEC_EACH(track, &trace->tracks)
		draw_track(canvas, trace, track, shown, origin_ns);
}
