/* A process's threads as text, from the answer to a dump (profd-protocol(7)). */
#pragma once

#include "cli/view/canvas.h"

#include <jansson.h>

void dump_draw(struct canvas *canvas, const json_t *process, bool full_filenames);
