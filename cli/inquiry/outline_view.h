/* A call tree on the screen, for `tree` and for one request of `slow`. */
#pragma once

#include "cli/export/outline.h"
#include "cli/view/canvas.h"

struct outline_view {
	struct calltree calls;
	struct outline outline; /* filled from `calls` */
	metric_id metric;
	double whole; /* what shares are taken of */
};

void outline_view_draw(const struct outline_view *view, struct canvas *canvas);
void outline_view_deinit(struct outline_view *view);
