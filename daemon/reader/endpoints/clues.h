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
	char method[CLUE_TEXT_MAX_BYTES], path[CLUE_TEXT_MAX_BYTES], view[CLUE_TEXT_MAX_BYTES];
	char route[2 * CLUE_TEXT_MAX_BYTES]; /* after its mounts, and with a slash at its start */
	struct template_clue templates[CHASE_REPEATS];
	size_t template_count;
};

void clues_read(struct cursor words, struct found_clues *out);
