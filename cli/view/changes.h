/* A comparison as a table: the total, and then the rows. */
#pragma once

#include "cli/query/contrast.h"
#include "cli/view/canvas.h"
#include "common/base/units.h"

/* Draws the first `count` rows. */
void changes_draw(struct canvas *canvas, const struct contrast *contrast, size_t count);
/* "+12%", "new" or "gone" */
struct short_text changes_relative(const struct contrast_row *row);
