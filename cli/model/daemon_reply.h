/* What the daemon's methods reply. profd-protocol(7) says which method has which member. */
#pragma once

#include "cli/model/recording.h"

/* Enough of a recording to name it. recording_decode gives the rest. */
struct daemon_subject {
	json_t *json; /* It includes the reply's marks, windows and detail. */
	int64_t id;
	const char *name;
};

/* All zeroes is an empty one. */
struct daemon_reply {
	json_t *json; /* This is the reply as it came, which --json passes on. */
	shape_memory memory;

	struct daemon_subject recording;
	VEC(json_t *) recordings; /* These are for recording_decode too. */
	struct recording_event mark, window;
	VEC(const char *) notes;
	VEC(int64_t) uids;
	bool has_uids, purging;
};

/* Describes one chunk that Fetch sends. */
struct daemon_chunk {
	int64_t id, first_id, uid, generation, start_ns, end_ns;
};

/* Introduces one process of a Snapshot. With no error or progress, its answer follows. */
struct daemon_snapshot_part {
	int64_t pid, progress;
	const char *error, *message;
	bool not_python, has_progress;
};

/* Takes over `json`, also on failure. */
MUST_CHECK bool daemon_reply_decode(json_t *json, struct daemon_reply *out, struct error *err);
void daemon_reply_deinit(struct daemon_reply *reply);

MUST_CHECK bool daemon_chunk_decode(const json_t *part, struct daemon_chunk *out,
				    struct error *err);
/* The texts are borrowed from `part`. */
MUST_CHECK bool daemon_snapshot_part_decode(const json_t *part, struct daemon_snapshot_part *out,
					    struct error *err);
