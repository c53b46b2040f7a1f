#include "cli/export/outline.h"

/* A node of the tree that counts towards a row: `start` gives the amounts, and `at` the label. */
struct member {
	uint32_t start, at;
};

struct group {
	struct outline_row row;
	struct member *members;
	size_t count;
};

struct builder {
	struct outline *outline;
	const struct calltree *tree;
	/* The nodes in preorder, so that each one's descendants follow it; and for each node: */
	uint32_t *order, *place, *size;
};

static void number_nodes(struct builder *builder)
{
	const struct call_node *nodes = builder->tree->nodes.items;
	uint32_t count = (uint32_t)builder->tree->nodes.len;
	AUTO(mem_release) uint32_t *used = xcalloc(count, sizeof(*used));

	for (uint32_t id = count; id-- > 0;) {
		builder->size[id]++;
		if (id != CALLTREE_ROOT)
			builder->size[nodes[id].parent] += builder->size[id];
	}
	for (uint32_t id = CALLTREE_ROOT + 1; id < count; id++) {
		uint32_t parent = nodes[id].parent;

		builder->place[id] = builder->place[parent] + 1 + used[parent];
		builder->order[builder->place[id]] = id;
		used[parent] += builder->size[id];
	}
}

static int compare_members(const void *a_pointer, const void *b_pointer, void *context)
{
	const struct member *a = a_pointer, *b = b_pointer;
	const struct builder *builder = context;
	uint32_t a_label = builder->tree->nodes.items[a->at].label,
		 b_label = builder->tree->nodes.items[b->at].label;

	if (a_label != b_label)
		return a_label < b_label ? -1 : 1;
	return builder->place[a->start] < builder->place[b->start] ? -1 : 1;
}

static uint64_t weight_of(const struct outline *outline, const struct outline_row *row)
{
	return outline->inverted ? row->own : row->total;
}

static int compare_groups(const void *a_pointer, const void *b_pointer, void *outline)
{
	const struct outline_row *a = a_pointer, *b = b_pointer;

	if (weight_of(outline, a) != weight_of(outline, b))
		return weight_of(outline, a) > weight_of(outline, b) ? -1 : 1;
	return (a->label > b->label) - (a->label < b->label);
}

/* Takes the members that share the first one's label. Recursion counts once in the total. */
static struct group group_of(const struct builder *builder, struct member *members, size_t left)
{
	const struct call_node *nodes = builder->tree->nodes.items;
	struct group group = { { .label = nodes[members->at].label }, members, 0 };
	uint32_t covered = 0;

	for (; group.count < left && nodes[members[group.count].at].label == group.row.label;
	     group.count++) {
		uint32_t id = members[group.count].start;

		group.row.own += nodes[id].own[0];
		if (builder->place[id] >= covered) {
			group.row.total += nodes[id].total[0];
			covered = builder->place[id] + builder->size[id];
		}
	}
	return group;
}

static void add_level(struct builder *builder, struct member *members, size_t count,
		      uint32_t depth);

static void add_children(struct builder *builder, uint32_t parent, uint32_t depth)
{
	VEC(struct member) children = { 0 };
	uint32_t end = builder->place[parent] + builder->size[parent];

	for (uint32_t at = builder->place[parent] + 1; at < end;
	     at += builder->size[builder->order[at]])
		vec_push(&children, (struct member){ builder->order[at], builder->order[at] });
	add_level(builder, children.items, children.len, depth);
	vec_deinit(&children);
}

static void add_callers(struct builder *builder, struct group *group, uint32_t depth)
{
	size_t called = 0;

	for (size_t i = 0; i < group->count; i++) {
		struct member member = group->members[i];

		member.at = builder->tree->nodes.items[member.at].parent;
		if (member.at != CALLTREE_ROOT)
			group->members[called++] = member;
	}
	add_level(builder, group->members, called, depth);
}

static void add_level(struct builder *builder, struct member *members, size_t count, uint32_t depth)
{
	struct outline *outline = builder->outline;
	struct outline_row rest = { .depth = depth };
	VEC(struct group) groups = { 0 };

	if (!count || (outline->max_depth && depth >= outline->max_depth))
		return;
	qsort_r(members, count, sizeof(*members), compare_members, builder);
	for (size_t at = 0; at < count; at += groups.items[groups.len - 1].count)
		vec_push(&groups, group_of(builder, members + at, count - at));
	qsort_r(groups.items, groups.len, sizeof(struct group), compare_groups, outline);
	VEC_EACH(group, &groups) {
		uint64_t weight = weight_of(outline, &group->row);

		group->row.depth = depth;
		if (weight && weight >= outline->least) {
			vec_push(&outline->rows, group->row);
			if (outline->inverted)
				add_callers(builder, group, depth + 1);
			else
				add_children(builder, group->members->at, depth + 1);
		} else if (weight) {
			rest.pruned++;
			rest.own += group->row.own;
			rest.total += outline->inverted ? 0 : group->row.total;
		}
	}
	if (rest.pruned)
		vec_push(&outline->rows, rest);
	vec_deinit(&groups);
}

void outline_fill(struct outline *outline, const struct calltree *tree)
{
	size_t count = tree->nodes.len;
	AUTO(mem_release) uint32_t *numbers = xcalloc(count, 3 * sizeof(*numbers));
	struct builder builder = { outline, tree, numbers, numbers + count, numbers + 2 * count };

	number_nodes(&builder);
	if (!outline->inverted) {
		add_children(&builder, CALLTREE_ROOT, 0);
		return;
	}
	AUTO(mem_release) struct member *all = xcalloc(count, sizeof(*all));

	for (uint32_t id = 0; id < count; id++)
		all[id] = (struct member){ id, id };
	add_level(&builder, all + 1, count - 1, 0);
}

void outline_deinit(struct outline *outline)
{
	vec_deinit(&outline->rows);
}
