/*
 * What the handler of a snapshot has to work with. It runs in a sandboxed process of its own, which
 * exits after this one answer and is killed after two minutes.
 */
#pragma once

#include "daemon/ipc/snapshot.h"
#include "daemon/reader/model/image.h"

#include <jansson.h>

typedef VEC(struct thread_facts) survey;

struct snapshot {
	struct image *image; /* its interpreter is known */
	struct shelf *shelf;
	const json_t *options; /* from the client, unchecked */
	int blocks_socket;
	int64_t progress_due_ns;

	int pause_socket;
	bool paused, ended_as_asked;
	struct map held; /* the captured_registers of each thread that the pause holds, by tid */
	int64_t may_pause_ns;
	int64_t pauses, paused_ns, longest_pause_ns;
};

/* Adds its findings to `answer`, which may take 16 MiB. answer.c has the table of these. */
typedef bool snapshot_fn(struct snapshot *snapshot, json_t *answer, struct error *err);

/* Replaces `out` by every thread as it is now, in order of tid. Disturbs none. */
MUST_CHECK bool snapshot_survey(struct snapshot *snapshot, survey *out, struct error *err);
const struct thread_facts *survey_find(const survey *threads, pid_t tid);
/* Whether that thread, or every thread, stayed off the CPU from one survey to the other. */
bool survey_thread_was_still(const survey *before, const survey *after, pid_t tid);
bool survey_was_still(const survey *before, const survey *after);

/*
 * Holds the threads that run, for `most_ns` or PAUSE_MAX_NS at most. A sleeper is never disturbed:
 * if it wakes, it is held
 * only in a recorded process. Returns once none runs or some will
 * not stop, so check with two surveys what matters. Waits first if the last pause was too recent.
 * False if threads cannot be stopped: the client forbade it, or a debugger has the process.
 */
bool snapshot_pause(struct snapshot *snapshot, int64_t most_ns);
/* False unless a pause had lasted until now. The client is told of all pauses. */
bool snapshot_resume(struct snapshot *snapshot);
/* NULL unless the present pause holds that thread. */
const struct captured_registers *snapshot_held(struct snapshot *snapshot, pid_t tid);

/* Tells the client how many objects have been read. It may be called as often as is convenient. */
void snapshot_tell_progress(struct snapshot *snapshot, uint64_t objects);

/* A JSON string of a target's text, which need not be valid UTF-8. */
json_t *snapshot_text(const char *text);
/* A frame at that line. One in a notebook's cell has its text, which no client could find. */
json_t *snapshot_frame(const struct objects *objects, const struct code *code, int32_t line);
