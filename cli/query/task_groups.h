/* The tasks of one process's snapshot, with identical ones brought together. */
#pragma once

#include "cli/model/snapshot.h"
#include "common/base/vec.h"

#include <stdbool.h>

/* A deeper tree goes on as trees of its own. */
#define TASK_TREE_MAX_DEPTH 32

/* Tasks in the same state, on the same lines, and awaiting the same kind of thing. */
struct task_group {
	VEC(const struct snapshot_task *) tasks; /* borrowed, oldest name first */
	unsigned depth;
	bool is_last; /* among the groups below the same one */
};

typedef VEC(struct task_group) task_group_vec;

/*
 * Running tasks come first, then the largest groups. As a tree, each group is followed by those
 * that its tasks wait for; a task that several wait for is listed once.
 */
task_group_vec task_groups_create(const snapshot_task_vec *tasks, bool as_tree);
void task_groups_deinit(task_group_vec *groups);
