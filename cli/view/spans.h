/* A trace as text: each track, and below it its calls in order of time. */
#pragma once

#include "cli/query/trace.h"
#include "cli/view/canvas.h"

/* Draws the spans that are `shown`, with their times in seconds after `origin_ns`. */
void spans_draw(struct canvas *canvas, const struct trace *trace, const bool *shown,
		int64_t origin_ns);
