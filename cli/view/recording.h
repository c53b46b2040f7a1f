/* The facts of one recording, as `status` shows them. */
#pragma once

#include "cli/view/canvas.h"

#include <jansson.h>

void recording_draw(struct canvas *canvas, json_t *recording);
