/* A census as text. */
#pragma once

#include "cli/query/census.h"
#include "cli/view/canvas.h"

/* Draws a heading and the first `count` lines, and sums up the rest. */
void census_draw(struct canvas *canvas, const struct census_table *table, size_t count);
