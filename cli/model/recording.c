#include "cli/model/recording.h"

#include "common/base/intern.h"

static const struct shape_member note_shape[] = {
	{ .key = "", .kind = SHAPE_TEXT },
	{ 0 },
};

static const struct shape_member process_shape[] = {
	{ SHAPE_WHOLE(recording_process, json) },
	{ SHAPE_VALUE(recording_process, pid), .optional = true },
	{ SHAPE_VALUE(recording_process, python), .optional = true },
	{ SHAPE_VALUE(recording_process, alive), .optional = true },
	{ 0 },
};

static const struct shape_member event_shape[] = {
	{ SHAPE_VALUE(recording_event, name), .optional = true },
	{ SHAPE_VALUE(recording_event, reason), .optional = true },
	{ SHAPE_VALUE(recording_event, time_ns), .optional = true },
	{ SHAPE_VALUE(recording_event, start_ns), .optional = true },
	{ SHAPE_VALUE(recording_event, end_ns), .optional = true },
	{ SHAPE_VALUE(recording_event, step_ns), .optional = true },
	{ SHAPE_VALUE(recording_event, summed), .optional = true },
	{ 0 },
};

static const struct shape_member dump_shape[] = {
	{ SHAPE_WHOLE(recording_dump, json) },
	{ SHAPE_VALUE(recording_dump, file), .optional = true },
	{ SHAPE_VALUE(recording_dump, slot), .optional = true },
	{ SHAPE_VALUE(recording_dump, time_ns), .optional = true },
	{ SHAPE_VALUE(recording_dump, live_bytes), .optional = true },
	{ SHAPE_VALUE(recording_dump, live_count), .optional = true },
	{ 0 },
};

static const struct shape_member container_shape[] = {
	{ SHAPE_VALUE(recording_container, start_ns), .optional = true },
	{ SHAPE_VALUE(recording_container, end_ns), .optional = true },
	{ SHAPE_AT(recording_container, labels, "labels"), .kind = SHAPE_JSON },
	{ 0 },
};

static const struct shape_member samples_shape[] = {
	{ SHAPE_VALUE(recording_samples, taken), .optional = true },
	{ SHAPE_AT(recording_samples, lost, "lost"), .kind = SHAPE_JSON },
	{ 0 },
};

static const struct shape_member fleet_shape[] = {
	{ SHAPE_VALUE(recording_fleet, hosts), .optional = true },
	{ SHAPE_VALUE(recording_fleet, shards), .optional = true },
	{ SHAPE_VALUE(recording_fleet, missing_shards), .optional = true },
	{ 0 },
};

static const struct shape_member recording_shape[] = {
	{ SHAPE_WHOLE(recording, json) },
	{ SHAPE_VALUE(recording, id), .optional = true },
	{ SHAPE_VALUE(recording, pid), .optional = true },
	{ SHAPE_VALUE(recording, only_pid), .optional = true },
	{ SHAPE_VALUE(recording, generation), .optional = true },
	{ SHAPE_VALUE(recording, start_ns), .optional = true },
	{ SHAPE_VALUE(recording, end_ns), .optional = true },
	{ SHAPE_VALUE(recording, windows_since_ns), .optional = true },
	{ SHAPE_VALUE(recording, rate_hz), .optional = true },
	{ SHAPE_VALUE(recording, threads), .optional = true },
	{ SHAPE_VALUE(recording, restarts), .optional = true },
	{ SHAPE_VALUE(recording, stored_bytes), .optional = true },
	{ SHAPE_VALUE(recording, bad_exits), .optional = true },
	{ SHAPE_VALUE(recording, last_bad_exit_ns), .optional = true },
	{ SHAPE_VALUE(recording, name), .optional = true },
	{ SHAPE_VALUE(recording, state), .optional = true },
	{ SHAPE_VALUE(recording, command), .optional = true },
	{ SHAPE_VALUE(recording, python), .optional = true },
	{ SHAPE_VALUE(recording, host), .optional = true },
	{ SHAPE_VALUE(recording, file), .optional = true },
	{ SHAPE_VALUE(recording, unit), .optional = true },
	{ SHAPE_VALUE(recording, cgroup), .optional = true },
	{ SHAPE_VALUE(recording, container), .optional = true },
	{ SHAPE_VALUE(recording, pod), .optional = true },
	{ SHAPE_VALUE(recording, rule), .optional = true },
	{ SHAPE_VALUE(recording, trigger), .optional = true },
	{ SHAPE_VALUE(recording, trigger_reason), .optional = true },
	{ SHAPE_VALUE(recording, socket), .optional = true },
	{ SHAPE_VALUE(recording, current_rate_hz), .optional = true },
	{ SHAPE_VALUE(recording, max_overhead_percent), .optional = true },
	{ SHAPE_VALUE(recording, cost), .optional = true },
	{ SHAPE_VALUE(recording, heap), .optional = true },
	{ SHAPE_VALUE(recording, native), .optional = true },
	{ SHAPE_VALUE(recording, timeline), .optional = true },
	{ SHAPE_VALUE(recording, launched), .optional = true },
	{ SHAPE_HAS(recording, has_cost, "cost") },
	{ SHAPE_HAS(recording, has_gaps, "gaps") },
	{ SHAPE_HAS(recording, has_windows, "windows") },
	{ SHAPE_HAS(recording, is_fleet, "fleet") },
	{ SHAPE_HAS(recording, is_dumps, "dumps") },
	{ SHAPE_AT(recording, labels, "labels"), .kind = SHAPE_JSON },
	{ SHAPE_STRUCT(recording, samples, samples_shape), .optional = true },
	{ SHAPE_STRUCT(recording, fleet, fleet_shape), .optional = true },
	{ SHAPE_VEC(recording, processes, process_shape), .optional = true },
	{ SHAPE_VEC(recording, containers, container_shape), .optional = true },
	{ SHAPE_VEC(recording, marks, event_shape), .optional = true },
	{ SHAPE_VEC(recording, windows, event_shape), .optional = true },
	{ SHAPE_VEC(recording, gaps, event_shape), .optional = true },
	{ SHAPE_VEC(recording, damaged, event_shape), .optional = true },
	{ SHAPE_VEC(recording, detail, event_shape), .optional = true },
	{ SHAPE_VEC(recording, dumps, dump_shape), .optional = true },
	{ SHAPE_VEC(recording, notes, note_shape), .optional = true },
	{ 0 },
};

