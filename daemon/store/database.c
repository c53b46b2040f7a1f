#include "daemon/store/database.h"

#include "common/base/clock.h"
#include "common/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#define LOCK_FILE "lock"
#define PRIVATE_FILE 0600

sqlite3_stmt *database_query(struct store *store, const char *sql, const char *types, ...)
{
	sqlite3_stmt *query = map_get(&store->statements, (uintptr_t)sql);
	va_list args;

	if (!query) {
		if (sqlite3_prepare_v2(store->db, sql, -1, &query, NULL) != SQLITE_OK)
			return NULL;
		map_put(&store->statements, (uintptr_t)sql, query);
	}
	va_start(args, types);
	for (int i = 0; types[i]; i++) {
		if (types[i] == 'i') {
			sqlite3_bind_int64(query, i + 1, va_arg(args, int64_t));
		} else if (types[i] == 't') {
			sqlite3_bind_text(query, i + 1, va_arg(args, char *), -1, SQLITE_STATIC);
		} else {
			const void *data = va_arg(args, void *);

			sqlite3_bind_blob64(query, i + 1, data, va_arg(args, size_t),
					    SQLITE_STATIC);
		}
	}
	va_end(args);
	return query;
}

bool database_damaged(struct store *store, const char *how, struct error *err)
{
	return fail(err, ERR_INVALID,
		    "the store %s is damaged (%s) and was left as it is. Move it away to start an "
		    "empty one, or choose another --state-dir",
		    store->path, how);
}

bool database_fail(struct store *store, struct error *err)
{
	int code = sqlite3_errcode(store->db);

	// Our statements are constant, so one that SQLite cannot make sense of has lost its table.
	if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
		return database_damaged(store, sqlite3_errmsg(store->db), err);
	return fail(err, ERR_SYSTEM, "%s: %s", store->path, sqlite3_errmsg(store->db));
}

void database_write(struct store *store, sqlite3_stmt *query)
{
	if (!store->failed && sqlite3_step(query) != SQLITE_DONE) {
		store->failed = true;
		database_fail(store, &store->failure);
	}
	sqlite3_reset(query);
}

bool database_number(struct store *store, sqlite3_stmt *query, int64_t *out, struct error *err)
{
	int result = sqlite3_step(query);
	bool ok = result == SQLITE_ROW || result == SQLITE_DONE || database_fail(store, err);

	*out = result == SQLITE_ROW ? sqlite3_column_int64(query, 0) : 0;
	sqlite3_reset(query);
	return ok;
}

int64_t database_number_or_0(struct store *store, sqlite3_stmt *query)
{
	int64_t value;

	return database_number(store, query, &value, NULL) ? value : 0;
}

void store_begin(struct store *store)
{
	store->failed = false;
	database_write(store, database_query(store, "BEGIN IMMEDIATE", ""));
}

bool database_commit(struct store *store, struct error *err)
{
	database_write(store, database_query(store, "COMMIT", ""));
	if (!store->failed)
		return true;
	sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
	return fail(err, store->failure.kind, "%s", store->failure.message);
}

bool store_commit(struct store *store, struct error *err)
{
	sources_write_queue(store);
	chunks_write_queue(store);
	if (!database_commit(store, err))
		return false;
	sources_clear_queue(store);
	chunks_clear_queue(store);
	return true;
}

static bool lock_folder(struct store *store, const char *folder, struct error *err)
{
	AUTO(mem_release) char *path = xasprintf("%s/" LOCK_FILE, folder);
	char holder[16] = "";

	store->lock_fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, PRIVATE_FILE);
	if (store->lock_fd < 0)
		return fail_errno(err, "opening %s", path);
	if (flock(store->lock_fd, LOCK_EX | LOCK_NB) == 0) {
		// The pid only improves the message below, so a full disk is no obstacle.
		dprintf(store->lock_fd, "%-10d\n", getpid());
		return true;
	}
	if (errno != EWOULDBLOCK || read(store->lock_fd, holder, sizeof(holder) - 1) < 0)
		return fail_errno(err, "locking %s", path);
	return fail(err, ERR_UNAVAILABLE,
		    "another daemon (pid %ld) already uses %s. End it with: profd stop, or choose "
		    "another --state-dir",
		    strtol(holder, NULL, 10), folder);
}

static struct store *store_create(const char *folder)
{
	struct store *store = xcalloc(1, sizeof(*store));

	store->path = xasprintf("%s/" STORE_FILE, folder);
	store->lock_fd = -1;
	return store;
}

static bool open_file(struct store *store, bool writable, struct error *err)
{
	// SQLite would make the file readable by all; its other files take this one's mode.
	int fd = open(store->path, (writable ? O_RDWR | O_CREAT : O_RDONLY) | O_CLOEXEC,
		      PRIVATE_FILE);

	if (fd < 0)
		return fail_errno(err, "opening %s", store->path);
	close(fd);
	if (sqlite3_open_v2(store->path, &store->db,
			    writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY, NULL))
		return database_fail(store, err);
	// Until the store is known to be ours and sound, closing it must not write to it.
	sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	return true;
}

