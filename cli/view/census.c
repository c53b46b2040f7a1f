#include "cli/view/census.h"

#include "cli/view/grid.h"
#include "cli/view/numbers.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <math.h>

enum style census_change_style(int64_t change)
{
	return change > 0 ? STYLE_HOT : change < 0 ? STYLE_GOOD : STYLE_DIM;
}

void census_draw_title(struct canvas *canvas, const struct snapshot *answer)
{
	const char *command = answer->command;
	const char *slash = memrchr(command, '/', strcspn(command, " "));
	time_t seconds = answer->time_ns / NS_PER_S;
	char clock[16] = "";
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(clock, sizeof(clock), "%T", &local);
	canvas_line(canvas, BAR_NONE);
	canvas_printf(canvas, STYLE_BOLD, "%" PRId64, answer->pid);
	canvas_printf(canvas, STYLE_PLAIN, " (CPython %s)   %s   ", answer->python, clock);
	canvas_put(canvas, STYLE_DIM, slash ? slash + 1 : command);
}

static void draw_totals(struct canvas *canvas, const struct census_table *table)
{
	const struct census_line *total = &table->total;
	double allocated = table->answer->allocated_bytes;
	double took_ns = CLAMP(table->answer->duration_s, 0, INT32_MAX) * NS_PER_S;

	canvas_line(canvas, BAR_NONE);
	canvas_printf(canvas, STYLE_PLAIN, "%s%" PRId64 " objects take %s",
		      table->exact ? "" : "about ", total->count,
		      units_bytes((double)total->bytes).text);
	if (allocated > 0)
		canvas_printf(canvas, STYLE_PLAIN, "; %s is allocated",
			      units_bytes(allocated).text);
	canvas_printf(canvas, STYLE_DIM, "   read in %s, no pause",
		      units_duration((int64_t)took_ns).text);
	if (!table->previous_ns)
		return;
	int64_t age_ns = table->answer->time_ns - table->previous_ns;

	canvas_line(canvas, BAR_NONE);
	canvas_printf(canvas, census_change_style(total->bytes_change), "%+" PRId64 " objects, %s",
		      total->count_change, numbers_signed_bytes((double)total->bytes_change).text);
	canvas_printf(canvas, STYLE_PLAIN, " since the census %s before",
		      units_duration(MAX(age_ns, 0)).text);
}

static void add_columns(struct grid *grid, const struct census_table *table)
{
	static const struct {
		struct grid_column column;
		enum census_sort sort;
	} headings[] = {
		{ { "BYTES", .right = true, .min_width = 6 }, CENSUS_BY_BYTES },
		{ { "CHANGE", .right = true, .min_width = 7 }, CENSUS_BY_BYTES_CHANGE },
		{ { "%", .right = true, .min_width = 5, .spare = 2 }, CENSUS_SORT_COUNT },
		{ { "COUNT", .right = true, .min_width = 8 }, CENSUS_BY_COUNT },
		{ { "CHANGE", .right = true, .min_width = 7 }, CENSUS_BY_COUNT_CHANGE },
		{ { "EACH", .right = true, .min_width = 5, .spare = 1 }, CENSUS_SORT_COUNT },
		{ { "TYPE", .keep_end = true, .narrowest = 24 }, CENSUS_BY_TYPE },
	};

	for (size_t i = 0; i < ARRAY_LEN(headings); i++) {
		struct grid_column column = headings[i].column;

		column.sorted = headings[i].sort == table->sort;
		if (table->previous_ns || !text_equal(column.heading, "CHANGE"))
			grid_add_column(grid, column);
	}
}

static void add_line(struct grid *grid, const struct census_table *table,
		     const struct census_line *line, enum style style)
{
	double bytes = (double)line->bytes;

	grid_add(grid, STYLE_PLAIN, units_bytes(bytes).text);
	if (table->previous_ns)
		grid_add(grid, census_change_style(line->bytes_change),
			 line->bytes_change ? numbers_signed_bytes((double)line->bytes_change).text
					    : "-");
	grid_add(grid, STYLE_PLAIN,
		 line->bytes ? numbers_percent(bytes / (double)table->total.bytes).text : "-");
	grid_take(grid, STYLE_PLAIN, xasprintf("%" PRId64, line->count));
	if (table->previous_ns)
		grid_take(grid, census_change_style(line->count_change),
			  line->count_change ? xasprintf("%+" PRId64, line->count_change)
					     : xstrdup("-"));
	grid_add(grid, STYLE_DIM,
		 line->count ? units_bytes(bytes / (double)line->count).text : "-");
	grid_add(grid, style, line->type);
}

void census_draw(struct canvas *canvas, const struct census_table *table, size_t count)
{
	AUTO(grid_deinit) struct grid grid = { 0 };
	size_t left = table->lines.len - count;
	AUTO(mem_release) char *label = xasprintf("[%zu more type%s]", left, left == 1 ? "" : "s");
	struct census_line rest = { .type = label };

	census_draw_title(canvas, table->answer);
	draw_totals(canvas, table);
	canvas_line(canvas, BAR_NONE);
	add_columns(&grid, table);
	for (size_t i = 0; i < table->lines.len; i++) {
		if (i < count)
			add_line(&grid, table, &table->lines.items[i], STYLE_PLACE);
		else
			census_line_add(&rest, &table->lines.items[i]);
	}
	if (left)
		add_line(&grid, table, &rest, STYLE_DIM);
	grid_draw(&grid, canvas, GRID_NO_CURSOR);
}
