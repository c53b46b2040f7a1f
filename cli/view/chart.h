/* The timeline: a line for each slot, with bars for CPU and memory, and what happened in it. */
#pragma once

#include "cli/query/window_slots.h"
#include "cli/view/canvas.h"

/* The profile gives the events and marks. */
void chart_draw(struct canvas *canvas, const struct slots *slots,
		const struct window_slots *windows, const struct profile *profile);
