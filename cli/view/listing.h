/* One source file, with the numbers of each line beside it. */
#pragma once

#include "cli/view/rows.h"

#define LISTING_GAP (-1)

struct listing_line {
	int32_t number; /* 0 for samples on no line; LISTING_GAP where lines are left out */
	const struct table_row *row; /* NULL for a line with no samples */
};

struct listing {
	const struct code *code; /* NULL if the table has no such file */
	VEC(struct listing_line) lines;
};

/*
 * The answer must be BY_SOURCE_LINE, and outlive the listing. An excerpt has only the lines with
 * samples and a few around each.
 */
void listing_init(struct listing *listing, const struct answer *answer, struct code_cache *cache,
		  const char *file, bool excerpt);
void listing_deinit(struct listing *listing);

void listing_draw(struct canvas *canvas, const struct listing *listing,
		  const struct numbers *numbers, struct viewport viewport);
