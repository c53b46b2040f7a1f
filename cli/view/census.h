/* A census as text. */
#pragma once

#include "cli/query/census.h"
#include "cli/view/canvas.h"

/* Draws a heading and the first `count` lines, and sums up the rest. */
void census_draw(struct canvas *canvas, const struct census_table *table, size_t count);

/* These are for other views of a heap too. */
void census_draw_title(struct canvas *canvas, const struct snapshot *answer);
enum style census_change_style(int64_t change);
