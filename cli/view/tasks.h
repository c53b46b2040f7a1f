/* The screens of `profctl tasks`. */
#pragma once

#include "cli/model/snapshot.h"
#include "cli/view/canvas.h"

/* `process` is one answer to a snapshot of tasks. */
void tasks_draw(struct canvas *canvas, const struct snapshot *process, bool as_tree,
		bool full_filenames);
