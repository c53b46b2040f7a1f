/* One line on standard error, if that is a terminal, for work that turns out to take a while. */
#pragma once

#include "common/base/macro.h"

#include <stdbool.h>
#include <stdint.h>

/* All zeroes is a new one. */
struct progress {
	int64_t due_ns;
	bool shown;
};

/* May be called as often as is convenient. The text must be short and printable. */
PRINTF(2, 3) void progress_show(struct progress *progress, const char *format, ...);
/* Wipes the line. */
void progress_deinit(struct progress *progress);
