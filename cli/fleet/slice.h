/* Turns slices of history into the rows of schema.h, and sends them in batches. */
#pragma once

#include "cli/fleet/schema.h"
#include "cli/model/recording.h"

/* A run of one stream's chunks that the store files under the same minute. */
struct slice {
	uint64_t stream, first_id, last_id;
	uint32_t time_s; /* that minute */
	struct profile sum;
};

/* All zeroes but for the server is an empty one. */
struct batch {
	struct server *server;
	struct buffer rows[TABLE_COUNT];
	uint32_t day;
	struct intern defined; /* the stacks and frames that the server has, or is about to get */
	uint64_t slices, samples; /* that have arrived */
	uint64_t waiting_slices, waiting_samples;
};

/* Of two copies of a slice, that of the higher `version` counts. This may send earlier ones. */
MUST_CHECK bool batch_add(struct batch *batch, const struct slice *slice, uint64_t version,
			  const char *host, const struct recording *recording, struct error *err);
/* After an error, what has arrived of each stream is the first of its slices, or all, or none. */
MUST_CHECK bool batch_send(struct batch *batch, struct error *err);
/* Drops what is unsent, and assumes nothing of the server. The batch can be used again. */
void batch_deinit(struct batch *batch);
