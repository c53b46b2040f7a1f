/*
 * One recording. Callers say what they wish for; recording_step starts, stops and restarts
 * pipelines until that is so.
 */
#pragma once

#include "common/container/finder.h"
#include "daemon/store/store.h"
#include "daemon/supervisor/config/options.h"
#include "daemon/supervisor/process/match.h"
#include "daemon/supervisor/recording/marks.h"
#include "daemon/supervisor/recording/roster.h"
#include "daemon/supervisor/recording/runs.h"
#include "daemon/supervisor/roles/pipeline.h"

#define RECORDING_LATEST_GAPS 32

enum wish {
	WISH_RECORD,
	WISH_PAUSE,
	WISH_END,
	WISH_SUSPEND, /* the daemon is stopping; the next one records again */
};

/* The process that stands for a recording in a list. */
struct headline {
	pid_t pid;
	uint32_t uid;
	char command[COMMAND_BYTES], python[PYTHON_VERSION_BYTES];
};

struct totals {
	uint64_t bytes, taken, lost[CHUNK_HEADER_REASONS];
	uint64_t deaths;
	int64_t last_death_ns; /* the start of the latest chunk that had one */
};

/* One user's part of a recording. */
struct share {
	struct headline headline;
	struct totals totals;
};

/* A time when nothing was sampled. */
struct gap {
	int64_t start_ns, end_ns;
	char reason[128];
	bool unsaved;
};

struct recording {
	sd_event *loop;
	struct store *store;
	struct container_finder *finder;

	int64_t id; /* 0 until it is published; before that nobody sees it and nothing is stored */
	struct options options;
	json_t *lasting_options; /* unless NULL, the options go back to these at revert_ns */
	int64_t revert_ns;
	struct match match;	/* empty for the tree of one process */
	char *rule;		/* the rule that started it, or NULL */
	uint32_t only_uid;	/* unless ANY_UID, the user who started it without being root */
	VEC(uint32_t) starters; /* the users who attached through sudo */
	bool may_hold; /* it was attached to running processes, so it may start with held stops */
	bool keeps_source;
	bool launched; /* it began before its command did */
	/* Its first process has descendants, so it is watched as their launcher if it is refused.
	 */
	bool may_be_launcher;
	char *launcher_refusal; /* why it was refused, once it is watched so; otherwise NULL */
	enum wish wish;
	bool dismissed; /* rules leave its processes alone after it has ended */
	bool discarded; /* to be deleted once it has ended */

	/* Wall clock. It samples until stop_ns, unless that is 0, and is known to have at seen_ns.
	 */
	int64_t start_ns, end_ns, stop_ns, seen_ns;
	int64_t generation, forgotten_through; /* a reset forgets the chunks up to this id */
	struct headline headline;
	enum trigger trigger;
	char trigger_reason[TRIGGER_REASON_BYTES];
	roster members;
	container_run_vec runs;
	int64_t abandon_ns; /* monotonic; unless 0, it ends then, as its container has not returned
			     */
	VEC(struct share) shares;
	VEC(struct gap) gaps;
	struct marks marks;
	int64_t restarts;
	char last_failure[128];

	int ancestor; /* the socket to the tracer that `profd run` brought along, or -1 */
	struct pipeline *pipeline;
	int64_t pipeline_start_ns, retry_ns, exit_check_ns; /* monotonic */
	unsigned failures_in_a_row;
	unsigned holders; /* calls in progress that point to it */
	bool unsaved, unpurged;
	bool rolled_up; /* it has ended, and nothing of it is left to merge */
};

struct recording *recording_create(sd_event *loop, struct store *store,
				   struct container_finder *finder);
void recording_destroy(struct recording *recording);

void recording_publish(struct recording *recording);
/* Does nothing if the process is a live member already. */
void recording_add(struct recording *recording, const struct process_facts *target,
		   enum add_mode mode);
/* `changes` have passed options_check. */
void recording_change(struct recording *recording, const json_t *changes);
/* The same, but the duration in `changes` is theirs alone, and the recording goes on after it. */
void recording_change_for_a_while(struct recording *recording, const json_t *changes);
void recording_keep_source(struct recording *recording, bool keep);
/* A recording that is to end stays so. */
void recording_wish(struct recording *recording, enum wish wish);
/* Ends it in a way that rules respect. */
void recording_dismiss(struct recording *recording);
void recording_reset(struct recording *recording);
void recording_add_starter(struct recording *recording, uint32_t uid);
/* Does nothing while a gap is open. The next pipeline closes it. */
void recording_open_gap(struct recording *recording, int64_t start_ns, const char *reason);
bool recording_is_in_gap(const struct recording *recording);

/* True in the round in which it ends. */
bool recording_step(struct recording *recording, struct templates *templates, struct round *round);

bool recording_is_unsaved(const struct recording *recording);
/* Neither ended nor about to. */
bool recording_is_live(const struct recording *recording);
bool recording_is_running(const struct recording *recording);
/* Running, and every member that was sampled before is sampled again. */
bool recording_is_settled(const struct recording *recording);
/* As pipeline_flushed. */
bool recording_flushed(struct recording *recording, int64_t before_ns, struct round *round);
/* The names that hold for all of its processes. The caller deinits it. */
struct container recording_container(const struct recording *recording);
struct share *recording_share(const struct recording *recording, uint32_t uid);
