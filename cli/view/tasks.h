/* The screens of `profctl tasks`. */
#pragma once

#include "cli/model/snapshot.h"
#include "cli/view/canvas.h"
#include "cli/view/frame_line.h"

/* `process` is one answer to a snapshot of tasks. */
void tasks_draw(struct canvas *canvas, const struct snapshot *process, bool as_tree,
		bool full_filenames);
/* The part of a dump that follows its threads. */
void tasks_draw_greenlets(struct canvas *canvas, const struct snapshot *dump,
			  struct frame_lines *lines);
