/* A frame of a snapshot, as "function (file:line)  source". */
#pragma once

#include "cli/model/snapshot.h"
#include "cli/view/canvas.h"
#include "cli/view/code.h"

/* What the frames of one process share. */
struct frame_lines {
	const struct snapshot *answer; /* borrowed */
	bool full_filenames;
	struct profile profile;
	struct process process;
	struct code_cache sources;
};

void frame_lines_init(struct frame_lines *lines, const struct snapshot *answer,
		      bool full_filenames);
void frame_lines_deinit(struct frame_lines *lines);

/* Where the source of these frames lines up, when they start at column `indent`. */
int frame_lines_source_column(const struct frame_lines *lines, const struct snapshot_stack *stack,
			      int indent);
/* Adds to the canvas's latest line. */
void frame_line_put(struct frame_lines *lines, struct canvas *canvas,
		    const struct snapshot_frame *frame, bool dim, int source_column);
