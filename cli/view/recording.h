/* The facts of one recording, as `status` shows them. */
#pragma once

#include "cli/model/recording.h"
#include "cli/view/canvas.h"

/* `exits` is a sentence on the processes that ended badly, or NULL. */
void recording_draw(struct canvas *canvas, const struct recording *recording, const char *exits);
