#include "cli/model/snapshot.h"

static const struct shape_member id_shape[] = {
	{ .key = "", .kind = SHAPE_INTEGER },
	{ 0 },
};

static const struct shape_member variable_shape[] = {
	{ SHAPE_VALUE(snapshot_variable, name) },
	{ SHAPE_VALUE(snapshot_variable, value) },
	{ SHAPE_VALUE(snapshot_variable, argument) },
	{ 0 },
};

static const struct shape_member frame_shape[] = {
	{ SHAPE_WHOLE(snapshot_frame, json) },
	{ SHAPE_VALUE(snapshot_frame, function) },
	{ SHAPE_VALUE(snapshot_frame, file) },
	{ SHAPE_VALUE(snapshot_frame, library), .optional = true },
	{ SHAPE_VALUE(snapshot_frame, source), .optional = true },
	{ SHAPE_VALUE(snapshot_frame, line) },
	{ SHAPE_HAS(snapshot_frame, is_native, "library") },
	{ SHAPE_VALUE(snapshot_frame, asyncio), .optional = true },
	{ SHAPE_VALUE(snapshot_frame, gevent), .optional = true },
	{ SHAPE_VEC(snapshot_frame, locals, variable_shape), .optional = true },
	{ 0 },
};

static const struct shape_member stack_shape[] = {
	{ SHAPE_WHOLE(snapshot_stack, json) },
	{ SHAPE_AT(snapshot_stack, frames, ""), SHAPE_ITEMS(snapshot_stack, frames, frame_shape) },
	{ 0 },
};

static const struct shape_member owner_shape[] = {
	{ SHAPE_VALUE(snapshot_owner, tid), .optional = true },
	{ SHAPE_VALUE(snapshot_owner, evidence) },
	{ SHAPE_VALUE(snapshot_owner, through), .optional = true },
	{ SHAPE_STRUCT(snapshot_owner, frame, frame_shape), .optional = true },
	{ 0 },
};

static const struct shape_member blocker_shape[] = {
	{ SHAPE_WHOLE(snapshot_blocker, json) },
	{ SHAPE_VALUE(snapshot_blocker, type) },
	{ SHAPE_VALUE(snapshot_blocker, address), .optional = true },
	{ SHAPE_VALUE(snapshot_blocker, timeout) },
	{ SHAPE_HAS(snapshot_blocker, can_be_owned, "owner") },
	{ SHAPE_STRUCT(snapshot_blocker, owner, owner_shape), .optional = true },
	{ 0 },
};

static const struct shape_member thread_shape[] = {
	{ SHAPE_WHOLE(snapshot_thread, json) },
	{ SHAPE_VALUE(snapshot_thread, tid) },
	{ SHAPE_VALUE(snapshot_thread, stack) },
	{ SHAPE_VALUE(snapshot_thread, name), .optional = true },
	{ SHAPE_VALUE(snapshot_thread, os_name), .optional = true },
	{ SHAPE_VALUE(snapshot_thread, state) },
	{ SHAPE_VALUE(snapshot_thread, reason), .optional = true },
	{ SHAPE_VALUE(snapshot_thread, certainty) },
	{ SHAPE_VALUE(snapshot_thread, state_s), .optional = true },
	{ SHAPE_HAS(snapshot_thread, has_state_s, "state_s") },
	{ SHAPE_VALUE(snapshot_thread, cpu_s) },
	{ SHAPE_VALUE(snapshot_thread, holds_gil) },
	{ SHAPE_VALUE(snapshot_thread, cut), .optional = true },
	{ SHAPE_VALUE(snapshot_thread, native_failed), .optional = true },
	{ SHAPE_STRUCT(snapshot_thread, waits_for, blocker_shape), .optional = true },
	{ 0 },
};

static const struct shape_member deadlock_shape[] = {
	{ SHAPE_VALUE(snapshot_deadlock, evidence) },
	{ SHAPE_VEC(snapshot_deadlock, tids, id_shape) },
	{ 0 },
};

static const struct shape_member task_shape[] = {
	{ SHAPE_WHOLE(snapshot_task, json) },
	{ SHAPE_VALUE(snapshot_task, name) },
	{ SHAPE_VALUE(snapshot_task, state) },
	{ SHAPE_VALUE(snapshot_task, awaits), .optional = true },
	{ SHAPE_VALUE(snapshot_task, stack) },
	{ SHAPE_VALUE(snapshot_task, waited_s), .optional = true },
	{ SHAPE_HAS(snapshot_task, has_waited_s, "waited_s") },
	{ SHAPE_VALUE(snapshot_task, due_in_s), .optional = true },
	{ SHAPE_HAS(snapshot_task, has_due_in_s, "due_in_s") },
	{ SHAPE_VEC(snapshot_task, children, id_shape), .optional = true },
	{ 0 },
};

