/* An answer as a page of text. */
#pragma once

#include "cli/view/rows.h"

/*
 * Draws the summary and at most `limit` rows (0 for all), as rates or as amounts. Appends notes on
 * the rows left out and on source files that cannot be trusted, which the caller frees.
 */
void report_draw(struct canvas *canvas, const struct answer *answer, struct code_cache *cache,
		 size_t limit, bool rates, note_vec *notes);
