/* What the memory of some processes consists of, and what that suggests. */
#pragma once

#include "cli/model/snapshot.h"
#include "cli/query/answer.h"

enum memory_part {
	PART_OBJECTS,
	PART_OTHER_HEAP,
	PART_PYMALLOC_FREE,
	PART_MIMALLOC_FREE,
	PART_MALLOC_FREE,
	PART_UNSHARED,
	PART_STACKS,
	PART_FILES,
	PART_SWAP,
	PART_UNEXPLAINED,
	PART_COUNT,
};

struct memory_part_info {
	const char *name; /* in JSON, where "_bytes" follows it */
	const char *label, *remedy;
	const char *cause; /* completes "So much is ..." */
	size_t offset;	   /* in struct snapshot_usage */
	bool always_shown;
};

extern const struct memory_part_info memory_parts[PART_COUNT];

/* The parts add up to PSS and swap. */
struct memory_sums {
	double parts[PART_COUNT], pss_bytes, rss_bytes;
};

struct memory_account {
	const snapshot_vec *processes; /* borrowed */
	struct memory_sums sums;
	const struct snapshot_cgroup *cgroup; /* the one closest to its limit, or NULL */
	note_vec notes;

	/* The lines on which the forked processes touched pages, the most first. */
	const struct table *table; /* borrowed; NULL without a recording */
	VEC(const struct table_row *) writers;
	bool writers_fit; /* they touched little more than was unshared */
};

struct memory_sums memory_sums_of(const struct snapshot *process);
double memory_allocator_free_bytes(const struct memory_sums *sums);

void memory_account_init(struct memory_account *account, const snapshot_vec *processes);
void memory_account_deinit(struct memory_account *account);

/* Whether so much is unshared that it is worth looking for the lines. */
bool memory_wants_writers(const struct memory_account *account);
/* Empties the rows of all but the account's forked processes. */
void memory_keep_forks(const struct memory_account *account, struct profile *profile);
/* Takes a table of such a profile, sorted by touched bytes, or NULL. A `limit` of 0 is none. */
void memory_add_writers(struct memory_account *account, const struct table *table, size_t limit);

/* The largest part. */
enum memory_part memory_cause(const struct memory_account *account);
/* One sentence on it and its usual remedy. `writer` names the first one, or is NULL. */
char *memory_verdict(const struct memory_account *account, const char *writer);