static bool read_last_id(struct store *store, const char *table, int64_t *out, struct error *err)
{
	const char *sql = "SELECT seq FROM sqlite_sequence WHERE name = ?";

	return database_number(store, database_query(store, sql, "t", table), out, err);
}

/*
 * A power cut or a restored backup takes back ids that clients have seen, and they would pass over
 * new chunks that had the same. Chunks come far more slowly than milliseconds, so the store's age
 * lies beyond every id that it has given out. That takes no write, which might be lost as well.
 */
static bool skip_lost_ids(struct store *store, struct error *err)
{
	const char *sql = "SELECT applied_ns FROM migrations WHERE version = 1";
	int64_t made_ns;

	if (!database_number(store, database_query(store, sql, ""), &made_ns, err))
		return false;
	int64_t age_ms = clock_wall_ns() / NS_PER_MS - made_ns / NS_PER_MS;

	store->last_chunk_id = MAX(store->last_chunk_id, age_ms);
	return true;
}

static bool prepare(struct store *store, struct error *err)
{
	// Most pages are written once, and would only fill a larger cache. Wiping deleted
	// pages would copy them all to the log, for which a full disk has no room.
	const char *settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
			       "PRAGMA journal_size_limit = 8388608; PRAGMA cache_size = -256;"
			       "PRAGMA secure_delete = FAST";
	int64_t version;

	if (!schema_version(store, &version, err) || !schema_migrate(store, version, err))
		return false;
	if (sqlite3_exec(store->db, settings, NULL, NULL, NULL) != SQLITE_OK)
		return database_fail(store, err);
	return read_last_id(store, "chunks", &store->last_chunk_id, err) &&
	       (!version || skip_lost_ids(store, err)) &&
	       read_last_id(store, "recordings", &store->last_recording_id, err);
}

static void close_file(struct store *store)
{
	MAP_EACH(slot, &store->statements)
		sqlite3_finalize(slot->value);
	map_deinit(&store->statements);
	store->statements = (struct map){ 0 };
	sqlite3_close(store->db);
	store->db = NULL;
}

/* On a full disk the log's index has no room for its file. A sole user may keep it in memory. */
static bool open_and_prepare(struct store *store, struct error *err)
{
	if (!open_file(store, true, err))
		return false;
	if (prepare(store, err))
		return true;
	if (sqlite3_extended_errcode(store->db) != SQLITE_IOERR_SHMSIZE)
		return false;
	close_file(store);
	if (!open_file(store, true, err))
		return false;
	sqlite3_exec(store->db, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL);
	return prepare(store, err);
}

bool store_open(const char *folder, struct store **out, struct error *err)
{
	struct store *store = store_create(folder);

	if (!lock_folder(store, folder, err) || !open_and_prepare(store, err)) {
		store_close(store);
		return false;
	}
	*out = store;
	return true;
}

static bool check_pages(struct store *store, struct error *err)
{
	AUTO(query_release)
	sqlite3_stmt *query = database_query(store, "PRAGMA quick_check(1)", "");

	if (sqlite3_step(query) != SQLITE_ROW)
		return database_fail(store, err);
	return strcmp((const char *)sqlite3_column_text(query, 0), "ok") == 0 ||
	       database_damaged(store, "its pages are inconsistent", err);
}

static bool give_chunks(struct store *store, stored_chunk_fn *on_chunk, void *context,
			struct error *err)
{
	const char *sql = "SELECT " CHUNK_COLUMNS ","
			  " (SELECT name FROM recordings WHERE id = recording), data FROM chunks";
	AUTO(query_release) sqlite3_stmt *query = database_query(store, sql, "");
	int result;

	while ((result = sqlite3_step(query)) == SQLITE_ROW) {
		struct stored_chunk chunk = { chunk_at(query), text_at(query, 8),
					      .data = sqlite3_column_blob(query, 9) };

		chunk.bytes = (size_t)sqlite3_column_bytes(query, 9);
		if (!on_chunk(context, &chunk, err))
			return false;
	}
	return result == SQLITE_DONE || database_fail(store, err);
}

bool store_check(const char *folder, stored_chunk_fn *on_chunk, void *context, struct error *err)
{
	struct store *store = store_create(folder);
	int64_t version;
	bool ok = open_file(store, false, err) && schema_version(store, &version, err) &&
		  check_pages(store, err) &&
		  (!version || give_chunks(store, on_chunk, context, err));

	store_close(store);
	return ok;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	close_file(store);
	chunks_clear_queue(store);
	sources_clear_queue(store);
	vec_deinit(&store->source_queue);
	vec_deinit(&store->queue);
	fd_release(&store->lock_fd);
	free(store->path);
	free(store);
}
