/* The screen of `profctl memory`. */
#pragma once

#include "cli/query/memory.h"
#include "cli/view/canvas.h"
#include "cli/view/code.h"

/* Draws all but the closing sentence. `cache` has the source of the writers. */
void memory_draw(struct canvas *canvas, const struct memory_account *account,
		 struct code_cache *cache);
