/* The timeline: a line for each slot, with bars for CPU and memory, and what happened in it. */
#pragma once

#include "cli/query/slots.h"
#include "cli/view/canvas.h"

/* The profile gives the events, marks and windows. */
void chart_draw(struct canvas *canvas, const struct slots *slots, const struct profile *profile);
