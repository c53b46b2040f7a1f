#include "cli/query/explain.h"
#include "cli/view/summary.h"
#include "cli/view/top.h"
#include "common/base/text.h"

#include <limits.h>

/* Below these heights a screen does without the part. */
#define SUMMARY_NEEDS_LINES 8
#define FOOTER_NEEDS_LINES 4
#define CALLERS_NEED_LINES 12
#define SECOND_NOTE_NEEDS_LINES 16

struct hint {
	const char *key, *action;
	int spare; /* the higher, the sooner a narrow screen leaves it out */
};

static const struct hint list_hints[] = {
	{ "c", "cpu", 3 },
	{ "m", "memory", 3 },
	{ "w", "wait", 3 },
	{ "f", "functions", 6 },
	{ "e", "endpoints", 2 },
	{ "t", "threads", 4 },
	{ "a", "tasks", 4 },
	{ "p", "processes", 10 },
	{ "Enter", "source", 1 },
	{ "/", "filter", 2 },
	{ "s", "sort", 7 },
	{ "o", "own code", 9 },
	{ "r", "range", 8 },
	{ "[ ]", "time", 3 },
	{ "?", "help", 0 },
	{ "q", "quit", 0 },
	{ 0 },
};

static const struct hint source_hints[] = {
	{ "Esc", "back", 0 },	      { "n", "next sampled line", 2 },
	{ "1-5", "go to caller", 1 }, { "c", "cpu", 3 },
	{ "w", "wait", 3 },	      { "?", "help", 0 },
	{ "q", "quit", 0 },	      { 0 },
};

static const struct hint help_lines[] = {
	{ "c m w", "lines by CPU, by memory (live, or else touched), by waiting", 0 },
	{ "i b u", "lines by holding the GIL, by blocking the event loop, by GPU", 0 },
	{ "f e t a p", "functions, endpoints, threads, asyncio tasks, processes", 0 },
	{ "s < >", "sort by another column", 0 },
	{ "/", "keep the rows whose name or source holds some text", 0 },
	{ "o", "own code: charge library time to your line that called it", 0 },
	{ "r", "range: the whole recording, or only its latest part", 0 },
	{ "[ ]", "step back and forth in time", 0 },
	{ "Space", "freeze the numbers, or let them run", 0 },
	{ "↑ ↓ j k", "move; also PgUp, PgDn, Home, End", 0 },
	{ "Enter →", "a line's source and callers; the lines of any other row", 0 },
	{ "n N 1-5", "in source: the next or previous sampled line; go to a caller", 0 },
	{ "Esc ←  q", "back; quit", 0 },
	{ "", "", 0 },
	{ "CPU%", "of one core: PY% bytecode + NAT% C code + SYS% the kernel", 0 },
	{ "TOTAL%", "with callees; recursion counts once", 0 },
	{ "WAIT%", "off the CPU, summed over threads; UTIL% is CPU over CPU + wait", 0 },
	{ "TOUCHED/s", "pages first touched: what makes RSS grow, not what keeps it", 0 },
	{ "LIVE", "with --heap, estimated: in use now; GROWTH/s is ALLOC/s less frees", 0 },
	{ "AWAITING", "tasks suspended here, on average; BLOCKING% is of the loop's time", 0 },
	{ "cost, lost", "profd's overhead; samples that could not be used", 0 },
	{ "no line", "the part of the CPU time that is on [unknown line]", 0 },
	{ 0 },
};

static void draw_help(struct canvas *canvas)
{
	canvas_line(canvas, BAR_HEADING);
	canvas_put(canvas, STYLE_HEADING, " Keys and columns");
	for (const struct hint *hint = help_lines; hint->key; hint++) {
		canvas_line(canvas, BAR_NONE);
		canvas_printf(canvas, STYLE_KEY, " %s", hint->key);
		canvas_pad(canvas, 13);
		canvas_put(canvas, STYLE_PLAIN, hint->action);
	}
}

/* On a narrow screen, a program with an event loop has its tasks in place of the keys for time. */
static int spare_of(const struct top *top, const struct hint *hint)
{
	if (text_equal(hint->key, "e") && !top->has_endpoints)
		return INT_MAX;
	if (!(top->profile->measured & COLUMNS_ASYNC))
		return hint->spare;
	return hint->spare - text_equal(hint->key, "a") + text_equal(hint->key, "[ ]");
}

static int hints_width(const struct top *top, const struct hint *hints, int spare_below)
{
	int width = -2;

	for (; hints->key; hints++)
		if (spare_of(top, hints) < spare_below)
			width += (int)(strlen(hints->key) + strlen(hints->action)) + 3;
	return width;
}

