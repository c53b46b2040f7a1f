/* A table of text that fits itself to a canvas, by narrowing columns and then leaving some out. */
#pragma once

#include "cli/view/canvas.h"

#define GRID_NO_CURSOR ((size_t)-1)

struct grid_column {
	char heading[16];
	bool right, keep_end, sorted;
	int min_width; /* so that a live screen holds still */
	int narrowest; /* the width to which its text may be cut; 0 if it may not */
	int spare;     /* the highest are left out first, and equals together; 0 for never */
};

struct grid_caption {
	size_t row, column;
	struct run run;
};

/* All zeroes is an empty one. Add the columns, and then the cells row by row. */
struct grid {
	VEC(struct grid_column) columns;
	VEC(struct run) cells;
	VEC(const char *) badges; /* by row; those past the end have none */
	VEC(struct grid_caption) captions;
};

void grid_add_column(struct grid *grid, struct grid_column column);
void grid_add(struct grid *grid, enum style style, const char *text);
/* Takes over the text. */
void grid_take(struct grid *grid, enum style style, char *text);
/* A word for the end of the latest row, which covers its text if it must. It is borrowed. */
void grid_add_badge(struct grid *grid, const char *badge);
/* A line below the latest row, from a column on. It wraps, and takes over the text. */
void grid_take_caption(struct grid *grid, size_t column, enum style style, char *text);
void grid_deinit(struct grid *grid);

/* Draws the headings and every row, with a bar on row `cursor`. */
void grid_draw(const struct grid *grid, struct canvas *canvas, size_t cursor);
