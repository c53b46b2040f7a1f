#include "cli/view/changes.h"

#include "cli/view/numbers.h"
#include "common/base/clock.h"

#include <math.h>

struct short_text changes_relative(const struct contrast_row *row)
{
	struct short_text out;

	if (isinf(row->change) || (row->change != 0 && row->rates[SIDE_AFTER] == 0))
		snprintf(out.text, sizeof(out.text), "%s", isinf(row->change) ? "new" : "gone");
	else
		snprintf(out.text, sizeof(out.text), "%+.*f%%", fabs(row->change) < 0.1,
			 100 * row->change);
	return out;
}

static char *spell_rate(metric_id metric, const char *sign, double rate)
{
	enum column_unit unit = metric_info(metric)->unit;

	if (rate == 0)
		return xstrdup("-");
	if (unit == UNIT_BYTES)
		return xasprintf("%s%s", sign, units_bytes(rate).text);
	if (unit == UNIT_NS && !metric_is_flow(metric))
		return xasprintf("%s%s", sign, units_duration((int64_t)fmin(rate, 0x1p62)).text);
	if (unit == UNIT_COUNT)
		return xasprintf("%s%.*f", sign, metric_is_flow(metric), rate);
	return xasprintf("%s%s%%", sign,
			 numbers_percent(unit == UNIT_NS ? rate / NS_PER_S : rate).text);
}

static void add_numbers(struct grid *grid, metric_id metric, const struct contrast_row *row)
{
	double difference = row->rates[SIDE_AFTER] - row->rates[SIDE_BEFORE];
	enum style style = !row->significant ? STYLE_DIM : difference > 0 ? STYLE_HOT : STYLE_GOOD;

	grid_take(grid, STYLE_PLAIN, spell_rate(metric, "", row->rates[SIDE_BEFORE]));
	grid_take(grid, STYLE_PLAIN, spell_rate(metric, "", row->rates[SIDE_AFTER]));
	grid_take(grid, style, spell_rate(metric, difference > 0 ? "+" : "-", fabs(difference)));
	grid_take(grid, STYLE_DIM, spell_rate(metric, "±", row->noise));
	grid_add(grid, style, row->significant ? changes_relative(row).text : "~");
}

void changes_draw(struct canvas *canvas, const struct contrast *contrast, size_t count)
{
	metric_id metric = contrast->query.sort;
	AUTO(grid_deinit) struct grid grid = { 0 };

	grid_add_column(&grid, (struct grid_column){ "BEFORE", .right = true });
	grid_add_column(&grid, (struct grid_column){ "AFTER", .right = true, .min_width = 7 });
	grid_add_column(&grid, (struct grid_column){ "DIFF", .right = true, .min_width = 7,
						     .sorted = true, .spare = 1 });
	grid_add_column(&grid,
			(struct grid_column){ "NOISE", .right = true, .min_width = 7, .spare = 2 });
	grid_add_column(&grid, (struct grid_column){ "CHANGE", .right = true, .min_width = 7 });
	grid_add_column(&grid,
			(struct grid_column){ "FUNCTION", .keep_end = true, .narrowest = 16 });
	grid_add_column(&grid, (struct grid_column){ "WHERE", .keep_end = true, .narrowest = 16 });
	add_numbers(&grid, metric, &contrast->total);
	grid_add(&grid, STYLE_BOLD, "[total]");
	grid_add(&grid, STYLE_PLAIN, "");
	for (size_t i = 0; i < count; i++) {
		const struct contrast_row *row = &contrast->rows.items[i];
		const char *path = contrast_file(contrast, row);

		path = filter_library_path(path) ?: path;
		add_numbers(&grid, metric, row);
		grid_add(&grid, STYLE_PLAIN, contrast_function(contrast, row));
		grid_take(&grid, STYLE_PLACE,
			  row->line ? xasprintf("%s:%d", path, row->line) : xstrdup(path));
	}
	grid_draw(&grid, canvas, GRID_NO_CURSOR);
}
