/* The facts of one recording, as `status` shows them. */
#pragma once

#include "cli/model/recording.h"
#include "cli/view/canvas.h"

void recording_draw(struct canvas *canvas, const struct recording *recording);
