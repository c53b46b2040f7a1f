/*
 * Who keeps the memory of each leak: the holders of its stacks' sampled blocks.
 *
 * The holders also expose a false leak. CPython keeps dead dicts, lists, tuples and floats on free
 * lists, so a block that one line allocated for a temporary may live on in another line's object.
 * Blocks of other kinds cannot pass on like that, and show which line really builds what is kept.
 */
#pragma once

#include "cli/model/snapshot.h"
#include "cli/query/answer.h"
#include "cli/query/leaks.h"

#define KEEPER_NO_OBJECT "[no Python object]"

struct keeper {
	const char *path;
	double share;
};

typedef VEC(struct keeper) keeper_vec;

struct kept_blocks {
	uint32_t stack; /* in the profile of struct keepers */
	const struct snapshot_kept *blocks;
};

/* It points into the answers that it was made from. */
struct keepers {
	struct profile profile;
	uint64_t *keys; /* of its stacks, as leak_stacks_keys gives them */
	VEC(struct kept_blocks) all;
};

/* The stacks pass through the filter, as those of the leaks have. */
void keepers_init(struct keepers *keepers, const snapshot_vec *answers,
		  const struct filter *filter);
void keepers_deinit(struct keepers *keepers);

/*
 * Moves each false leak to the stack that took its objects over, and adds a note on it. `shown` has
 * the key of each stack that may take one.
 */
void keepers_correct(struct keepers *keepers, struct leaks *leaks, const struct map *shown,
		     note_vec *notes);

/* Those that keep a noteworthy share of what these stacks have live, the largest first. */
keeper_vec keepers_of(const struct keepers *keepers, const struct leak_stack *stacks, size_t count);
