#include "daemon/store/sources.h"

#include "daemon/store/database.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

/* Notes without a text have room beyond this, since a lost doubt would let wrong lines show. */
#define QUEUE_TEXTS_MAX_BYTES ((size_t)16 << 20)
#define QUEUE_MAX_BYTES ((size_t)32 << 20)
#define TRIM_BATCH 64

struct queued_source {
	int64_t recording;
	uint32_t uid;
	struct source_note note;
	size_t text_bytes;
	char name[]; /* the text follows its NUL */
};

void sources_queue(struct store *store, int64_t recording, uint32_t uid, const void *data,
		   size_t bytes)
{
	struct queued_source head = { .recording = recording, .uid = uid };

	if (bytes <= sizeof(head.note))
		return;
	const char *name = (const char *)data + sizeof(head.note);
	size_t rest = bytes - sizeof(head.note), name_bytes = strnlen(name, rest) + 1;

	if (name_bytes > rest || rest > SOURCE_TEXT_MAX_BYTES)
		return;
	memcpy(&head.note, data, sizeof(head.note));
	head.text_bytes = rest - name_bytes;
	if (store->queued_source_bytes >
	    (head.text_bytes ? QUEUE_TEXTS_MAX_BYTES : QUEUE_MAX_BYTES))
		return;
	struct queued_source *queued = xcalloc(1, sizeof(head) + rest);

	*queued = head;
	memcpy(queued->name, name, rest);
	vec_push(&store->source_queue, queued);
	store->queued_source_bytes += sizeof(head) + rest;
}

/* Texts are compared whole, so no reader can pass its own off as another user's. */
static void write_source(struct store *store, const struct queued_source *queued)
{
	const char *add_text = "INSERT INTO source_texts (hash, bytes, data)"
			       " SELECT ?1, length(?2), ?2 WHERE NOT EXISTS"
			       " (SELECT 1 FROM source_texts WHERE hash = ?1 AND data = ?2)";
	const char *add_source =
		"INSERT OR IGNORE INTO sources (recording, name, uid, stamp, public, text)"
		" SELECT ?3, ?4, ?5, ?6, ?7, id FROM source_texts WHERE hash = ?1 AND data = ?2";
	const char *drop_unused = "DELETE FROM source_texts WHERE hash = ? AND NOT EXISTS"
				  " (SELECT 1 FROM sources WHERE text = source_texts.id)";
	const char *text = queued->name + strlen(queued->name) + 1;
	int64_t hash = (int64_t)(XXH3_64bits(text, queued->text_bytes) >> 1);

	database_write(store,
		       database_query(store, add_text, "ib", hash, text, queued->text_bytes));
	database_write(store,
		       database_query(store, add_source, "ibitiii", hash, text, queued->text_bytes,
				      queued->recording, queued->name, (int64_t)queued->uid,
				      queued->note.stamp, (int64_t)(queued->note.is_public != 0)));
	database_write(store, database_query(store, drop_unused, "i", hash));
}

static void write_note(struct store *store, const struct queued_source *queued)
{
#define OF_THE_FILE " FROM sources WHERE recording = ?1 AND name = ?2 AND uid = ?3"
	const char *add_run = "INSERT OR IGNORE INTO source_runs"
			      " SELECT id, ?4, ?5, 0, 0, ?1, ?6" OF_THE_FILE " AND stamp = ?7";
	const char *add_doubt =
		"INSERT OR IGNORE INTO source_runs SELECT id, ?4, ?5, ?7, ?8, ?1, ?6" OF_THE_FILE
		" AND EXISTS (SELECT 1 FROM source_runs"
		" WHERE source = sources.id AND pid = ?4 AND start_ns = ?5)";
#undef OF_THE_FILE
	const struct source_note *note = &queued->note;

	if (note->stamp && queued->text_bytes)
		write_source(store, queued);
	database_write(store, database_query(store, note->stamp ? add_run : add_doubt,
					     note->stamp ? "itiiiii" : "itiiiiii",
					     queued->recording, queued->name, (int64_t)queued->uid,
					     (int64_t)note->pid, note->start_ns, note->time_ns,
					     note->stamp ?: (int64_t)note->first_line,
					     (int64_t)note->last_line));
}

