/* Lines for people, on standard error, as "program: text". Control characters are escaped. */
#pragma once

#include "common/base/macro.h"

/* `program` must outlive the process. PROFD_DEBUG=1 in the environment turns on log_debug. */
void log_init(const char *program);

PRINTF(1, 2) void log_line(const char *format, ...);
PRINTF(1, 2) void log_debug(const char *format, ...);
