/* One process that ended badly, as `exits` shows it. */
#pragma once

#include "cli/view/canvas.h"
#include "cli/view/code.h"

#define EXITS_USUAL_DEPTH 8

struct exit_view {
	const struct profile *profile;
	struct code_cache *cache;
	const char *recording; /* its name, or NULL where there is only one */
	size_t depth; /* beyond so many frames of a stack, those of libraries are folded; 0 for none
		       */
};

void exits_draw(struct canvas *canvas, const struct exit_view *view, const struct death *death);
