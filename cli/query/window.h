/* What a period's window holds: the rows that carry its name, and the time that it was open. */
#pragma once

#include "cli/query/period.h"

/* Whether the window, or the period's one opening of it, was open at any time in the span. */
bool window_meets(const struct period *period, const json_t *recording, struct span span);
/* `into` must be newly initialised. */
void window_narrow(const struct period *period, const json_t *recording, const struct profile *from,
		   struct profile *into);