bool recording_decode(json_t *json, struct recording **out, struct error *err)
{
	struct recording recording = { .references = 1 };

	if (!json_is_object(json))
		return fail(err, ERR_INVALID, "the daemon's reply describes no recording");
	if (!shape_decode(recording_shape, json, &recording, &recording.memory, err)) {
		shape_memory_deinit(&recording.memory);
		return wrap(err, "the daemon's description of a recording");
	}
	json_incref(json);
	*out = xmemdup(&recording, sizeof(recording));
	return true;
}

struct recording *recording_adopt(json_t *json)
{
	struct recording recording = { .references = 1 };

	shape_salvage(recording_shape, json, &recording, &recording.memory);
	return xmemdup(&recording, sizeof(recording));
}

struct recording *recording_retain(struct recording *recording)
{
	if (recording)
		recording->references++;
	return recording;
}

void recording_release(struct recording **recording)
{
	if (*recording && --(*recording)->references == 0) {
		shape_memory_deinit(&(*recording)->memory);
		json_decref((*recording)->json);
		free(*recording);
	}
	*recording = NULL;
}

void recording_vec_deinit(recording_vec *recordings)
{
	VEC_EACH(recording, recordings)
		recording_release(recording);
	vec_deinit(recordings);
}

const struct recording_process *recording_find_process(const struct recording *recording,
						       int32_t pid)
{
	VEC_EACH(process, &recording->processes)
		if (process->pid == pid)
			return process;
	return NULL;
}

const char *recording_label(const struct recording *recording, const char *name)
{
	return json_string_value(json_object_get(recording->labels, name)) ?: "";
}

static void keep_shared(json_t *labels, const json_t *other)
{
	const char *key;
	json_t *value;
	void *spare;

	json_object_foreach_safe(labels, spare, key, value)
	{
		if (!json_equal(value, json_object_get(other, key)))
			json_object_del(labels, key);
	}
}

json_t *recording_container_labels(const struct recording *recording, int64_t start_ns,
				   int64_t end_ns)
{
	json_t *labels = NULL;

	VEC_EACH(run, &recording->containers) {
		if (run->start_ns > end_ns || (run->end_ns && run->end_ns <= start_ns))
			continue;
		if (!labels) {
			labels = json_object();
			json_object_update(labels, run->labels);
		}
		keep_shared(labels, run->labels);
	}
	return labels ?: json_object();
}

json_t *recording_labels_during(const struct recording *recording, int64_t start_ns, int64_t end_ns)
{
	json_t *labels = recording_container_labels(recording, start_ns, end_ns);

	json_object_update(labels, recording->labels);
	return labels;
}

/* Appends to the list under that key, which is made if need be, unless the item is in it. */
static void add_once(json_t *description, const char *key, json_t *item)
{
	if (!json_is_array(json_object_get(description, key)))
		json_object_set_new(description, key, json_array());
	json_t *list = json_object_get(description, key);

	for (size_t i = 0; i < json_array_size(list); i++)
		if (json_equal(json_array_get(list, i), item))
			return;
	json_array_append(list, item);
}

void recording_add_damage(json_t *description, int64_t start_ns, int64_t end_ns)
{
	json_t *span = json_pack("{s:I, s:I}", "start_ns", (json_int_t)start_ns, "end_ns",
				 (json_int_t)end_ns);

	add_once(description, "damaged", span);
	json_decref(span);
}

/* There may be tens of thousands, so they are not compared each with each. */
static void join_windows(json_t *description, const struct recording *other)
{
	AUTO(intern_deinit) struct intern seen = { 0 };
	json_t *lists[] = { json_object_get(description, "windows"),
			    json_object_get(other->json, "windows") };
	int64_t since_ns = lists[0] && lists[1] ? other->windows_since_ns : INT64_MAX;
	json_t *joined = json_array(), *item;
	size_t index;

	for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
		json_array_foreach(lists[i], index, item) {
			AUTO(mem_release)
			char *text = json_dumps(item, JSON_SORT_KEYS | JSON_ENCODE_ANY);

			if (intern_add(&seen, text, strlen(text)) == json_array_size(joined))
				json_array_append(joined, item);
		}
	}
	json_object_set_new(description, "windows", joined);
	if (since_ns > json_integer_value(json_object_get(description, "windows_since_ns")))
		json_object_set_new(description, "windows_since_ns", json_integer(since_ns));
}

void recording_join(json_t *description, const struct recording *other)
{
	static const char *const lists[] = { "marks", "processes", "notes", "damaged" };
	json_t *item;
	size_t index;

	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		json_array_foreach(json_object_get(other->json, lists[i]), index, item)
			add_once(description, lists[i], item);
	join_windows(description, other);
	keep_shared(json_object_get(description, "labels"), other->labels);
	if (!json_equal(json_object_get(description, "host"), json_object_get(other->json, "host")))
		json_object_del(description, "host");
	json_object_del(description, "only_pid");
	json_object_del(description, "cost");
	json_object_del(description, "gaps");
	json_object_del(description, "containers");
}
