#include "cli/view/tracebacks.h"

#define PLACE_COLUMNS 3

void tracebacks_add_columns(struct tracebacks *tracebacks)
{
	struct grid *grid = &tracebacks->grid;

	grid_add_column(grid, (struct grid_column){ "LINE", .keep_end = true, .narrowest = 16 });
	grid_add_column(grid, (struct grid_column){ "FUNCTION", .keep_end = true, .narrowest = 14,
						    .spare = 3 });
	grid_add_column(grid, (struct grid_column){ "SOURCE", .narrowest = 20, .spare = 1 });
}

static void skip_numbers(struct grid *grid)
{
	for (size_t i = PLACE_COLUMNS; i < grid->columns.len; i++)
		grid_add(grid, STYLE_PLAIN, "");
}

void tracebacks_add(struct tracebacks *tracebacks, const struct table_row *row)
{
	const struct profile *profile = tracebacks->table->profile;
	struct grid *grid = &tracebacks->grid;
	size_t count = 0;

	for (uint32_t id = row->stack; id != NO_CALLER; id = profile_stack(profile, id)->caller) {
		if (tracebacks->depth && count >= tracebacks->depth) {
			count++;
			continue;
		}
		struct place place = table_stack_place(tracebacks->table, row, id);
		AUTO(mem_release)
		char *location = rows_location(profile, place, &tracebacks->paths);
		enum style style = count ? STYLE_DIM : STYLE_PLAIN;

		if (count)
			skip_numbers(grid);
		grid_take(grid, count ? STYLE_DIM : STYLE_PLACE,
			  xasprintf("%s%s", count ? "← " : "", location));
		grid_add(grid, style, *place_home(place) ? place.function : "");
		grid_add(grid, style, rows_source(profile, tracebacks->cache, place));
		count++;
	}
	if (!tracebacks->depth || count <= tracebacks->depth)
		return;
	skip_numbers(grid);
	grid_take(grid, STYLE_DIM, xasprintf("← %zu more", count - tracebacks->depth));
	grid_add(grid, STYLE_DIM, "");
	grid_add(grid, STYLE_DIM, "");
	tracebacks->cut = true;
}

void tracebacks_draw(const struct tracebacks *tracebacks, struct canvas *canvas, note_vec *notes)
{
	if (!tracebacks->grid.cells.len)
		return;
	canvas_line(canvas, BAR_NONE);
	grid_draw(&tracebacks->grid, canvas, GRID_NO_CURSOR);
	if (tracebacks->cut)
		vec_push(notes, xstrdup("--depth 0 shows whole stacks"));
}

void tracebacks_deinit(struct tracebacks *tracebacks)
{
	grid_deinit(&tracebacks->grid);
	map_deinit(&tracebacks->paths);
}
