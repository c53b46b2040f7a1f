/*
 * What the daemon, a file or the fleet says of a recording. profd-protocol(7) describes the
 * members. One that is missing reads as empty or zero.
 */
#pragma once

#include "cli/model/shape.h"
#include "common/base/text.h"

struct recording_process {
	json_t *json;
	int64_t pid;
	const char *python;
	bool alive;
};

/* This is a mark, which has only a name and a time, or a stretch such as a window or a gap. */
struct recording_event {
	const char *name, *reason;
	int64_t time_ns, start_ns, end_ns, step_ns;
	bool summed; /* The chunks count this window. */
};

typedef VEC(struct recording_event) recording_event_vec;

struct recording_dump {
	json_t *json;
	const char *file;
	int64_t slot, time_ns, live_bytes, live_count;
};

/* One run of a container. It has no end until a successor starts. */
struct recording_container {
	int64_t start_ns, end_ns;
	json_t *labels;
};

struct recording_samples {
	int64_t taken;
	json_t *lost; /* It maps reasons to counts, or is NULL. */
};

struct recording_fleet {
	int64_t hosts, shards, missing_shards;
};

struct recording {
	json_t *json; /* This is the description as it came, which --json and files pass on. */
	shape_memory memory;
	size_t references;

	int64_t id, pid, only_pid, generation, start_ns, end_ns, windows_since_ns;
	int64_t rate_hz, threads, restarts, stored_bytes;
	int64_t bad_exits, last_bad_exit_ns;
	const char *name, *state, *command, *python, *host, *file;
	const char *unit, *cgroup, *container, *pod, *rule, *trigger, *trigger_reason;
	const char *socket; /* Where two daemons are listed, this says whose it is. */
	double current_rate_hz, max_overhead_percent, cost;
	bool heap, native, timeline, launched;
	bool has_cost, has_gaps, has_windows, is_fleet;
	bool is_dumps;	/* Dumps of tracemalloc have live bytes, and no time or process. */
	json_t *labels; /* It maps the user's names to values, or is NULL. */
	struct recording_samples samples;
	struct recording_fleet fleet;
	VEC(struct recording_process) processes;
	recording_event_vec marks, windows, gaps, damaged, detail;
	VEC(struct recording_container) containers;
	VEC(struct recording_dump) dumps;
	VEC(const char *) notes;
};

typedef VEC(struct recording *) recording_vec;

/*
 * Decodes what the daemon sent, and fails if a member is of the wrong type. The recording takes a
 * reference of its own to `json`.
 */
MUST_CHECK bool recording_decode(json_t *json, struct recording **out, struct error *err);
/* Takes over `json`, which may be NULL. A member of the wrong type reads as a missing one. */
struct recording *recording_adopt(json_t *json);

struct recording *recording_retain(struct recording *recording);
void recording_release(struct recording **recording);
void recording_vec_deinit(recording_vec *recordings);

/* Returns NULL unless the pid is one of the recording's CPython processes. */
const struct recording_process *recording_find_process(const struct recording *recording,
						       int32_t pid);

/* The value of a label, or an empty text. */
const char *recording_label(const struct recording *recording, const char *name);

/*
 * The labels that hold for all containers that ran between those times, such as an image that a
 * deploy has since replaced. The caller releases them.
 */
json_t *recording_container_labels(const struct recording *recording, int64_t start_ns,
				   int64_t end_ns);
/* The same, together with the recording's own. */
json_t *recording_labels_during(const struct recording *recording, int64_t start_ns,
				int64_t end_ns);

/* Notes a time whose data could not be read, in a description that is yet to be decoded. */
void recording_add_damage(json_t *description, int64_t start_ns, int64_t end_ns);
/* Makes a description stand for `other` too. Of labels and hosts, only what both share stays. */
void recording_join(json_t *description, const struct recording *other);

/* Whether `windows` has every opening that closed after that time. The chunks count the others. */
static inline bool recording_lists_windows(const struct recording *recording, int64_t since_ns)
{
	return recording->has_windows && recording->windows_since_ns <= since_ns;
}

/* Whether more samples may come. */
static inline bool recording_is_live(const struct recording *recording)
{
	return !text_equal(recording->state, "ended") && !text_equal(recording->state, "saved");
}

/* Whether it gathers whatever runs in a unit, cgroup or container, or matches a rule. */
static inline bool recording_is_service(const struct recording *recording)
{
	return *recording->rule || *recording->unit || *recording->cgroup ||
	       *recording->container || *recording->pod;
}

/* Whether the recording holds nothing but that process and its descendants. */
static inline bool recording_is_all_of(const struct recording *recording, int32_t pid)
{
	return pid == recording->pid && !recording_is_service(recording);
}
