/* A comparison as a table: the total, the rows, and where the total moved. */
#pragma once

#include "cli/query/contrast.h"
#include "cli/view/canvas.h"
#include "common/base/units.h"

/* Draws the first `count` rows. */
void changes_draw(struct canvas *canvas, const struct contrast *contrast, size_t count);
/* "+12%", "new" or "gone" */
struct short_text changes_relative(const struct change *change);
