/* The two lines above a table: what was recorded and when; its CPU, memory, cost and losses. */
#pragma once

#include "cli/model/recording.h"
#include "cli/query/answer.h"
#include "cli/view/canvas.h"

void summary_draw(struct canvas *canvas, const struct answer *answer);
/* Only what was recorded and when, and the filters: for a view that reads no samples. */
void summary_draw_selection(struct canvas *canvas, const struct answer *answer);
/* Such as "12 hosts" for a fleet, and empty for anything else. The caller frees it. */
char *summary_hosts(const struct recording *recording);
