#include "cli/export/outline.h"

/* A frame passes a call on if its largest callee has this much of its amount. */
#define PASSED_SHARE 0.9
#define FOLD_LEAST_FRAMES 3

/* A node of the tree that counts towards a row: `start` gives the amounts, and `at` the label. */
struct member {
	uint32_t start, at;
};

struct group {
	struct outline_row row;
	struct member *members;
	size_t count;
};

/* Rows that are siblings. The groups point into the members, or into those of other levels. */
struct level {
	VEC(struct member) members;
	VEC(struct group) groups;
};

typedef VEC(struct level) level_vec;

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

static void level_deinit(struct level *level)
{
	vec_deinit(&level->members);
	vec_deinit(&level->groups);
}

/* Makes the groups of the level's members, the largest first. */
static void group_members(const struct builder *builder, struct level *level)
{
	struct member *members = level->members.items;
	size_t count = level->members.len;

	if (!count)
		return;
	qsort_r(members, count, sizeof(*members), compare_members, (void *)builder);
	for (size_t at = 0; at < count; at += level->groups.items[level->groups.len - 1].count)
		vec_push(&level->groups, group_of(builder, members + at, count - at));
	qsort_r(level->groups.items, level->groups.len, sizeof(struct group), compare_groups,
		builder->outline);
}

static struct level children_of(const struct builder *builder, uint32_t parent)
{
	uint32_t end = builder->place[parent] + builder->size[parent];
	struct level level = { 0 };

	for (uint32_t at = builder->place[parent] + 1; at < end;
	     at += builder->size[builder->order[at]])
		vec_push(&level.members, (struct member){ builder->order[at], builder->order[at] });
	group_members(builder, &level);
	return level;
}

/* What goes below a row: its callees or, inverted, its callers. */
static struct level level_below(const struct builder *builder, const struct group *group)
{
	struct level level = { 0 };

	if (!builder->outline->inverted)
		return children_of(builder, group->members->at);
	for (size_t i = 0; i < group->count; i++) {
		struct member member = group->members[i];

		member.at = builder->tree->nodes.items[member.at].parent;
		if (member.at != CALLTREE_ROOT)
			vec_push(&level.members, member);
	}
	group_members(builder, &level);
	return level;
}

static bool is_installed(const struct builder *builder, const struct group *group)
{
	return calltree_label(builder->tree, group->row.label)->installed;
}

static bool passes_on(const struct builder *builder, const struct group *group,
		      const struct level *below)
{
	const struct outline *outline = builder->outline;
	uint64_t passed = below->groups.len ? weight_of(outline, &below->groups.items->row) : 0;

	return is_installed(builder, group) && passed >= outline->least &&
	       (double)passed >= PASSED_SHARE * (double)weight_of(outline, &group->row);
}

/* The levels below `group` and below each next frame, for as long as those pass the call on. */
static void follow_chain(const struct builder *builder, const struct group *group, level_vec *out)
{
	for (;;) {
		struct level below = level_below(builder, group);

		if (!passes_on(builder, group, &below)) {
			level_deinit(&below);
			return;
		}
		vec_push(out, below);
		group = below.groups.items;
	}
}

/* Makes `row` stand for the chain, and gives all that its frames call besides each other. */
static struct level fold_chain(const struct builder *builder, const level_vec *chain,
			       struct outline_row *row)
{
	struct level rest = { 0 };

	row->folded = (uint32_t)chain->len;
	VEC_EACH(level, chain) {
		bool goes_on = level < chain->items + chain->len - 1;

		if (goes_on) {
			row->last_label = level->groups.items->row.label;
			row->own += builder->outline->inverted ? 0 : level->groups.items->row.own;
		}
		for (size_t i = goes_on; i < level->groups.len; i++)
			vec_push(&rest.groups, level->groups.items[i]);
	}
	if (rest.groups.len)
		qsort_r(rest.groups.items, rest.groups.len, sizeof(struct group), compare_groups,
			builder->outline);
	return rest;
}

static void add_level(struct builder *builder, const struct level *level, uint32_t depth,
		      bool may_fold);

static void add_group(struct builder *builder, const struct group *group, uint32_t depth,
		      bool may_fold)
{
	struct outline *outline = builder->outline;
	struct outline_row row = group->row;
	const struct call_label *label = calltree_label(builder->tree, row.label);
	level_vec chain = { 0 };

	if (outline->folds && (may_fold || label->hands_over))
		follow_chain(builder, group, &chain);
	struct level below = chain.len >= FOLD_LEAST_FRAMES ? fold_chain(builder, &chain, &row)
							    : level_below(builder, group);

	row.depth = depth;
	vec_push(&outline->rows, row);
	// The function that the user's code called says what the chain below it is for.
	if (depth + 1 != outline->max_depth)
		add_level(builder, &below, depth + 1,
			  outline->inverted || label->installed || label->hands_over ||
				  !label->file);
	level_deinit(&below);
	VEC_EACH(level, &chain)
		level_deinit(level);
	vec_deinit(&chain);
}

static void add_level(struct builder *builder, const struct level *level, uint32_t depth,
		      bool may_fold)
{
	struct outline *outline = builder->outline;
	struct outline_row rest = { .depth = depth };

	VEC_EACH(group, &level->groups) {
		uint64_t weight = weight_of(outline, &group->row);

		if (weight && weight >= outline->least) {
			add_group(builder, group, depth, may_fold);
		} else if (weight) {
			rest.pruned++;
			rest.own += group->row.own;
			rest.total += outline->inverted ? 0 : group->row.total;
		}
	}
	if (rest.pruned)
		vec_push(&outline->rows, rest);
}

void outline_fill(struct outline *outline, const struct calltree *tree)
{
	size_t count = tree->nodes.len;
	AUTO(mem_release) uint32_t *numbers = xcalloc(count, 3 * sizeof(*numbers));
	struct builder builder = { outline, tree, numbers, numbers + count, numbers + 2 * count };
	AUTO(level_deinit) struct level roots = { 0 };

	number_nodes(&builder);
	if (outline->inverted) {
		for (uint32_t id = CALLTREE_ROOT + 1; id < count; id++)
			vec_push(&roots.members, (struct member){ id, id });
		group_members(&builder, &roots);
	} else {
		roots = children_of(&builder, CALLTREE_ROOT);
	}
	add_level(&builder, &roots, 0, !outline->inverted);
}

void outline_deinit(struct outline *outline)
{
	vec_deinit(&outline->rows);
}
