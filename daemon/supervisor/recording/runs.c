#include "daemon/supervisor/recording/runs.h"

#include "common/base/text.h"

#define RUNS_MAX 32

static void join_oldest(container_run_vec *runs)
{
	struct container_run *first = &runs->items[0], *second = &runs->items[1];

	container_keep_shared(&second->container, &first->container);
	second->start_ns = MIN(first->start_ns, second->start_ns);
	second->end_ns = first->end_ns && second->end_ns ? MAX(first->end_ns, second->end_ns) : 0;
	container_deinit(&first->container);
	memmove(first, second, --runs->len * sizeof(*first));
}

void runs_note(container_run_vec *runs, const struct container *container, int64_t start_ns)
{
	VEC_EACH(run, runs) {
		if (run->end_ns || !container_same_name(&run->container, container))
			continue;
		if (text_equal(container_get(&run->container, CONTAINER_ID),
			       container_get(container, CONTAINER_ID))) {
			run->start_ns = MIN(run->start_ns, start_ns);
			// containerd may have been slow to tell the image.
			if (container->fields[CONTAINER_IMAGE])
				container_set(&run->container, CONTAINER_IMAGE,
					      container->fields[CONTAINER_IMAGE]);
			return;
		}
		run->end_ns = MAX(start_ns, run->start_ns);
	}
	if (runs->len >= RUNS_MAX)
		join_oldest(runs);
	vec_push(runs, (struct container_run){ container_copy(container), .start_ns = start_ns });
}

struct container runs_shared(const container_run_vec *runs)
{
	if (!runs->len)
		return (struct container){ 0 };
	struct container shared = container_copy(&runs->items[0].container);

	VEC_EACH(run, runs)
		container_keep_shared(&shared, &run->container);
	return shared;
}

bool runs_have_container(const container_run_vec *runs)
{
	VEC_EACH(run, runs)
		if (run->container.fields[CONTAINER_NAME])
			return true;
	return false;
}

void runs_deinit(container_run_vec *runs)
{
	VEC_EACH(run, runs)
		container_deinit(&run->container);
	vec_deinit(runs);
}

json_t *runs_to_json(const container_run_vec *runs)
{
	json_t *list = json_array();

	VEC_EACH(run, runs)
		json_array_append_new(
			list, json_pack("{s:I, s:o*, s:o}", "start_ns", (json_int_t)run->start_ns,
					"end_ns", run->end_ns ? json_integer(run->end_ns) : NULL,
					"labels", container_to_labels(&run->container)));
	return list;
}

void runs_from_json(container_run_vec *runs, const json_t *json)
{
	json_t *item;
	size_t i;

	json_array_foreach(json, i, item)
		vec_push(runs, (struct container_run){
				       container_from_labels(json_object_get(item, "labels")),
				       json_integer_value(json_object_get(item, "start_ns")),
				       json_integer_value(json_object_get(item, "end_ns")) });
}
