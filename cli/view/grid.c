#include "cli/view/grid.h"

#include <string.h>

#define LEFT_OUT (-1)

void grid_add_column(struct grid *grid, struct grid_column column)
{
	vec_push(&grid->columns, column);
}

void grid_take(struct grid *grid, enum style style, char *text)
{
	vec_push(&grid->cells, (struct run){ style, text });
}

void grid_add(struct grid *grid, enum style style, const char *text)
{
	grid_take(grid, style, xstrdup(text));
}

void grid_add_badge(struct grid *grid, const char *badge)
{
	while (grid->badges.len * grid->columns.len < grid->cells.len)
		vec_push(&grid->badges, "");
	grid->badges.items[grid->badges.len - 1] = badge;
}

void grid_take_caption(struct grid *grid, size_t column, enum style style, char *text)
{
	size_t row = grid->cells.len / grid->columns.len - 1;

	vec_push(&grid->captions, (struct grid_caption){ row, column, { style, text } });
}

void grid_deinit(struct grid *grid)
{
	VEC_EACH(caption, &grid->captions)
		free(caption->run.text);
	vec_deinit(&grid->captions);
	VEC_EACH(cell, &grid->cells)
		free(cell->text);
	vec_deinit(&grid->cells);
	vec_deinit(&grid->badges);
	vec_deinit(&grid->columns);
}

/* Numbers stand one space apart, and words two. */
static int gap_before(const struct grid *grid, size_t index)
{
	const struct grid_column *all = grid->columns.items;

	return !index ? 0 : all[index].right && all[index - 1].right ? 1 : 2;
}

static int natural_width(const struct grid *grid, size_t index)
{
	const struct grid_column *column = &grid->columns.items[index];
	int width = MAX(column->min_width, (int)strlen(column->heading));

	for (size_t cell = index; cell < grid->cells.len; cell += grid->columns.len) {
		int cell_width = canvas_measure(grid->cells.items[cell].text);

		width = MAX(width, cell_width);
	}
	return width;
}

/* Gives the room that there then is, which may still be below 0. */
static int leave_out(const struct grid *grid, int *widths, int room)
{
	int highest = 0;

	VEC_EACH(column, &grid->columns)
		highest = MAX(highest, column->spare);
	for (int spare = highest; spare > 0 && room < 0; spare--) {
		for (size_t i = 0; i < grid->columns.len; i++) {
			if (grid->columns.items[i].spare == spare) {
				room += widths[i] + gap_before(grid, i);
				widths[i] = LEFT_OUT;
			}
		}
	}
	return room;
}

static int *choose_widths(const struct grid *grid, int room)
{
	AUTO(mem_release) int *natural = xcalloc(grid->columns.len, sizeof(*natural));
	int *widths = xcalloc(grid->columns.len, sizeof(*widths));

	for (size_t i = 0; i < grid->columns.len; i++) {
		int narrowest = grid->columns.items[i].narrowest;

		natural[i] = natural_width(grid, i);
		widths[i] = narrowest ? MIN(natural[i], narrowest) : natural[i];
		room -= widths[i] + gap_before(grid, i);
	}
	room = leave_out(grid, widths, room);
	for (int before = 0; room != before;) {
		before = room;
		for (size_t i = 0; i < grid->columns.len && room > 0; i++) {
			if (widths[i] != LEFT_OUT && widths[i] < natural[i]) {
				widths[i]++;
				room--;
			}
		}
	}
	return widths;
}

static void draw_cell(const struct grid *grid, struct canvas *canvas, size_t index, int width,
		      int edge, struct run cell)
{
	const struct grid_column *column = &grid->columns.items[index];

	if (width == LEFT_OUT)
		return;
	int start = canvas_column(canvas) ? canvas_column(canvas) + gap_before(grid, index) : 0;
	int end = MIN(start + width, edge);

	if (end <= start && edge < canvas->width)
		return;
	// A path is known by its end, but a marker such as [no Python frame] by its start.
	bool keeps_end = column->keep_end && cell.text[0] != '[';
	AUTO(mem_release) char *fitted = canvas_fit(cell.text, end - start, keeps_end);

	canvas_pad(canvas, column->right ? end - canvas_measure(fitted) : start);
	canvas_put(canvas, cell.style, fitted);
	canvas_pad(canvas, end);
}

static void draw_captions(const struct grid *grid, struct canvas *canvas, const int *widths,
			  size_t row)
{
	VEC_EACH(caption, &grid->captions) {
		int start = gap_before(grid, caption->column);

		if (caption->row != row)
			continue;
		for (size_t i = 0; i < caption->column; i++)
			start += widths[i] == LEFT_OUT ? 0 : gap_before(grid, i) + widths[i];
		canvas_line(canvas, BAR_NONE);
		canvas_pad(canvas, start);
		canvas_wrap(canvas, caption->run.style, caption->run.text);
	}
}

void grid_draw(const struct grid *grid, struct canvas *canvas, size_t cursor)
{
	AUTO(mem_release) int *widths = choose_widths(grid, canvas->width);
	size_t count = grid->columns.len;

	canvas_line(canvas, BAR_HEADING);
	for (size_t i = 0; i < count; i++) {
		const struct grid_column *column = &grid->columns.items[i];

		draw_cell(grid, canvas, i, widths[i], canvas->width,
			  (struct run){ column->sorted ? STYLE_SORTED : STYLE_HEADING,
					(char *)column->heading });
	}
	for (size_t row = 0; count && (row + 1) * count <= grid->cells.len; row++) {
		const char *badge = row < grid->badges.len ? grid->badges.items[row] : "";
		int edge = canvas->width - (*badge ? (int)strlen(badge) + 1 : 0);

		canvas_line(canvas, row == cursor ? BAR_CURSOR : BAR_NONE);
		for (size_t i = 0; i < count; i++)
			draw_cell(grid, canvas, i, widths[i], edge,
				  grid->cells.items[row * count + i]);
		if (*badge)
			canvas_printf(canvas, STYLE_HOT, "%s%s",
				      canvas_column(canvas) < edge ? "  " : " ", badge);
		draw_captions(grid, canvas, widths, row);
	}
}
