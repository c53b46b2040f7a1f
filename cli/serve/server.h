/* The HTTP server. It only checks requests and sends files; workers make the answers. */
#pragma once

#include "cli/args/options.h"
#include "cli/serve/guard.h"

/* Serves until SIGINT or SIGTERM. `options` may be NULL. */
MUST_CHECK bool server_run(const struct guard *guard, const struct options *options,
			   struct error *err);
