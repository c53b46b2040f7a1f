#include "cli/view/tracebacks.h"

#define PLACE_COLUMNS 3

void tracebacks_add_columns(struct tracebacks *tracebacks)
{
	struct grid *grid = &tracebacks->grid;

	if (tracebacks->table->by == BY_ENDPOINT) {
		grid_add_column(grid, (struct grid_column){ "ENDPOINT", .narrowest = 24 });
		return;
	}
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

/* Adds the frames from `first` up to `end`, counted from the innermost. */
static void add_frames(struct tracebacks *tracebacks, const struct table_row *row, size_t first,
		       size_t end, bool is_branch)
{
	const struct profile *profile = tracebacks->table->profile;
	const char *indent = is_branch ? "  " : "";
	struct grid *grid = &tracebacks->grid;
	size_t count = 0, at = 0;

	for (uint32_t id = row->stack; id != NO_CALLER && at < end;
	     id = profile_stack(profile, id)->caller) {
		if (at++ < first || (count++ >= tracebacks->depth && tracebacks->depth))
			continue;
		struct place place = table_stack_place(tracebacks->table, row, id);
		AUTO(mem_release)
		char *location = rows_location(profile, place, &tracebacks->paths);
		bool leads = count == 1;
		enum style style = leads ? STYLE_PLAIN : STYLE_DIM;

		if (!leads)
			skip_numbers(grid);
		grid_take(grid, leads ? STYLE_PLACE : STYLE_DIM,
			  xasprintf("%s%s%s", leads ? "" : indent, at > 1 ? "← " : "", location));
		grid_add(grid, style, *place_home(place) ? place.function : "");
		grid_add(grid, style, rows_source(profile, tracebacks->cache, place));
	}
	if (!tracebacks->depth || count <= tracebacks->depth)
		return;
	skip_numbers(grid);
	grid_take(grid, STYLE_DIM, xasprintf("%s← %zu more", indent, count - tracebacks->depth));
	grid_add(grid, STYLE_DIM, "");
	grid_add(grid, STYLE_DIM, "");
	tracebacks->cut = true;
}

void tracebacks_add(struct tracebacks *tracebacks, const struct table_row *row)
{
	const struct table *table = tracebacks->table;

	if (table->by == BY_ENDPOINT)
		grid_take(&tracebacks->grid, STYLE_PLACE,
			  table_owner_title(table->profile, row->thread, table->by, NULL));
	else
		add_frames(tracebacks, row, 0, SIZE_MAX, false);
}

void tracebacks_add_trunk(struct tracebacks *tracebacks, const struct table_row *row, size_t shared)
{
	add_frames(tracebacks, row, 0, MAX(shared, 1), false);
}

void tracebacks_add_branch(struct tracebacks *tracebacks, const struct table_row *row,
			   size_t shared)
{
	add_frames(tracebacks, row, shared, SIZE_MAX, true);
}

void tracebacks_take_caption(struct tracebacks *tracebacks, enum style style, char *text)
{
	struct grid *grid = &tracebacks->grid;

	grid_take_caption(grid, grid->columns.len - PLACE_COLUMNS, style, text);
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
