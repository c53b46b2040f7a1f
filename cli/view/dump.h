/* A process's threads as text, from the answer to a dump (profd-protocol(7)). */
#pragma once

#include "cli/model/snapshot.h"
#include "cli/view/canvas.h"

void dump_draw(struct canvas *canvas, const struct snapshot *process, bool full_filenames);
