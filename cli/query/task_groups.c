#include "cli/query/task_groups.h"

#include "common/base/intern.h"
#include "common/base/text.h"

#include <inttypes.h>

typedef VEC(size_t) index_vec;

struct grouping {
	const snapshot_task_vec *tasks;
	bool as_tree;
	bool *placed; /* by index, which is a task's id less one */
	task_group_vec groups;
};

static int by_name(const void *a, const void *b)
{
	const struct snapshot_task *const *first = a, *const *second = b;

	return strverscmp((*first)->name, (*second)->name);
}

static int by_interest(const void *left, const void *right)
{
	const struct task_group *a = left, *b = right;
	int runs = text_equal(b->tasks.items[0]->state, "running") -
		   text_equal(a->tasks.items[0]->state, "running");

	if (runs || a->tasks.len == b->tasks.len)
		return runs ? runs : by_name(a->tasks.items, b->tasks.items);
	return a->tasks.len > b->tasks.len ? -1 : 1;
}

static task_group_vec bring_together(const snapshot_task_vec *tasks, const index_vec *members)
{
	AUTO(intern_deinit) struct intern keys = { 0 };
	task_group_vec groups = { 0 };

	VEC_EACH(index, members) {
		const struct snapshot_task *task = &tasks->items[*index];
		AUTO(mem_release)
		char *key = xasprintf("%" PRId64 " %s %s", task->stack, task->state, task->awaits);
		uint32_t id = intern_add(&keys, key, strlen(key));

		while (id >= groups.len)
			vec_push(&groups, (struct task_group){ 0 });
		vec_push(&groups.items[id].tasks, task);
	}
	VEC_EACH(group, &groups)
		qsort(group->tasks.items, group->tasks.len, sizeof(const struct snapshot_task *),
		      by_name);
	if (groups.len)
		qsort(groups.items, groups.len, sizeof(*groups.items), by_interest);
	return groups;
}

/* Appends the tasks that this one waits for, unless they are marked, and marks them. */
static void take_children(const snapshot_task_vec *tasks, const struct snapshot_task *task,
			  bool *marks, index_vec *out)
{
	VEC_EACH(child, &task->children) {
		size_t index = (size_t)*child - 1;

		if (index < tasks->len && !marks[index]) {
			marks[index] = true;
			vec_push(out, index);
		}
	}
}

static void place(struct grouping *all, const index_vec *members, unsigned depth)
{
	task_group_vec groups = bring_together(all->tasks, members);

	VEC_EACH(group, &groups) {
		index_vec children = { 0 };

		group->depth = depth;
		group->is_last = group == &groups.items[groups.len - 1];
		vec_push(&all->groups, *group);
		VEC_EACH(task, &group->tasks)
			if (all->as_tree && depth + 1 < TASK_TREE_MAX_DEPTH)
				take_children(all->tasks, *task, all->placed, &children);
		if (children.len)
			place(all, &children, depth + 1);
		vec_deinit(&children);
	}
	vec_deinit(&groups);
}

/* Places the tasks that no other unplaced task waits for. False if there is none. */
static bool place_roots(struct grouping *all)
{
	size_t count = all->tasks->len;
	AUTO(mem_release) bool *awaited = xcalloc(count + 1, sizeof(*awaited));
	index_vec roots = { 0 }, children = { 0 };

	for (size_t i = 0; i < count && all->as_tree; i++)
		if (!all->placed[i])
			take_children(all->tasks, &all->tasks->items[i], awaited, &children);
	for (size_t i = 0; i < count; i++) {
		if (!all->placed[i] && !awaited[i]) {
			all->placed[i] = true;
			vec_push(&roots, i);
		}
	}
	bool any = roots.len;

	place(all, &roots, 0);
	vec_deinit(&roots);
	vec_deinit(&children);
	return any;
}

task_group_vec task_groups_create(const snapshot_task_vec *tasks, bool as_tree)
{
	AUTO(mem_release) bool *placed = xcalloc(tasks->len + 1, sizeof(*placed));
	struct grouping all = { .tasks = tasks, .as_tree = as_tree, .placed = placed };

	while (place_roots(&all))
		;
	// What is left waits in circles, which may be entered anywhere.
	for (size_t i = 0; i < tasks->len; i++) {
		if (!placed[i]) {
			placed[i] = true;
			place(&all, &(index_vec){ &i, 1, 1 }, 0);
		}
	}
	return all.groups;
}

void task_groups_deinit(task_group_vec *groups)
{
	VEC_EACH(group, groups)
		vec_deinit(&group->tasks);
	vec_deinit(groups);
}