static void draw_hints(const struct top *top, struct canvas *canvas, const struct hint *hints)
{
	int spare_below = (int)ARRAY_LEN(list_hints);

	while (spare_below > 1 && hints_width(top, hints, spare_below) > canvas->width)
		spare_below--;
	for (; hints->key; hints++) {
		if (spare_of(top, hints) >= spare_below)
			continue;
		canvas_pad(canvas, canvas_column(canvas) ? canvas_column(canvas) + 2 : 0);
		canvas_put(canvas, STYLE_KEY, hints->key);
		canvas_printf(canvas, STYLE_PLAIN, " %s", hints->action);
	}
}

static void draw_footer(const struct top *top, struct canvas *canvas)
{
	canvas_line(canvas, BAR_NONE);
	if (top->helping) {
		canvas_put(canvas, STYLE_DIM, "Any key goes back. More: man profctl");
	} else if (top->typing) {
		canvas_put(canvas, STYLE_KEY, "Filter: ");
		canvas_printf(canvas, STYLE_BOLD, "%s▏", top->search.data);
		canvas_put(canvas, STYLE_DIM, "   Enter keeps it, Esc clears it");
	} else {
		draw_hints(top, canvas, top->source.file ? source_hints : list_hints);
	}
}

/* The first complaint about a source file whose lines are on the screen. */
static const char *source_problem(struct top *top)
{
	if (top->source.file)
		return top->source.listing.code ? top->source.listing.code->problem : NULL;
	if (!top->rows.len || (top->query.by != BY_LINE && top->query.by != BY_OPCODE))
		return NULL;
	struct place place = table_place(&top->answer.table, top->rows.items[top->viewport.cursor]);

	if (!*place.file || *place.file == '<')
		return NULL;
	return code_get(&top->code, top->answer.profile, place.file, place.process)->problem;
}

static const char *most_urgent_note(struct top *top)
{
	const struct answer *answer = &top->answer;
	// With no rows, the reason stands in their place.
	size_t first = answer->why_empty && (!top->rows.len || top->source.file);

	if (top->trouble)
		return top->trouble;
	if (source_problem(top))
		return source_problem(top);
	return first < answer->warnings ? answer->notes.items[first] : "";
}

static void draw_status(struct top *top, struct canvas *canvas)
{
	const struct filter *filter = &top->query.filter;

	canvas_line(canvas, BAR_NONE);
	if (top->frozen)
		canvas_put(canvas, STYLE_KEY, "[frozen] ");
	if (top->query.period.until_ns)
		canvas_put(canvas, STYLE_KEY, "[past] ");
	if (filter->mine)
		canvas_put(canvas, STYLE_KEY, "[own code] ");
	if (filter->pid)
		canvas_printf(canvas, STYLE_KEY, "[%s %d] ", filter->tid ? "thread" : "process",
			      filter->tid ? filter->tid : filter->pid);
	if (filter->owner)
		canvas_printf(canvas, STYLE_KEY, *filter->owner ? "[%s %s] " : "[no %s%s] ",
			      filter->owner_by == BY_LABEL ? filter->label
							   : grouping_names[filter->owner_by],
			      filter->owner);
	if (top->search.len && !top->source.file)
		canvas_printf(canvas, STYLE_KEY, "[/%s] ", top->search.data);
	canvas_put(canvas, top->trouble ? STYLE_HOT : STYLE_WARM, most_urgent_note(top));
}

/* What is said of memory comes last, and a standing note on something else must not hide it. */
static void draw_last_warning(struct top *top, struct canvas *canvas)
{
	const struct answer *answer = &top->answer;
	const char *last = answer->warnings > 1 ? answer->notes.items[answer->warnings - 1] : NULL;

	if (last && last != most_urgent_note(top)) {
		canvas_line(canvas, BAR_NONE);
		canvas_put(canvas, STYLE_WARM, last);
	}
}

static void scroll_to_cursor(struct viewport *viewport, size_t len, size_t height)
{
	size_t cursor = viewport->cursor, first = viewport->first;

	if (first == SIZE_MAX)
		first = cursor - MIN(cursor, height / 2);
	first = MIN(first, len - MIN(len, height));
	viewport->height = height;
	viewport->first = CLAMP(first, cursor + 1 - MIN(cursor + 1, height), cursor);
}

/* The reason, with keys in place of the flags that it suggests. */
static char *explain_no_rows(const struct top *top)
{
	const struct answer *answer = &top->answer;
	const char *why = answer->why_empty, *advice = why ? strstr(why, EXPLAIN_TRY_WALL) : NULL;

	if (answer_missing(answer) != METRIC_COUNT)
		return explain_missing(answer, answer_missing(answer));
	if (top->search.len && answer->table.rows.len)
		return xasprintf("No row holds \"%s\". Esc clears the filter", top->search.data);
	if (advice)
		return xasprintf("%.*s. Press w to see where it waits", (int)(advice - why), why);
	if (why)
		return xstrdup(why);
	return xasprintf("No %s in this time", metric_info(answer->query.sort)->name);
}

