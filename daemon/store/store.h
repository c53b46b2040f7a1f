/*
 * The catalogue of recordings and their chunks: one SQLite file with one writer.
 *
 * A chunk is accepted whatever the state of the disk. It waits in a bounded queue, where readers
 * find it too, until a commit succeeds.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

#include <stdint.h>

#define STORE_FILE "profd.db"
#define STORE_ANY_UID UINT32_MAX

struct store;

/* In all rows, strings are only lent, times are Unix nanoseconds, and an end of 0 is "not yet". */
struct recording_row {
	int64_t id, start_ns, end_ns;
	const char *name;
	const char *details; /* JSON that only the supervisor reads */
};

struct process_row {
	int64_t recording, start_ticks, end_ns;
	int32_t pid;
	uint32_t uid;
	const char *python, *note;
};

/* A moment or a stretch in a recording's life. */
struct event_row {
	int64_t recording, start_ns, end_ns;
	const char *kind, *text;
};

/* It holds the samples of its user's chunks from first_id to last_id; see levels.h. */
struct chunk_row {
	int64_t id, recording, first_id, last_id, start_ns, end_ns;
	uint32_t uid, level;
};

struct chunk_filter {
	int64_t recording;
	int64_t after, through;	    /* bounds on last_id */
	int64_t since_ns, until_ns; /* a chunk that overlaps them passes */
	int64_t step_ns;	    /* levels whose length divides this may stand in; 0 for none */
	uint32_t uid;
};

/* Locks the folder, then creates or migrates the store. One that is refused is left as it was. */
MUST_CHECK bool store_open(const char *folder, struct store **out, struct error *err);
void store_close(struct store *store);

/* A chunk as it lies in the store. All of it is only lent. */
struct stored_chunk {
	struct chunk_row row;
	const char *recording_name;
	const void *data;
	size_t bytes;
};

typedef bool stored_chunk_fn(void *context, const struct stored_chunk *chunk, struct error *err);

/*
 * Checks the pages of a store, which a daemon may have open, and then gives each of its chunks.
 * ERR_NOT_FOUND if there is no store yet.
 */
MUST_CHECK bool store_check(const char *folder, stored_chunk_fn *on_chunk, void *context,
			    struct error *err);

/* Writes go between a begin and a commit. The commit reports the first of them that failed. */
void store_begin(struct store *store);
void store_put_recording(struct store *store, const struct recording_row *row);
void store_put_process(struct store *store, const struct process_row *row);
void store_put_event(struct store *store, const struct event_row *row);
void store_delete_recording(struct store *store, int64_t id);
/* Deletes a few chunks, so that no write is long. True when none up to `through` is left. */
bool store_purge_chunks(struct store *store, int64_t recording, int64_t through);
/* Also writes the queued chunks. On failure nothing is written, and they stay queued. */
MUST_CHECK bool store_commit(struct store *store, struct error *err);

/* Gives the chunk the next id. When the queue is full its oldest chunks are dropped. */
void store_queue_chunk(struct store *store, struct chunk_row row, const void *data, size_t bytes);
size_t store_queued_chunks(const struct store *store);
uint64_t store_dropped_chunks(const struct store *store);
/* Ids only rise, also across restarts, deletions and lost writes. They leap at a restart. */
int64_t store_last_chunk_id(const struct store *store);
int64_t store_new_recording_id(struct store *store);

/* The first of the finest chunks that passes. Its id is 0 when there is none. */
MUST_CHECK bool store_next_chunk(struct store *store, const struct chunk_filter *filter,
				 struct chunk_row *out, struct error *err);
/* Replaces a chunk by the coarsest that begins with it and lies wholly within the filter. */
MUST_CHECK bool store_widen_chunk(struct store *store, const struct chunk_filter *filter,
				  struct chunk_row *chunk, struct error *err);
/* Appends the chunk to `data`. */
MUST_CHECK bool store_read_chunk(struct store *store, int64_t id, struct buffer *data,
				 struct error *err);
/* The newest recording below `below` that held the pid, or 0. */
int64_t store_find_pid(struct store *store, int32_t pid, int64_t below);

struct store_loader {
	void *context;
	int latest; /* how many ended processes, and how many events, to give for a recording */
	bool (*recording)(void *context, const struct recording_row *row, struct error *err);
	/* These belong to the recording that came last. */
	void (*process)(void *context, const struct process_row *row);
	void (*event)(void *context, const struct event_row *row);
};

/* Gives everything oldest first. */
MUST_CHECK bool store_load(struct store *store, const struct store_loader *loader,
			   struct error *err);