static const struct shape_member row_shape[] = {
	{ SHAPE_VALUE(snapshot_row, type) },
	{ SHAPE_VALUE(snapshot_row, count) },
	{ SHAPE_VALUE(snapshot_row, bytes) },
	{ SHAPE_VALUE(snapshot_row, tracked_count) },
	{ 0 },
};

static const struct shape_member holder_shape[] = {
	{ SHAPE_VALUE(snapshot_holder, path) },
	{ SHAPE_VALUE(snapshot_holder, kind) },
	{ SHAPE_VALUE(snapshot_holder, type) },
	{ SHAPE_VALUE(snapshot_holder, retained_bytes) },
	{ SHAPE_VALUE(snapshot_holder, count) },
	{ SHAPE_VALUE(snapshot_holder, other_references) },
	{ 0 },
};

static const struct shape_member kept_shape[] = {
	{ SHAPE_VALUE(snapshot_kept, path) },		{ SHAPE_VALUE(snapshot_kept, item_type) },
	{ SHAPE_VALUE(snapshot_kept, bytes) },		{ SHAPE_VALUE(snapshot_kept, count) },
	{ SHAPE_VALUE(snapshot_kept, recycled_count) }, { 0 },
};

static const struct shape_member sampled_stack_shape[] = {
	{ SHAPE_VEC(snapshot_sampled_stack, frames, frame_shape) },
	{ SHAPE_VEC(snapshot_sampled_stack, holders, kept_shape) },
	{ 0 },
};

static const struct shape_member process_shape[] = {
	{ SHAPE_VALUE(snapshot, pid) },
	{ SHAPE_VALUE(snapshot, uid) },
	{ SHAPE_VALUE(snapshot, start_ns) },
	{ SHAPE_VALUE(snapshot, time_ns) },
	{ SHAPE_VALUE(snapshot, pauses) },
	{ SHAPE_VALUE(snapshot, command) },
	{ SHAPE_VALUE(snapshot, directory) },
	{ SHAPE_VALUE(snapshot, python) },
	{ SHAPE_VALUE(snapshot, paused_s) },
	{ SHAPE_VALUE(snapshot, own_root) },
	{ 0 },
};

static const struct shape_member dump_shape[] = {
	{ SHAPE_VEC(snapshot, stacks, stack_shape) },
	{ SHAPE_VEC(snapshot, threads, thread_shape) },
	{ SHAPE_VEC(snapshot, deadlocks, deadlock_shape) },
	{ SHAPE_AT(snapshot, tasks, "greenlets"), SHAPE_ITEMS(snapshot, tasks, task_shape),
	  .optional = true },
	{ SHAPE_VALUE(snapshot, complete), .optional = true },
	{ SHAPE_VALUE(snapshot, gil) },
	{ SHAPE_VALUE(snapshot, locals_cut), .optional = true },
	{ 0 },
};

static const struct shape_member tasks_shape[] = {
	{ SHAPE_VEC(snapshot, stacks, stack_shape) },
	{ SHAPE_VEC(snapshot, tasks, task_shape) },
	{ SHAPE_VALUE(snapshot, asyncio) },
	{ SHAPE_VALUE(snapshot, gevent), .optional = true },
	{ SHAPE_VALUE(snapshot, complete) },
	{ 0 },
};

static const struct shape_member census_shape[] = {
	{ SHAPE_VEC(snapshot, rows, row_shape) },
	{ SHAPE_VALUE(snapshot, identity) },
	{ SHAPE_VALUE(snapshot, duration_s) },
	{ SHAPE_VALUE(snapshot, allocated_bytes), .optional = true },
	{ SHAPE_VALUE(snapshot, doubtful_bytes) },
	{ SHAPE_VALUE(snapshot, running) },
	{ SHAPE_VALUE(snapshot, guessed) },
	{ SHAPE_VALUE(snapshot, unfinished) },
	{ 0 },
};

