/* Recognises code that only starts a program or passes a request on, and does none of its work. */
#pragma once

#include "common/profile/profile.h"

/* Whether the frame is in a script that an installer wrote to start a package, such as gunicorn. */
bool scaffolding_is_launcher(const struct profile *profile, const struct frame *frame);

/*
 * Whether a framework calls this function to take a request to the next middleware or to its view.
 * Whoever called it has handed the request over, and is not to blame for what follows. The path is
 * the one below the folder of packages.
 */
bool scaffolding_dispatches(const char *name, const char *path);
