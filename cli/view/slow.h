/* Single slow requests as text: a line for each, and below it the lines where its time went. */
#pragma once

#include "cli/query/slow.h"
#include "cli/view/canvas.h"
#include "cli/view/code.h"

/* Draws each entry with its main lines. */
void slow_draw_list(struct canvas *canvas, const struct slow_list *list, struct code_cache *cache);
/* Draws all that is known of one, but its tree. */
void slow_draw_entry(struct canvas *canvas, const struct slow_list *list,
		     const struct slow_entry *entry, struct code_cache *cache);