static const struct shape_member holders_shape[] = {
	{ SHAPE_VEC(snapshot, holders, holder_shape) },
	{ SHAPE_VEC(snapshot, sampled_stacks, sampled_stack_shape), .optional = true },
	{ SHAPE_VALUE(snapshot, torn_count) },
	{ SHAPE_VALUE(snapshot, identity) },
	{ SHAPE_VALUE(snapshot, duration_s) },
	{ SHAPE_VALUE(snapshot, doubtful_bytes) },
	{ SHAPE_VALUE(snapshot, running) },
	{ SHAPE_VALUE(snapshot, guessed) },
	{ 0 },
};

static const struct shape_member cgroup_shape[] = {
	{ SHAPE_WHOLE(snapshot_cgroup, json) },
	{ SHAPE_VALUE(snapshot_cgroup, used_bytes) },
	{ SHAPE_VALUE(snapshot_cgroup, limit_bytes), .optional = true },
	{ 0 },
};

static const struct shape_member usage_shape[] = {
	{ SHAPE_VALUE(snapshot_usage, pss_bytes) },
	{ SHAPE_VALUE(snapshot_usage, rss_bytes) },
	{ SHAPE_VALUE(snapshot_usage, object_bytes) },
	{ SHAPE_VALUE(snapshot_usage, other_heap_bytes) },
	{ SHAPE_VALUE(snapshot_usage, pymalloc_free_bytes) },
	{ SHAPE_VALUE(snapshot_usage, mimalloc_free_bytes) },
	{ SHAPE_VALUE(snapshot_usage, malloc_free_bytes) },
	{ SHAPE_VALUE(snapshot_usage, unshared_bytes) },
	{ SHAPE_VALUE(snapshot_usage, stack_bytes) },
	{ SHAPE_VALUE(snapshot_usage, file_bytes) },
	{ SHAPE_VALUE(snapshot_usage, swap_bytes) },
	{ SHAPE_VALUE(snapshot_usage, unexplained_bytes) },
	{ SHAPE_VALUE(snapshot_usage, parent_denied), .optional = true },
	{ SHAPE_VALUE(snapshot_usage, pss_is_bound) },
	{ SHAPE_STRUCT(snapshot_usage, cgroup, cgroup_shape), .optional = true },
	{ 0 },
};

static const struct shape_member memory_shape[] = {
	{ SHAPE_AT(snapshot, usage, ""), .kind = SHAPE_OBJECT, .members = usage_shape },
	{ SHAPE_VALUE(snapshot, duration_s) },
	{ SHAPE_VALUE(snapshot, guessed) },
	{ SHAPE_VALUE(snapshot, unfinished) },
	{ 0 },
};

static const struct {
	const char *name;
	const struct shape_member *shape;
} kinds[] = {
	[SNAPSHOT_DUMP] = { "dump", dump_shape },
	[SNAPSHOT_TASKS] = { "tasks", tasks_shape },
	[SNAPSHOT_CENSUS] = { "census", census_shape },
	[SNAPSHOT_HOLDERS] = { "holders", holders_shape },
	[SNAPSHOT_MEMORY] = { "memory", memory_shape },
};

bool snapshot_decode(enum snapshot_kind kind, json_t *answer, struct snapshot *out,
		     struct error *err)
{
	const char *failure = json_string_value(json_object_get(answer, "error"));
	struct snapshot snapshot = { 0 };

	if (failure)
		return fail(err, ERR_INVALID, "%s", failure);
	if (!json_is_object(answer))
		return fail(err, ERR_INVALID, "the answer is damaged");
	if (!shape_decode(process_shape, answer, &snapshot, &snapshot.memory, err) ||
	    !shape_decode(kinds[kind].shape, answer, &snapshot, &snapshot.memory, err)) {
		snapshot_deinit(&snapshot);
		return wrap(err, "the answer is damaged");
	}
	snapshot.json = json_incref(answer);
	*out = snapshot;
	return true;
}

void snapshot_deinit(struct snapshot *snapshot)
{
	shape_memory_deinit(&snapshot->memory);
	json_decref(snapshot->json);
	*snapshot = (struct snapshot){ 0 };
}

void snapshot_vec_deinit(snapshot_vec *snapshots)
{
	VEC_EACH(snapshot, snapshots)
		snapshot_deinit(snapshot);
	vec_deinit(snapshots);
}

const char *snapshot_kind_name(enum snapshot_kind kind)
{
	return kinds[kind].name;
}

const struct snapshot_stack *snapshot_stack(const struct snapshot *snapshot, int64_t index)
{
	static const struct snapshot_stack empty;

	return (size_t)index < snapshot->stacks.len ? &snapshot->stacks.items[index] : &empty;
}
