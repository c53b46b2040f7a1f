#include "cli/query/task_groups.h"

#include "cli/query/facts.h"
#include "common/base/intern.h"

typedef VEC(size_t) index_vec;

struct grouping {
	const json_t *tasks;
	bool as_tree;
	bool *placed; /* by index, which is a task's id less one */
	task_group_vec groups;
};

static int by_name(const void *a, const void *b)
{
	return strverscmp(fact_text(*(const json_t *const *)a, "name"),
			  fact_text(*(const json_t *const *)b, "name"));
}

static int by_interest(const void *left, const void *right)
{
	const struct task_group *a = left, *b = right;
	int runs = fact_state_is(b->tasks.items[0], "running") -
		   fact_state_is(a->tasks.items[0], "running");

	if (runs || a->tasks.len == b->tasks.len)
		return runs ? runs : by_name(a->tasks.items, b->tasks.items);
	return a->tasks.len > b->tasks.len ? -1 : 1;
}

static task_group_vec bring_together(const json_t *tasks, const index_vec *members)
{
	AUTO(intern_deinit) struct intern keys = { 0 };
	task_group_vec groups = { 0 };

	VEC_EACH(index, members) {
		const json_t *task = json_array_get(tasks, *index);
		AUTO(mem_release)
		char *key = xasprintf("%.0f %s %s", fact_number(task, "stack"),
				      fact_text(task, "state"), fact_text(task, "awaits"));
		uint32_t id = intern_add(&keys, key, strlen(key));

		while (id >= groups.len)
			vec_push(&groups, (struct task_group){ 0 });
		vec_push(&groups.items[id].tasks, task);
	}
	VEC_EACH(group, &groups)
		qsort(group->tasks.items, group->tasks.len, sizeof(const json_t *), by_name);
	if (groups.len)
		qsort(groups.items, groups.len, sizeof(*groups.items), by_interest);
	return groups;
}

/* Appends the tasks that this one waits for, unless they are marked, and marks them. */
static void take_children(const json_t *tasks, const json_t *task, bool *marks, index_vec *out)
{
	json_t *child;
	size_t i;

	json_array_foreach(json_object_get(task, "children"), i, child) {
		size_t index = (size_t)json_integer_value(child) - 1;

		if (index < json_array_size(tasks) && !marks[index]) {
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
	size_t count = json_array_size(all->tasks);
	AUTO(mem_release) bool *awaited = xcalloc(count + 1, sizeof(*awaited));
	index_vec roots = { 0 }, children = { 0 };

	for (size_t i = 0; i < count && all->as_tree; i++)
		if (!all->placed[i])
			take_children(all->tasks, json_array_get(all->tasks, i), awaited,
				      &children);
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

task_group_vec task_groups_create(const json_t *tasks, bool as_tree)
{
	AUTO(mem_release) bool *placed = xcalloc(json_array_size(tasks) + 1, sizeof(*placed));
	struct grouping all = { .tasks = tasks, .as_tree = as_tree, .placed = placed };

	while (place_roots(&all))
		;
	// What is left waits in circles, which may be entered anywhere.
	for (size_t i = 0; i < json_array_size(tasks); i++) {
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
