#include "cli/view/holders.h"

#include "cli/view/census.h"
#include "cli/view/grid.h"
#include "cli/view/numbers.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#include <inttypes.h>

static void draw_totals(struct canvas *canvas, const struct holders_table *table)
{
	const struct holder_line *total = &table->total;
	double took_ns = CLAMP(table->answer->duration_s, 0, INT32_MAX) * NS_PER_S;

	canvas_line(canvas, BAR_NONE);
	canvas_printf(canvas, STYLE_PLAIN, "%s%" PRId64 " objects%s%s take %s",
		      table->exact ? "" : "about ", total->count, table->type ? " of type " : "",
		      table->type ? table->type : "", units_bytes((double)total->bytes).text);
	canvas_printf(canvas, STYLE_PLAIN, "; %s unseen, %s garbage",
		      units_bytes((double)table->unseen_bytes).text,
		      units_bytes((double)table->garbage_bytes).text);
	canvas_printf(canvas, STYLE_DIM, "   read in %s, no pause",
		      units_duration((int64_t)took_ns).text);
	if (!table->previous_ns)
		return;
	canvas_line(canvas, BAR_NONE);
	canvas_printf(canvas, census_change_style(total->bytes_change), "%+" PRId64 " objects, %s",
		      total->count_change, numbers_signed_bytes((double)total->bytes_change).text);
	canvas_printf(canvas, STYLE_PLAIN, " since the look %s before",
		      units_duration(MAX(table->answer->time_ns - table->previous_ns, 0)).text);
}

static void add_columns(struct grid *grid, const struct holders_table *table)
{
	static const struct {
		struct grid_column column;
		enum census_sort sort;
	} headings[] = {
		{ { "RETAINS", .right = true }, CENSUS_BY_BYTES },
		{ { "CHANGE", .right = true, .min_width = 7 }, CENSUS_BY_BYTES_CHANGE },
		{ { "%", .right = true, .min_width = 5, .spare = 3 }, CENSUS_SORT_COUNT },
		{ { "OBJECTS", .right = true, .min_width = 8 }, CENSUS_BY_COUNT },
		{ { "CHANGE", .right = true, .min_width = 7, .spare = 2 }, CENSUS_BY_COUNT_CHANGE },
		{ { "HOLDER", .keep_end = true, .narrowest = 48 }, CENSUS_SORT_COUNT },
		{ { "TYPE", .narrowest = 12, .spare = 1 }, CENSUS_BY_TYPE },
	};

	for (size_t i = 0; i < ARRAY_LEN(headings); i++) {
		struct grid_column column = headings[i].column;

		column.sorted = headings[i].sort == table->sort;
		if (table->previous_ns || !text_equal(column.heading, "CHANGE"))
			grid_add_column(grid, column);
	}
}

static void add_change(struct grid *grid, const struct holder_line *line, int64_t change,
		       const char *text)
{
	grid_add(grid, census_change_style(change), line->is_new ? "new" : change ? text : "-");
}

static void add_line(struct grid *grid, const struct holders_table *table,
		     const struct holder_line *line)
{
	const struct snapshot_holder *holder = line->holder;
	AUTO(mem_release) char *count_change = xasprintf("%+" PRId64, line->count_change);
	double bytes = (double)line->bytes;
	int64_t others = line->count ? holder->other_references : 0;

	grid_add(grid, STYLE_PLAIN, units_bytes(bytes).text);
	if (table->previous_ns)
		add_change(grid, line, line->bytes_change,
			   numbers_signed_bytes((double)line->bytes_change).text);
	grid_add(grid, STYLE_PLAIN,
		 line->bytes ? numbers_percent(bytes / (double)table->total.bytes).text : "-");
	grid_take(grid, STYLE_PLAIN, xasprintf("%" PRId64, line->count));
	if (table->previous_ns)
		add_change(grid, line, line->count_change, count_change);
	grid_add(grid, holder->path[0] == '[' ? STYLE_DIM : STYLE_PLACE, holder->path);
	grid_take(grid, STYLE_DIM,
		  others ? xasprintf("%s, %" PRId64 " more reference%s", holder->type, others,
				     others == 1 ? "" : "s")
			 : xstrdup(holder->type));
}

void holders_draw(struct canvas *canvas, const struct holders_table *table, size_t count)
{
	AUTO(grid_deinit) struct grid grid = { 0 };
	size_t left = table->lines.len - count;
	AUTO(mem_release) char *label = xasprintf("[%zu more row%s]", left, left == 1 ? "" : "s");
	struct snapshot_holder others = { .path = label, .type = "" };
	struct holder_line rest = { .holder = &others };

	census_draw_title(canvas, table->answer);
	draw_totals(canvas, table);
	if (!table->lines.len)
		return;
	canvas_line(canvas, BAR_NONE);
	add_columns(&grid, table);
	for (size_t i = 0; i < table->lines.len; i++) {
		if (i < count)
			add_line(&grid, table, &table->lines.items[i]);
		else
			holder_line_add(&rest, &table->lines.items[i]);
	}
	if (left)
		add_line(&grid, table, &rest);
	grid_draw(&grid, canvas, GRID_NO_CURSOR);
}
