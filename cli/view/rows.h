/* A table's rows as text: numbers, then the place, then its source. */
#pragma once

#include "cli/view/code.h"
#include "cli/view/numbers.h"
#include "common/base/map.h"

typedef VEC(const struct table_row *) row_vec;

/* The part of a list that is drawn. */
struct viewport {
	size_t first, height;
	size_t cursor; /* or GRID_NO_CURSOR */
};

/*
 * Appends the answer's rows that matter, up to `limit` (0 for all), and gives how many more there
 * are. Unless `search` is empty, a row's names or source must hold it, in any case.
 */
size_t rows_select(const struct answer *answer, struct code_cache *cache, const char *search,
		   size_t limit, row_vec *out);

void rows_draw(struct canvas *canvas, const struct numbers *numbers, struct code_cache *cache,
	       const row_vec *rows, struct viewport viewport);

/*
 * "app.py:19", with as much of the path as tells it from the others. The caller frees it.
 * `memo` starts empty, and spares later calls for the same profile the search.
 */
char *rows_location(const struct profile *profile, struct place place, struct map *memo);
/* Without its indentation; empty if the source cannot be read. */
const char *rows_source(const struct profile *profile, struct code_cache *cache,
			struct place place);
