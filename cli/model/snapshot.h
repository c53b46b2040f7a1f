/*
 * One process's answer to `dump`, `tasks` or `census`. profd-protocol(7) describes the members.
 * Their types have been checked, but their values come from the target and may be nonsense.
 */
#pragma once

#include "cli/model/shape.h"

enum snapshot_kind {
	SNAPSHOT_DUMP,
	SNAPSHOT_TASKS,
	SNAPSHOT_CENSUS,
	SNAPSHOT_HOLDERS,
	SNAPSHOT_MEMORY,
};

struct snapshot_variable {
	const char *name, *value;
	bool argument;
};

struct snapshot_frame {
	json_t *json;
	const char *function, *file, *library;
	const char *source; /* of the line, where it is in no file */
	int64_t line;
	bool is_native, asyncio, gevent;
	VEC(struct snapshot_variable) locals;
};

struct snapshot_stack {
	json_t *json;
	VEC(struct snapshot_frame) frames;
};

struct snapshot_owner {
	int64_t tid;
	const char *evidence; /* It is empty if the owner is unknown. */
	const char *through;
	struct snapshot_frame frame;
};

struct snapshot_blocker {
	json_t *json; /* It is NULL if the thread waits for nothing that is known. */
	const char *type, *address;
	bool timeout, can_be_owned;
	struct snapshot_owner owner;
};

struct snapshot_thread {
	json_t *json;
	int64_t tid, stack;
	const char *name, *os_name, *state, *reason, *certainty;
	double state_s, cpu_s;
	bool has_state_s, holds_gil, cut, native_failed;
	struct snapshot_blocker waits_for;
};

struct snapshot_deadlock {
	const char *evidence;
	VEC(int64_t) tids;
};

struct snapshot_task {
	json_t *json;
	const char *name, *state, *awaits;
	int64_t stack;
	double waited_s, due_in_s;
	bool has_waited_s, has_due_in_s;
	VEC(int64_t) children; /* A task's id is its index plus one. */
};

typedef VEC(struct snapshot_task) snapshot_task_vec;

struct snapshot_row {
	const char *type;
	int64_t count, bytes, tracked_count;
};

struct snapshot_holder {
	const char *path, *kind, *type;
	int64_t retained_bytes, count, other_references;
};

/* Sampled blocks that one place keeps in items of one type. */
struct snapshot_kept {
	const char *path; /* It is empty for blocks that belong to no object. */
	const char *item_type;
	int64_t bytes, count, recycled_count;
};

struct snapshot_sampled_stack {
	VEC(struct snapshot_frame) frames; /* The leaf comes first. */
	VEC(struct snapshot_kept) holders;
};

struct snapshot_cgroup {
	json_t *json; /* It is NULL if the cgroup is unknown. */
	int64_t used_bytes, limit_bytes;
};

struct snapshot_usage {
	int64_t pss_bytes, rss_bytes, object_bytes, other_heap_bytes;
	int64_t pymalloc_free_bytes, mimalloc_free_bytes, malloc_free_bytes;
	int64_t unshared_bytes, stack_bytes, file_bytes, swap_bytes, unexplained_bytes;
	bool parent_denied, pss_is_bound;
	struct snapshot_cgroup cgroup;
};

struct snapshot {
	json_t *json; /* This is the answer as it came, which --json passes on. */
	shape_memory memory;

	int64_t pid, uid, start_ns, time_ns, pauses;
	const char *command, *directory, *python;
	double paused_s;
	bool own_root;

	/* Threads and tasks share their stacks. See snapshot_stack(). */
	VEC(struct snapshot_stack) stacks;

	/* Only a dump has these. */
	VEC(struct snapshot_thread) threads;
	VEC(struct snapshot_deadlock) deadlocks;
	bool gil, locals_cut;

	/* Only a snapshot of tasks has these; and a dump its suspended greenlets, as tasks. */
	snapshot_task_vec tasks;
	bool asyncio, gevent, complete;

	/* Only holders have these. */
	VEC(struct snapshot_holder) holders;
	VEC(struct snapshot_sampled_stack) sampled_stacks;
	int64_t torn_count;

	/* A census has rows, and shares the rest with holders. */
	VEC(struct snapshot_row) rows;
	const char *identity;
	double duration_s, allocated_bytes, doubtful_bytes;
	bool running, guessed, unfinished;

	/* A snapshot of memory has this, with the duration and the flags of a census. */
	struct snapshot_usage usage;
};

typedef VEC(struct snapshot) snapshot_vec;

/* The snapshot takes a reference of its own to `answer`. An answer that is an error fails. */
MUST_CHECK bool snapshot_decode(enum snapshot_kind kind, json_t *answer, struct snapshot *out,
				struct error *err);
void snapshot_deinit(struct snapshot *snapshot);
void snapshot_vec_deinit(snapshot_vec *snapshots);

/* Returns the name that the protocol has for the kind. */
const char *snapshot_kind_name(enum snapshot_kind kind);
/* Returns the stack of a thread or a task, or an empty one if the index is out of range. */
const struct snapshot_stack *snapshot_stack(const struct snapshot *snapshot, int64_t index);
