/* Recordings and the daemon's troubles as the protocol shows them to one peer. */
#pragma once

#include "common/base/buffer.h"
#include "daemon/supervisor/recording/registry.h"

json_t *describe_recording(const struct registry *registry, const struct peer *peer,
			   const struct recording *recording);
/* Appends the frame that answers List, without the recordings that ended before since_ns. */
void describe_all(const struct registry *registry, const struct peer *peer, int64_t since_ns,
		  struct buffer *out);
