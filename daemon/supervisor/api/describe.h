/* Recordings and the daemon's troubles as the protocol shows them to one peer. */
#pragma once

#include "daemon/supervisor/recording/registry.h"

json_t *describe_recording(const struct registry *registry, const struct peer *peer,
			   const struct recording *recording);
/* The reply to List. */
json_t *describe_all(const struct registry *registry, const struct peer *peer);
