/* What a chase found, as plain values. The target wrote all of it. */
#pragma once

#include "common/base/cursor.h"
#include "daemon/ipc/chase.h"
#include "daemon/remote/remote.h"

struct template_clue {
	raddr_t frame;
	int32_t line;
	char file[CLUE_TEXT_MAX_BYTES];
};

/* What was not found is 0 or empty. */
struct found_clues {
	uint64_t key, stamp;
	raddr_t key_frame;
	bool is_answered;
	bool has_start; /* the stamp is a CLUE_START */
	char method[CLUE_TEXT_MAX_BYTES], path[CLUE_TEXT_MAX_BYTES], view[CLUE_TEXT_MAX_BYTES];
	char route[2 * CLUE_TEXT_MAX_BYTES]; /* after its mounts, and with a slash at its start */
	struct template_clue templates[CHASE_REPEATS];
	size_t template_count;
};

void clues_read(struct cursor words, struct found_clues *out);
/* The time of a CLUE_START, for a request that was running at `seen_ns`. It is never later. */
int64_t clues_start_ns(uint64_t stamp, int64_t seen_ns);
