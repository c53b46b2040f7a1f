/* Stacks in a grid, after some columns of numbers: the line itself, and its callers below it. */
#pragma once

#include "cli/view/rows.h"

#define TRACEBACK_USUAL_DEPTH 12

struct tracebacks {
	const struct table *table;
	struct code_cache *cache;
	size_t depth; /* the most frames of one stack; 0 for all */
	struct grid grid;
	struct map paths;
	bool cut; /* some stack had more */
};

/* Call once the grid has the columns of numbers. */
void tracebacks_add_columns(struct tracebacks *tracebacks);
/* Call once the grid has the row's numbers. In a table by endpoint, that is all the row shows. */
void tracebacks_add(struct tracebacks *tracebacks, const struct table_row *row);
/*
 * Stacks that share their innermost frames are drawn as a trunk, of those `shared` frames of one of
 * them, and then a branch for each with the rest. Call each once the grid has its numbers.
 */
void tracebacks_add_trunk(struct tracebacks *tracebacks, const struct table_row *row,
			  size_t shared);
void tracebacks_add_branch(struct tracebacks *tracebacks, const struct table_row *row,
			   size_t shared);
/* A line of its own below the latest frame. Takes over the text. */
void tracebacks_take_caption(struct tracebacks *tracebacks, enum style style, char *text);
/* Draws the grid, and notes whether any stack was cut. */
void tracebacks_draw(const struct tracebacks *tracebacks, struct canvas *canvas, note_vec *notes);
void tracebacks_deinit(struct tracebacks *tracebacks);
