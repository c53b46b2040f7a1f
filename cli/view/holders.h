/* The places that keep a process's objects, as a table. */
#pragma once

#include "cli/query/holders.h"
#include "cli/view/canvas.h"

/* Draws the first `count` lines, and one for the sum of the others. */
void holders_draw(struct canvas *canvas, const struct holders_table *table, size_t count);
