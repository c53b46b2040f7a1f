/* Passes the opening and closing of windows to the readers, in step with the samples. */
#pragma once

#include "daemon/tracer/target.h"

/* Whether a window follows one of the target's tasks. */
bool windows_follow_tasks(const struct recording *rec, const struct target *target);
void windows_change(struct recording *rec, const struct control_window *window);
/* Tells a target's reader of the windows that were open before its image was. */
void windows_catch_up(struct recording *rec, const struct target *target);
