/*
 * Finds which files of two profiles are the same although their folder changed. Files are twins if
 * their paths end alike, the longest ending first, unless one process ran both.
 */
#pragma once

#include "common/base/intern.h"

enum side {
	SIDE_BEFORE,
	SIDE_AFTER,
	SIDE_COUNT
};

struct twin_file {
	uint32_t leader; /* the file that stands for its group */
	VEC(int32_t) pids[SIDE_COUNT];
};

/* All zeroes is an empty one. */
struct twins {
	struct intern paths;
	VEC(struct twin_file) files;
};

/* Notes that a process ran the file, and gives the file's id. */
uint32_t twins_add(struct twins *twins, const char *path, enum side side, int32_t pid);
/* Call once all are added. */
void twins_match(struct twins *twins);
/* The same for all the files of a group. */
uint32_t twins_leader(const struct twins *twins, uint32_t file);
void twins_deinit(struct twins *twins);
