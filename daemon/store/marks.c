#include "daemon/store/marks.h"

#include "daemon/store/database.h"

void store_put_mark(struct store *store, const struct mark_row *row)
{
	const char *sql = "REPLACE INTO marks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";

	database_write(store, database_query(store, sql, "iiiiiiiit", row->recording,
					     (int64_t)row->kind, row->id, (int64_t)row->uid,
					     (int64_t)row->pid, (int64_t)row->transient,
					     row->start_ns, row->end_ns, row->name));
}

static void forget(struct store *store, int64_t recording, int64_t kind, int64_t keep)
{
	const char *find = "SELECT end_ns FROM marks WHERE recording = ? AND kind = ?"
			   " ORDER BY end_ns DESC LIMIT 1 OFFSET ?";
	const char *delete = "DELETE FROM marks WHERE recording = ? AND kind = ?"
			     " AND end_ns BETWEEN 1 AND ?";
	struct mark_row note = {
		.recording = recording, .id = kind, .kind = KIND_FORGOTTEN, .name = ""
	};

	if (!database_number(store, database_query(store, find, "iii", recording, kind, keep),
			     &note.end_ns, NULL) ||
	    !note.end_ns)
		return;
	database_write(store, database_query(store, delete, "iii", recording, kind, note.end_ns));
	store_put_mark(store, &note);
}

void store_forget_windows(struct store *store, int64_t recording, int64_t keep)
{
	forget(store, recording, KIND_WINDOW, keep);
	forget(store, recording, KIND_OWN_WINDOW, keep);
}

bool store_list_marks(struct store *store, const struct mark_filter *filter, mark_fn *each,
		      void *context, struct error *err)
{
	const char *sql = "SELECT id, uid, pid, transient, start_ns, end_ns, name FROM marks"
			  " WHERE recording = ? AND kind = ? AND end_ns BETWEEN ? AND ?"
			  " AND start_ns <= ? AND (? OR pid = 0 OR uid = ?)"
			  " ORDER BY end_ns DESC LIMIT ?";
	AUTO(query_release)
	sqlite3_stmt *query = database_query(
		store, sql, "iiiiiiii", filter->recording, (int64_t)filter->kind,
		filter->first_end_ns, filter->last_end_ns, filter->last_start_ns,
		(int64_t)(filter->uid == STORE_ANY_UID), (int64_t)filter->uid, filter->limit);
	int result;

	while ((result = sqlite3_step(query)) == SQLITE_ROW)
		each(context, &(struct mark_row){ .recording = filter->recording,
						  .kind = filter->kind,
						  .id = sqlite3_column_int64(query, 0),
						  .uid = (uint32_t)sqlite3_column_int64(query, 1),
						  .pid = sqlite3_column_int(query, 2),
						  .transient = sqlite3_column_int(query, 3),
						  .start_ns = sqlite3_column_int64(query, 4),
						  .end_ns = sqlite3_column_int64(query, 5),
						  .name = text_at(query, 6) });
	return result == SQLITE_DONE || database_fail(store, err);
}

bool store_count_marks(struct store *store, int64_t recording, uint32_t uid, int64_t since_ns,
		       int64_t *out, struct error *err)
{
	// An id is the time at which the mark was made, which it need not give as its own.
	const char *sql = "SELECT count(*) FROM marks WHERE recording = ? AND kind = ? AND id >= ?"
			  " AND uid = ?";

	return database_number(store,
			       database_query(store, sql, "iiii", recording, (int64_t)KIND_MARK,
					      since_ns, (int64_t)uid),
			       out, err);
}

bool store_marks_around(struct store *store, int64_t recording, int64_t time_ns,
			int64_t *out_before_ns, int64_t *out_after_ns, struct error *err)
{
	const char *before =
		"SELECT max(end_ns) FROM marks WHERE recording = ? AND kind = ? AND end_ns <= ?";
	const char *after =
		"SELECT min(end_ns) FROM marks WHERE recording = ? AND kind = ? AND end_ns > ?";
	int64_t kind = KIND_MARK;

	return database_number(store,
			       database_query(store, before, "iii", recording, kind, time_ns),
			       out_before_ns, err) &&
	       database_number(store, database_query(store, after, "iii", recording, kind, time_ns),
			       out_after_ns, err);
}