static void draw_reason(struct canvas *canvas, const char *reason)
{
	canvas_line(canvas, BAR_NONE);
	canvas_line(canvas, BAR_NONE);
	canvas_pad(canvas, 2);
	canvas_wrap(canvas, STYLE_WARM, reason);
}

static void draw_list(struct top *top, struct canvas *canvas, size_t height)
{
	struct numbers numbers = numbers_for(&top->answer, true);

	scroll_to_cursor(&top->viewport, top->rows.len, height - MIN(height, 1));
	rows_draw(canvas, &numbers, &top->code, &top->rows, top->viewport);
	if (!top->rows.len) {
		AUTO(mem_release) char *reason = explain_no_rows(top);

		draw_reason(canvas, reason);
	}
}

static void draw_callers(struct top *top, struct canvas *canvas, size_t count)
{
	const struct table *callers = &top->source.callers;
	struct numbers numbers = { &top->answer, { top_callers_metric(top) }, 1, .rates = true };
	AUTO(grid_deinit) struct grid grid = { 0 };
	AUTO(map_deinit) struct map paths = { 0 };

	grid_add_column(&grid, (struct grid_column){ "KEY", .right = true });
	numbers_add_columns(&numbers, &grid);
	grid_add_column(&grid,
			(struct grid_column){ "CALLED FROM", .keep_end = true, .narrowest = 14 });
	grid_add_column(&grid, (struct grid_column){ "FUNCTION", .keep_end = true, .narrowest = 14,
						     .spare = 30 });
	grid_add_column(&grid, (struct grid_column){ "SOURCE", .narrowest = 22 });
	for (size_t i = 0; i < MIN(count, callers->rows.len); i++) {
		struct place place = table_place(callers, &callers->rows.items[i]);

		grid_take(&grid, STYLE_KEY, xasprintf("%zu", i + 1));
		numbers_add_cells(&numbers, &grid, &callers->rows.items[i].sums);
		grid_take(&grid, STYLE_PLACE, rows_location(callers->profile, place, &paths));
		grid_add(&grid, STYLE_PLAIN, place.function);
		grid_add(&grid, STYLE_PLAIN, rows_source(callers->profile, &top->code, place));
	}
	grid_draw(&grid, canvas, GRID_NO_CURSOR);
	if (!callers->rows.len) {
		canvas_line(canvas, BAR_NONE);
		canvas_printf(canvas, STYLE_DIM, "  no recorded line calls %s",
			      top->source.function);
	}
}

/* Adds or drops lines at the end. */
static void set_height(struct canvas *canvas, size_t height)
{
	AUTO(canvas_deinit) struct canvas dropped = { 0 };

	while (canvas->lines.len > height)
		vec_push(&dropped.lines, canvas->lines.items[--canvas->lines.len]);
	while (canvas->lines.len < height)
		canvas_line(canvas, BAR_NONE);
}

static void draw_source(struct top *top, struct canvas *canvas, size_t height)
{
	struct top_source *source = &top->source;
	struct numbers numbers = numbers_for(&top->answer, true);
	size_t callers = height < CALLERS_NEED_LINES ? 0 : MIN(height / 5, TOP_CALLERS_MAX);
	size_t above = height - (callers ? callers + 1 : 0), end = canvas->lines.len + above;

	canvas_line(canvas, BAR_NONE);
	canvas_put(canvas, STYLE_BOLD, source->function);
	canvas_put(canvas, STYLE_PLAIN, " in ");
	AUTO(mem_release)
	char *path = canvas_fit(source->file, canvas->width - canvas_column(canvas), true);

	canvas_put(canvas, STYLE_PLACE, path);
	scroll_to_cursor(&source->viewport, source->listing.lines.len, above - MIN(above, 2));
	listing_draw(canvas, &source->listing, &numbers, source->viewport);
	if (!source->listing.lines.len)
		draw_reason(canvas, "This file has no samples now. Esc goes back");
	set_height(canvas, end);
	if (callers)
		draw_callers(top, canvas, callers);
}

void top_draw(struct top *top, struct canvas *canvas, size_t height)
{
	size_t body_end = height - (height >= FOOTER_NEEDS_LINES);

	if (height >= SUMMARY_NEEDS_LINES && !top->helping) {
		summary_draw(canvas, &top->answer);
		draw_status(top, canvas);
		if (height >= SECOND_NOTE_NEEDS_LINES)
			draw_last_warning(top, canvas);
	}
	if (top->helping)
		draw_help(canvas);
	else if (top->source.file)
		draw_source(top, canvas, body_end - canvas->lines.len);
	else
		draw_list(top, canvas, body_end - canvas->lines.len);
	set_height(canvas, body_end);
	if (body_end < height)
		draw_footer(top, canvas);
}
