#include "cli/view/changes.h"

#include "cli/view/numbers.h"
#include "common/base/clock.h"

#include <math.h>

struct short_text changes_relative(const struct change *change)
{
	struct short_text out;

	if (isinf(change->ratio) || (change->ratio != 0 && change->rates[SIDE_AFTER] == 0))
		snprintf(out.text, sizeof(out.text), "%s", isinf(change->ratio) ? "new" : "gone");
	else
		snprintf(out.text, sizeof(out.text), "%+.*f%%", fabs(change->ratio) < 0.1,
			 100 * change->ratio);
	return out;
}

static char *spell_rate(metric_id metric, enum per per, const char *sign, double rate)
{
	enum column_unit unit = metric_info(metric)->unit;
	bool per_second = metric_is_flow(metric) && per == PER_SECOND;

	if (rate == 0)
		return xstrdup("-");
	if (unit == UNIT_BYTES)
		return xasprintf("%s%s", sign, units_bytes(rate).text);
	if (unit == UNIT_NS && per == PER_WINDOW)
		return xasprintf("%s%s", sign, numbers_length(rate).text);
	if (unit == UNIT_NS && !per_second)
		return xasprintf("%s%s", sign, units_duration((int64_t)fmin(rate, 0x1p62)).text);
	if (unit == UNIT_COUNT)
		return xasprintf("%s%.*f", sign, metric_is_flow(metric) && per != PER_RUN, rate);
	return xasprintf("%s%s%%", sign,
			 numbers_percent(unit == UNIT_NS ? rate / NS_PER_S : rate).text);
}

static void add_numbers(struct grid *grid, metric_id metric, enum per per,
			const struct change *change)
{
	double difference = change_difference(change);
	enum style style = !change->significant ? STYLE_DIM
			   : difference > 0	? STYLE_HOT
						: STYLE_GOOD;

	grid_take(grid, STYLE_PLAIN, spell_rate(metric, per, "", change->rates[SIDE_BEFORE]));
	grid_take(grid, STYLE_PLAIN, spell_rate(metric, per, "", change->rates[SIDE_AFTER]));
	grid_take(grid, style,
		  spell_rate(metric, per, difference > 0 ? "+" : "-", fabs(difference)));
	grid_take(grid, STYLE_DIM, spell_rate(metric, per, "±", change->noise));
	grid_add(grid, style, change->significant ? changes_relative(change).text : "~");
}

static void add_columns(struct grid *grid, enum grouping by)
{
	grid_add_column(grid, (struct grid_column){ "BEFORE", .right = true });
	grid_add_column(grid, (struct grid_column){ "AFTER", .right = true, .min_width = 7 });
	grid_add_column(grid, (struct grid_column){ "DIFF", .right = true, .min_width = 7,
						    .sorted = true, .spare = 1 });
	grid_add_column(grid,
			(struct grid_column){ "NOISE", .right = true, .min_width = 7, .spare = 2 });
	grid_add_column(grid, (struct grid_column){ "CHANGE", .right = true, .min_width = 7 });
	if (by == BY_ENDPOINT || by == BY_WINDOW) {
		struct grid_column endpoint = { "ENDPOINT", .narrowest = 24 },
				   window = { "WINDOW", .narrowest = 24 };

		grid_add_column(grid, by == BY_WINDOW ? window : endpoint);
		grid_add_column(grid, (struct grid_column){ "", .spare = 1 });
		return;
	}
	grid_add_column(grid,
			(struct grid_column){ "FUNCTION", .keep_end = true, .narrowest = 16 });
	grid_add_column(grid, (struct grid_column){ "WHERE", .keep_end = true, .narrowest = 16 });
}

static void add_whole(struct grid *grid, const struct contrast *contrast, const char *title,
		      const struct change *change)
{
	add_numbers(grid, contrast->query.sort, contrast->per, change);
	grid_add(grid, STYLE_BOLD, title);
	grid_add(grid, STYLE_PLAIN, "");
}

/* The names whose openings took another time, if there is more than one name. */
static void add_windows(struct grid *grid, const struct contrast *contrast)
{
	VEC_EACH(window, &contrast->windows) {
		AUTO(mem_release) char *title = xasprintf("[elapsed] %s", window->name);

		if (window->elapsed.significant && contrast->windows.len > 1)
			add_whole(grid, contrast, title, &window->elapsed);
	}
}

static void add_row(struct grid *grid, const struct contrast *contrast, metric_id metric,
		    const struct contrast_row *row)
{
	const char *path = contrast_file(contrast, row);

	path = filter_library_path(path) ?: path;
	add_numbers(grid, metric, contrast->per, &row->change);
	grid_add(grid, STYLE_PLAIN, contrast_function(contrast, row));
	grid_take(grid, STYLE_PLACE,
		  row->line ? xasprintf("%s:%d", path, row->line) : xstrdup(path));
}

static void draw_causes(struct canvas *canvas, const struct contrast *contrast)
{
	AUTO(grid_deinit) struct grid grid = { 0 };

	canvas_line(canvas, BAR_NONE);
	canvas_line(canvas, BAR_NONE);
	canvas_printf(canvas, STYLE_DIM, "where the %s moved: %s with callees",
		      contrast->causes_metric == contrast->query.sort ? "total" : "elapsed time",
		      metric_info(contrast->causes_metric)->name);
	add_columns(&grid, contrast->query.by);
	VEC_EACH(row, &contrast->causes)
		add_row(&grid, contrast, contrast->causes_metric, row);
	grid_draw(&grid, canvas, GRID_NO_CURSOR);
}

void changes_draw(struct canvas *canvas, const struct contrast *contrast, size_t count)
{
	AUTO(grid_deinit) struct grid grid = { 0 };

	add_columns(&grid, contrast->query.by);
	if (contrast->has_elapsed)
		add_whole(&grid, contrast, "[elapsed]", &contrast->elapsed);
	add_windows(&grid, contrast);
	add_whole(&grid, contrast, "[total]", &contrast->total.change);
	for (size_t i = 0; i < count; i++)
		add_row(&grid, contrast, contrast->query.sort, &contrast->rows.items[i]);
	grid_draw(&grid, canvas, GRID_NO_CURSOR);
	if (contrast->causes.len)
		draw_causes(canvas, contrast);
}
