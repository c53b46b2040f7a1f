#include "daemon/snapshot/reader/holders.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "daemon/holders/rows.h"
#include "daemon/snapshot/reader/census.h"
#include "daemon/snapshot/reader/sampled_blocks.h"

/* Leaves time to work out the answer before the reader is killed. */
#define WALKS_MAX_NS (80 * NS_PER_S)

static void on_progress(void *context, uint64_t objects)
{
	snapshot_tell_progress(context, objects);
}

static bool read_graph(struct snapshot *snapshot, struct graph *graph, struct census *census,
		       bool *out_running, struct error *err)
{
	survey before = { 0 }, after = { 0 };
	bool ok = snapshot_survey(snapshot, &before, err) && graph_read(graph, census, err);

	*out_running = !(ok && snapshot_survey(snapshot, &after, NULL) &&
			 survey_was_still(&before, &after));
	vec_deinit(&before);
	vec_deinit(&after);
	return ok && (!*out_running || graph_catch_up(graph, err));
}

/* "Order" stands for "shop.models.Order" too, unless some type has just that name. */
static bool *choose_types(const struct traits_table *table, const char *name)
{
	AUTO(mem_release) char *suffix = xasprintf(".%s", name);
	bool *is_counted = xcalloc(table->all.len, sizeof(*is_counted));
	bool is_exact = false;

	VEC_EACH(traits, &table->all)
		is_exact |= text_equal((*traits)->name, name);
	VEC_EACH(traits, &table->all)
		is_counted[(*traits)->index] = is_exact ? text_equal((*traits)->name, name)
							: text_ends_with((*traits)->name, suffix);
	return is_counted;
}

static json_t *rows_of(const struct holder_rows *rows)
{
	json_t *list = json_array();

	VEC_EACH(row, &rows->all)
		json_array_append_new(list,
				      json_pack("{s:o, s:s, s:o, s:I, s:I, s:I}", "path",
						snapshot_text(row->path), "kind", row->kind, "type",
						snapshot_text(row->type), "retained_bytes",
						(json_int_t)MIN(row->bytes, INT64_MAX), "count",
						(json_int_t)row->count, "other_references",
						(json_int_t)row->other_references));
	return list;
}

static void add_holders(struct graph *graph, const char *type, const struct sampled_blocks *sampled,
			json_t *answer)
{
	AUTO(tree_deinit) struct tree tree = { .graph = graph };
	AUTO(mem_release) bool *is_counted = type ? choose_types(&graph->traits, type) : NULL;
	AUTO(places_deinit) struct places places = { &tree, .is_counted = is_counted };
	AUTO(holder_rows_deinit) struct holder_rows rows = { .places = &places };

	tree_grow(&tree);
	places_choose(&places);
	holder_rows_add_up(&rows);
	json_object_set_new(answer, "holders", rows_of(&rows));
	if (sampled->stacks)
		json_object_set_new(answer, "sampled_stacks", sampled_blocks_trace(sampled, &rows));
}

static bool read_settings(const json_t *settings, const char **out_type, uint32_t *out_objects_max,
			  struct error *err)
{
	json_int_t most = GRAPH_OBJECTS_MAX;

	*out_type = NULL;
	if (settings && (json_unpack((json_t *)settings, "{s?s, s?I}", "type", out_type,
				     "max_objects", &most) ||
			 most < 1 || most > GRAPH_OBJECTS_MAX || (*out_type && !**out_type)))
		return fail(err, ERR_USAGE, "type must be a name, and max_objects from 1 to %d",
			    GRAPH_OBJECTS_MAX);
	*out_objects_max = (uint32_t)most;
	return true;
}

bool holders_answer(struct snapshot *snapshot, json_t *answer, struct error *err)
{
	struct image *image = snapshot->image;
	AUTO(fd_release) int pagemap = channel_open_pagemap(image->channel, image->id);
	AUTO(sampled_blocks_deinit) struct sampled_blocks sampled = { 0 };
	AUTO(census_deinit) struct census census = { 0 };
	int64_t start_ns = clock_monotonic_ns();
	AUTO(graph_deinit)
	struct graph graph = { .order = { .objects = image_objects(image),
					  .files = { image->maps_fd, pagemap },
					  .deadline_ns = start_ns + WALKS_MAX_NS,
					  .probes = &sampled.probes,
					  .progress = on_progress,
					  .context = snapshot } };
	const char *type;
	bool running;

	if (!read_settings(snapshot->options, &type, &graph.order.objects_max, err))
		return false;
	sampled_blocks_receive(&sampled, snapshot->blocks_socket);
	if (!read_graph(snapshot, &graph, &census, &running, err))
		return false;
	add_holders(&graph, type, &sampled, answer);
	census_describe_walk(image, &census, running, clock_monotonic_ns() - start_ns, answer);
	json_object_set_new(answer, "torn_count", json_integer((json_int_t)graph.torn_count));
	return true;
}
