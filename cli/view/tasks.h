/* The screens of `profctl tasks`. */
#pragma once

#include "cli/view/canvas.h"

#include <jansson.h>

/* `process` is one answer to a snapshot of tasks. */
void tasks_draw(struct canvas *canvas, const json_t *process, bool as_tree, bool full_filenames);