void sources_write_queue(struct store *store)
{
	const char *exists = "SELECT count(*) FROM recordings WHERE id = ?";

	VEC_EACH(it, &store->source_queue)
		if (database_number_or_0(store,
					 database_query(store, exists, "i", (*it)->recording)))
			write_note(store, *it);
}

void sources_clear_queue(struct store *store)
{
	VEC_EACH(it, &store->source_queue)
		free(*it);
	store->source_queue.len = 0;
	store->queued_source_bytes = 0;
}

void sources_purge(struct store *store, int64_t recording)
{
	const char *sql =
		"DELETE FROM source_runs WHERE recording = ?1 AND pid NOT IN"
		" (SELECT pid FROM processes WHERE recording = ?1 AND (NOT end_ns OR end_ns >="
		" (SELECT min(start_ns) FROM chunks INDEXED BY finest_by_last"
		" WHERE finest AND recording = ?1)))";

	database_write(store, database_query(store, sql, "i", recording));
}

bool sources_each_run(struct store *store, const struct source_filter *filter, run_row_fn *on_row,
		      void *context, struct error *err)
{
	const char *sql =
		"SELECT id, uid, public, pid, start_ns, first_line, last_line"
		" FROM sources CROSS JOIN source_runs AS run ON source = id"
		" WHERE sources.recording = ?1 AND name = ?2 AND time_ns < ?4 AND NOT coalesce("
		"(SELECT min(end_ns BETWEEN 1 AND ?3) FROM processes"
		" WHERE processes.pid = run.pid AND processes.recording = ?1), 0) ORDER BY id";
	AUTO(query_release)
	sqlite3_stmt *query = database_query(store, sql, "itii", filter->recording, filter->name,
					     filter->since_ns, filter->until_ns);
	int result;

	while ((result = sqlite3_step(query)) == SQLITE_ROW) {
		struct run_row row = { .source = sqlite3_column_int64(query, 0),
				       .uid = (uint32_t)sqlite3_column_int64(query, 1),
				       .is_public = sqlite3_column_int(query, 2),
				       .pid = sqlite3_column_int(query, 3),
				       .start_ns = sqlite3_column_int64(query, 4),
				       .first_line = sqlite3_column_int(query, 5),
				       .last_line = sqlite3_column_int(query, 6) };

		if (!on_row(context, &row, err))
			return false;
	}
	return result == SQLITE_DONE || database_fail(store, err);
}

bool sources_read_text(struct store *store, int64_t source, struct buffer *out, struct error *err)
{
	const char *sql = "SELECT data FROM source_texts"
			  " WHERE id = (SELECT text FROM sources WHERE id = ?)";
	AUTO(query_release) sqlite3_stmt *query = database_query(store, sql, "i", source);

	if (sqlite3_step(query) != SQLITE_ROW)
		return database_fail(store, err);
	const void *blob = sqlite3_column_blob(query, 0);

	if (blob)
		buffer_append(out, blob, (size_t)sqlite3_column_bytes(query, 0));
	return true;
}

static int64_t text_bytes(struct store *store)
{
	return database_number_or_0(
		store, database_query(store, "SELECT sum(bytes) FROM source_texts", ""));
}

size_t sources_trim(struct store *store, int64_t max_bytes)
{
	const char *heaviest = "SELECT uid FROM (SELECT DISTINCT uid, text FROM sources)"
			       " JOIN source_texts ON text = id"
			       " GROUP BY uid ORDER BY sum(bytes) DESC LIMIT 1";
	// A text frees its space only once all its sources have gone.
	const char *drop = "DELETE FROM sources WHERE uid = ?1 AND text = (SELECT text FROM sources"
			   " WHERE uid = ?1 GROUP BY text ORDER BY max(id) LIMIT 1)";
	size_t count = 0;

	if (text_bytes(store) <= max_bytes)
		return 0;
	int64_t uid = database_number_or_0(store, database_query(store, heaviest, ""));

	do {
		database_write(store, database_query(store, drop, "i", uid));
	} while (!store->failed && sqlite3_changes(store->db) && ++count < TRIM_BATCH &&
		 text_bytes(store) > max_bytes);
	return count;
}
