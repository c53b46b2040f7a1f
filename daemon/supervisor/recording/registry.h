/* All recordings, and what holds between them: names are unique and no process is in two. */
#pragma once

#include "daemon/supervisor/config/config.h"
#include "daemon/supervisor/recording/access.h"
#include "daemon/supervisor/recording/recording.h"
#include "daemon/supervisor/recording/snapshots.h"

#define RECORDINGS_MAX 1024
#define RECORDINGS_PER_USER_MAX 16

typedef VEC(struct recording *) recording_vec;

struct registry {
	sd_event *loop;
	struct store *store;
	struct config config;
	recording_vec recordings; /* oldest first */
	recording_vec active;	  /* those with anything left to do or to save */
	uint64_t endings;	  /* rises when processes may have become free */
	snapshot_vec snapshots;
	struct container_finder finder;
	struct templates templates; /* they run only while some recording has a pipeline */
	bool stopping;

	char boot_id[40];
	struct error store_failure; /* with an empty message while writes succeed */
	int64_t store_retry_ns;
	uint64_t dropped_chunks;     /* how many of those that the store dropped are in the log */
	struct error config_failure; /* of the last reload, likewise */
};

void registry_deinit(struct registry *registry);
struct policy registry_policy(const struct registry *registry);
bool registry_allows(const struct registry *registry, const struct peer *peer, enum action action,
		     const struct recording *recording);

/* Starts an unpublished recording. `name` gets a suffix if a live recording has it. */
MUST_CHECK bool registry_create(struct registry *registry, const char *name, uint32_t rate_hz,
				uint32_t only_uid, struct recording **out, struct error *err);
/* Call this before changing a recording that may have ended. */
void registry_activate(struct registry *registry, struct recording *recording);
/* Adds to, or takes from, what the chunk's user has stored in its recording. */
void registry_count_bytes(struct registry *registry, const struct chunk_row *chunk, int64_t bytes);
void registry_step(struct registry *registry, struct round *round);
/* Ends or changes the recordings that the configuration in force no longer has that way. */
void registry_follow_config(struct registry *registry);
/* Has every recording let go of its processes, so that the daemon can exit. */
void registry_suspend(struct registry *registry);
/* Has a store that cannot be written tried again at once, with the space that it set aside. */
void registry_retry_store(struct registry *registry);
bool registry_is_idle(const struct registry *registry);

/* NULL if there is none. */
struct recording *registry_find(const struct registry *registry, int64_t id);
struct recording *registry_live_named(const struct registry *registry, const char *name);
/* The live recording that has the process, or follows the children of one of its ancestors. */
struct recording *registry_holder(const struct registry *registry, struct identity process);
/* A live recording other than `except` that has a descendant of the process. */
struct recording *registry_holder_below(const struct registry *registry, struct identity process,
					const struct recording *except);
/* Whether the process, an ancestor or a descendant was detached by hand. */
bool registry_is_dismissed(const struct registry *registry, struct identity process);
