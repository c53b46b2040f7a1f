/* What the store's files share. */
#pragma once

#include "common/base/map.h"
#include "common/base/vec.h"
#include "daemon/store/store.h"

#include <sqlite3.h>

struct queued_chunk {
	struct chunk_row row;
	void *data; /* NULL once it is purged */
	size_t bytes;
};

struct store {
	sqlite3 *db;
	char *path;
	int lock_fd;
	struct map statements; /* prepared once, by the address of their text */
	bool failed;	       /* in this transaction */
	struct error failure;
	int64_t last_chunk_id, last_recording_id;
	VEC(struct queued_chunk) queue;
	size_t queued_bytes;
	uint64_t dropped_chunks;
	VEC(struct queued_source *) source_queue;
	size_t queued_source_bytes;
};

/*
 * Binds the arguments to `sql`, which must be a literal. `types` has a letter for each: i for an
 * int64_t, t for text, b for a pointer and a size_t. NULL on failure, which stepping then reports.
 */
sqlite3_stmt *database_query(struct store *store, const char *sql, const char *types, ...);
/* Runs a query that writes, unless the transaction has failed. */
void database_write(struct store *store, sqlite3_stmt *query);
/* The first column of the first row, or 0 when there is no row. */
MUST_CHECK bool database_number(struct store *store, sqlite3_stmt *query, int64_t *out,
				struct error *err);
int64_t database_number_or_0(struct store *store, sqlite3_stmt *query);
/* Commits what was written so far, or rolls it back if any of it failed. */
MUST_CHECK bool database_commit(struct store *store, struct error *err);
/* Explains SQLite's last error; always false. */
bool database_fail(struct store *store, struct error *err);
bool database_damaged(struct store *store, const char *how, struct error *err);

/* For AUTO() on a query whose rows are read. */
static inline void query_release(sqlite3_stmt **query)
{
	sqlite3_reset(*query);
}

static inline const char *text_at(sqlite3_stmt *query, int column)
{
	const char *text = (const char *)sqlite3_column_text(query, column);

	return text ? text : "";
}

/* 0 for an empty file. Refuses a file that is another program's, or a later profd's. */
MUST_CHECK bool schema_version(struct store *store, int64_t *out, struct error *err);
MUST_CHECK bool schema_migrate(struct store *store, int64_t from_version, struct error *err);

/* What a query selects for chunk_at. */
#define CHUNK_COLUMNS "id, recording, uid, first_id, last_id, start_ns, end_ns, level"

struct chunk_row chunk_at(sqlite3_stmt *query);
/* The query's first row; its id is 0 if there is none. */
MUST_CHECK bool chunks_first(struct store *store, sqlite3_stmt *query, struct chunk_row *out,
			     struct error *err);
void chunks_write_queue(struct store *store);
void chunks_clear_queue(struct store *store);
void sources_write_queue(struct store *store);
void sources_clear_queue(struct store *store);
/* Deletes the runs of processes that have ended and have no samples left. */
void sources_purge(struct store *store, int64_t recording);
