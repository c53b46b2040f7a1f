/* What a period's window holds: the rows that carry its name, and the time that it was open. */
#pragma once

#include "cli/query/period.h"

/* `into` must be newly initialised. */
void window_narrow(const struct period *period, const json_t *recording, const struct profile *from,
		   struct profile *into);
