/* A timeline by endpoint: for each slot, a line for each of its busiest endpoints. */
#pragma once

#include "cli/query/endpoint_slots.h"
#include "cli/view/canvas.h"

/* `parts` are sorted. Gives whether some slot had more endpoints than were drawn. */
bool endpoint_slots_draw(struct canvas *canvas, const struct endpoint_slots *parts,
			 const struct slots *slots);
