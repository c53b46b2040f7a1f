/*
 * History as a tree of chunks, one for each recording and user.
 *
 * Readers send level 0. A chunk of a higher level is the sum of a run of consecutive chunks within
 * one slot of that level's length, and never crosses a mark. It lies beside its parts, which are
 * then `merged`, and becomes `finest` when they are deleted: the finest chunks always hold every
 * sample once. `first_id` and `last_id` are the level 0 ids that a chunk spans, so they tell what
 * contains what. `reach` is the highest level that it stands for, as a run of one is not copied.
 * A sum's own id is negative, and its times are cut to its slot.
 *
 * Functions that change something go between store_begin and store_commit.
 */
#pragma once

#include "common/base/vec.h"
#include "daemon/store/store.h"

enum level {
	LEVEL_SECOND,
	LEVEL_MINUTE,
	LEVEL_TEN_MINUTES,
	LEVEL_HOUR,	 /* the finest that is kept for as long as anything is */
	LEVEL_TWO_HOURS, /* small steps, so that any 24 whole hours are at most six chunks */
	LEVEL_FOUR_HOURS,
	LEVEL_EIGHT_HOURS,
	LEVEL_DAY,
	LEVEL_COUNT,
};

extern const int64_t level_lengths_ns[LEVEL_COUNT];

/* One user's chunks in one recording. */
struct tree {
	int64_t recording;
	uint32_t uid;
};

#define EVERY_TREE ((struct tree){ 0 })

/* Chunks that are due to be merged. All zeroes is an empty one. */
struct run {
	struct chunk_row sum;
	VEC(int64_t) ids;
	size_t bytes;
};

/*
 * Finds the next run of a user's chunks whose slot was over by `before_ns`, finer levels first.
 * `run` is left empty if there is none; *out_waiting then says whether there will be.
 */
MUST_CHECK bool levels_next_run(struct store *store, int64_t recording, uint32_t uid,
				int64_t before_ns, struct run *run, bool *out_waiting,
				struct error *err);
void levels_put_sum(struct store *store, const struct run *run, const void *data, size_t bytes);
/* For a run of one. */
void levels_promote(struct store *store, const struct run *run);
/* The run stays as it is, and later ones stop short of it. */
void levels_give_up(struct store *store, const struct run *run);

/* The next three find a chunk, whose id is 0 if there is none. */
/* The oldest sum of that level that still has its parts. `tree` may be EVERY_TREE. */
MUST_CHECK bool levels_oldest_detailed(struct store *store, enum level level, struct tree tree,
				       struct chunk_row *out, struct error *err);
MUST_CHECK bool levels_first(struct store *store, struct tree tree, struct chunk_row *out,
			     struct error *err);
/* The first chunk in the tree that has the oldest of all. *out_end_ns is the latter's end. */
MUST_CHECK bool levels_oldest(struct store *store, struct chunk_row *out, int64_t *out_end_ns,
			      struct error *err);
/* These return the bytes of chunk that they deleted. */
int64_t levels_drop_parts(struct store *store, const struct chunk_row *sum);
/* Also drops the sums that contain it, and marks, gaps and processes older than any chunk. */
int64_t levels_drop_oldest(struct store *store, const struct chunk_row *chunk);

/* The time that ages were last reckoned from; at first, when the store was made. */
int64_t levels_aged_ns(struct store *store);
void levels_put_aged(struct store *store, int64_t time_ns);

/* Of the chunks shorter than an hour that a sum also holds. */
int64_t levels_detail_bytes(struct store *store, struct tree tree);
bool levels_has_chunks(struct store *store, int64_t recording);

/* Each of the four finest levels is the finest that there is from its start to the next's. */
struct coverage {
	int64_t start_ns[LEVEL_HOUR + 1], end_ns;
};

/* All zeroes if there is no chunk with an id above `after`. `uid` may be STORE_ANY_UID. */
MUST_CHECK bool levels_coverage(struct store *store, int64_t recording, uint32_t uid, int64_t after,
				struct coverage *out, struct error *err);
