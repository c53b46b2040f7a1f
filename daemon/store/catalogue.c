#include "daemon/store/database.h"

int64_t store_new_recording_id(struct store *store)
{
	return ++store->last_recording_id;
}

void store_put_recording(struct store *store, const struct recording_row *row)
{
	const char *sql = "INSERT INTO recordings VALUES (?1, ?2, ?3, ?4, ?5)"
			  " ON CONFLICT (id) DO UPDATE SET name = ?2, end_ns = ?4, details = ?5";

	database_write(store, database_query(store, sql, "itiit", row->id, row->name, row->start_ns,
					     row->end_ns, row->details));
}

void store_put_process(struct store *store, const struct process_row *row)
{
	database_write(store,
		       database_query(store, "REPLACE INTO processes VALUES (?, ?, ?, ?, ?, ?, ?)",
				      "iiiiitt", row->recording, (int64_t)row->pid,
				      row->start_ticks, (int64_t)row->uid, row->end_ns, row->python,
				      row->note));
}

void store_put_event(struct store *store, const struct event_row *row)
{
	database_write(store, database_query(store, "REPLACE INTO events VALUES (?, ?, ?, ?, ?)",
					     "iiitt", row->recording, row->start_ns, row->end_ns,
					     row->kind, row->text));
}

void store_delete_recording(struct store *store, int64_t id)
{
	static const char *const deletions[] = {
		"DELETE FROM chunks WHERE recording = ?",
		"DELETE FROM sources WHERE recording = ?",
		"DELETE FROM marks WHERE recording = ?",
		"DELETE FROM events WHERE recording = ?",
		"DELETE FROM processes WHERE recording = ?",
		"DELETE FROM recordings WHERE id = ?",
	};

	for (size_t i = 0; i < ARRAY_LEN(deletions); i++)
		database_write(store, database_query(store, deletions[i], "i", id));
}

int64_t store_find_pid(struct store *store, int32_t pid, int64_t below)
{
	const char *sql = "SELECT max(recording) FROM processes WHERE pid = ? AND recording < ?";
	sqlite3_stmt *query = database_query(store, sql, "ii", (int64_t)pid, below);
	int64_t id;

	return database_number(store, query, &id, NULL) ? id : 0;
}

static bool load_processes(struct store *store, const struct store_loader *loader, int64_t id,
			   struct error *err)
{
	const char *sql =
		"SELECT pid, start_ticks, uid, end_ns, python, note FROM ("
		" SELECT * FROM processes WHERE recording = ?1 AND end_ns = 0 UNION ALL"
		" SELECT * FROM (SELECT * FROM processes WHERE recording = ?1 AND end_ns > 0"
		" ORDER BY end_ns DESC LIMIT ?2)) ORDER BY start_ticks, pid";
	AUTO(query_release)
	sqlite3_stmt *query = database_query(store, sql, "ii", id, (int64_t)loader->latest);
	int result;

	while ((result = sqlite3_step(query)) == SQLITE_ROW) {
		struct process_row row = {
			.recording = id,
			.pid = sqlite3_column_int(query, 0),
			.start_ticks = sqlite3_column_int64(query, 1),
			.uid = (uint32_t)sqlite3_column_int64(query, 2),
			.end_ns = sqlite3_column_int64(query, 3),
			.python = text_at(query, 4),
			.note = text_at(query, 5),
		};

		loader->process(loader->context, &row);
	}
	return result == SQLITE_DONE || database_fail(store, err);
}

static bool load_events(struct store *store, const struct store_loader *loader, int64_t id,
			struct error *err)
{
	const char *sql = "SELECT * FROM (SELECT start_ns, end_ns, kind, text FROM events"
			  " WHERE recording = ? ORDER BY start_ns DESC LIMIT ?) ORDER BY start_ns";
	AUTO(query_release)
	sqlite3_stmt *query = database_query(store, sql, "ii", id, (int64_t)loader->latest);
	int result;

	while ((result = sqlite3_step(query)) == SQLITE_ROW) {
		struct event_row row = {
			.recording = id,
			.start_ns = sqlite3_column_int64(query, 0),
			.end_ns = sqlite3_column_int64(query, 1),
			.kind = text_at(query, 2),
			.text = text_at(query, 3),
		};

		loader->event(loader->context, &row);
	}
	return result == SQLITE_DONE || database_fail(store, err);
}

bool store_load(struct store *store, const struct store_loader *loader, struct error *err)
{
	const char *sql = "SELECT id, name, start_ns, end_ns, details FROM recordings ORDER BY id";
	AUTO(query_release) sqlite3_stmt *query = database_query(store, sql, "");
	struct error why;
	int result;

	while ((result = sqlite3_step(query)) == SQLITE_ROW) {
		struct recording_row row = {
			.id = sqlite3_column_int64(query, 0),
			.name = text_at(query, 1),
			.start_ns = sqlite3_column_int64(query, 2),
			.end_ns = sqlite3_column_int64(query, 3),
			.details = text_at(query, 4),
		};

		if (!loader->recording(loader->context, &row, &why))
			return database_damaged(store, why.message, err);
		if (!load_processes(store, loader, row.id, err) ||
		    !load_events(store, loader, row.id, err))
			return false;
	}
	if (result != SQLITE_DONE)
		return database_fail(store, err);
	sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
	return true;
}
