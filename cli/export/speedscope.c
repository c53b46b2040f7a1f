/* speedscope's JSON: each distinct stack once, with its weight. Their order is not that of time. */
#include "cli/export/amount.h"
#include "cli/export/calltree.h"
#include "cli/export/export.h"
#include "cli/query/facts.h"

#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

static json_t *frames_of(const struct calltree *tree)
{
	json_t *frames = json_array();

	for (uint32_t id = 0; id < intern_count(&tree->labels); id++) {
		const struct call_label *label = calltree_label(tree, id);
		json_t *frame = json_pack("{s:s}", "name", calltree_string(tree, label->name));

		if (label->file)
			json_object_set_new(frame, "file",
					    json_string(calltree_string(tree, label->file)));
		if (label->line)
			json_object_set_new(frame, "line", json_integer(label->line));
		json_array_append_new(frames, frame);
	}
	return frames;
}

/* The lists of one profile, which owns them. */
struct lists {
	json_t *samples, *weights;
};

static json_t *profile_create(const char *name, metric_id metric, uint64_t total,
			      struct lists lists)
{
	return json_pack("{s:s, s:o, s:s, s:i, s:I, s:o, s:o}", "type", "sampled", "name",
			 fact_string(name), "unit",
			 metric_info(metric)->unit == UNIT_COUNT ? "none" : amount_unit(metric),
			 "startValue", 0, "endValue", (json_int_t)total, "samples", lists.samples,
			 "weights", lists.weights);
}

/* Appends the labels below `depth`, root first, and returns the node at that depth. */
static uint32_t add_path(json_t *path, const struct calltree *tree, uint32_t id, uint32_t depth)
{
	const struct call_node *node = &tree->nodes.items[id];

	if (node->depth == depth)
		return id;
	uint32_t top = add_path(path, tree, node->parent, depth);

	json_array_append_new(path, json_integer(node->label));
	return top;
}

/* One for the whole tree or, by thread or process, one for each. */
static json_t *profiles_of(const struct calltree *tree, metric_id metric)
{
	uint32_t depth = !grouping_is_code(tree->by) && tree->nodes.len > 1;
	AUTO(mem_release) struct lists *lists_of = xcalloc(tree->nodes.len, sizeof(*lists_of));
	json_t *profiles = json_array();

	for (uint32_t id = 0; id < tree->nodes.len; id++) {
		const struct call_node *node = &tree->nodes.items[id];

		if (node->depth == depth) {
			const char *owner =
				calltree_string(tree, calltree_label(tree, node->label)->name);

			lists_of[id] = (struct lists){ json_array(), json_array() };
			json_array_append_new(profiles,
					      profile_create(depth ? owner : amount_title(metric),
							     metric, node->total[0], lists_of[id]));
		} else if (node->own[0]) {
			json_t *path = json_array();
			struct lists lists = lists_of[add_path(path, tree, id, depth)];

			json_array_append_new(lists.samples, path);
			json_array_append_new(lists.weights,
					      json_integer((json_int_t)node->own[0]));
		}
	}
	return profiles;
}

void speedscope_write(FILE *out, const struct answer *answer)
{
	AUTO(calltree_deinit) struct calltree tree;

	calltree_init(&tree, answer->query.by, false);
	tree.label = answer->query.label;
	calltree_add(&tree, answer->profile, answer->query.sort, 0);
	json_t *document = json_pack(
		"{s:s, s:s, s:o, s:{s:o}, s:o}", "$schema", SCHEMA, "exporter",
		"profd@" PROFD_VERSION, "name", fact_string(answer->recording->name), "shared",
		"frames", frames_of(&tree), "profiles", profiles_of(&tree, answer->query.sort));

	json_dumpf(document, out, JSON_COMPACT | JSON_ENSURE_ASCII);
	fputc('\n', out);
	json_decref(document);
}
