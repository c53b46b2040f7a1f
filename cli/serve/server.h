/* The HTTP server. It only checks requests and sends files; workers make the answers. */
#pragma once

#include "cli/serve/guard.h"

/* Serves until SIGINT or SIGTERM. `socket_flag` may be NULL. */
MUST_CHECK bool server_run(const struct guard *guard, const char *socket_flag, struct error *err);
