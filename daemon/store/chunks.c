#include "daemon/store/database.h"

#include "daemon/store/levels.h"

#include <string.h>

#define QUEUE_MAX_BYTES ((size_t)64 << 20)
#define QUEUE_MAX_CHUNKS 65536
#define PURGE_BATCH 256

static void drop_oldest(struct store *store)
{
	struct queued_chunk *oldest = store->queue.items;

	store->queued_bytes -= oldest->bytes;
	store->dropped_chunks += oldest->data != NULL;
	free(oldest->data);
	memmove(oldest, oldest + 1, --store->queue.len * sizeof(*oldest));
}

void store_queue_chunk(struct store *store, struct chunk_row row, const void *data, size_t bytes)
{
	while (store->queue.len && (store->queued_bytes + bytes > QUEUE_MAX_BYTES ||
				    store->queue.len >= QUEUE_MAX_CHUNKS))
		drop_oldest(store);
	row.id = row.first_id = row.last_id = ++store->last_chunk_id;
	vec_push(&store->queue, (struct queued_chunk){ row, xmemdup(data, bytes), bytes });
	store->queued_bytes += bytes;
}

void chunks_write_queue(struct store *store)
{
	const char *sql = "INSERT INTO chunks (id, first_id, last_id, recording, uid, start_ns,"
			  " end_ns, data) VALUES (?1, ?1, ?1, ?2, ?3, ?4, ?5, ?6)";

	VEC_EACH(chunk, &store->queue) {
		const struct chunk_row *row = &chunk->row;

		if (store->failed)
			return;
		if (!chunk->data)
			continue;
		database_write(store, database_query(store, sql, "iiiiib", row->id, row->recording,
						     (int64_t)row->uid, row->start_ns, row->end_ns,
						     chunk->data, chunk->bytes));
	}
}

void chunks_clear_queue(struct store *store)
{
	VEC_EACH(chunk, &store->queue)
		free(chunk->data);
	store->queue.len = 0;
	store->queued_bytes = 0;
}

size_t store_queued_chunks(const struct store *store)
{
	size_t count = 0;

	VEC_EACH(chunk, &store->queue)
		count += chunk->data != NULL;
	return count;
}

uint64_t store_dropped_chunks(const struct store *store)
{
	return store->dropped_chunks;
}

int64_t store_last_chunk_id(const struct store *store)
{
	return store->last_chunk_id;
}

bool store_purge_chunks(struct store *store, int64_t recording, int64_t through)
{
	const char *sql = "DELETE FROM chunks WHERE id IN"
			  " (SELECT id FROM chunks WHERE recording = ? AND first_id <= ? LIMIT ?)";

	// The entries stay, as the queue's ids are consecutive.
	VEC_EACH(chunk, &store->queue) {
		if (chunk->row.recording == recording && chunk->row.id <= through) {
			store->queued_bytes -= chunk->bytes;
			free(chunk->data);
			*chunk = (struct queued_chunk){ .row.id = chunk->row.id };
		}
	}
	database_write(store,
		       database_query(store, sql, "iii", recording, through, (int64_t)PURGE_BATCH));
	if (store->failed || sqlite3_changes(store->db) == PURGE_BATCH)
		return false;
	sources_purge(store, recording);
	return !store->failed;
}

static const struct queued_chunk *next_queued(struct store *store,
					      const struct chunk_filter *filter)
{
	if (!store->queue.len)
		return NULL;
	// The queue's ids are consecutive.
	int64_t first = store->queue.items[0].row.id;
	size_t start = filter->after < first ? 0 : (size_t)(filter->after - first) + 1;

	for (size_t i = start; i < store->queue.len; i++) {
		const struct chunk_row *row = &store->queue.items[i].row;

		if (row->recording == filter->recording && row->id <= filter->through &&
		    row->end_ns > filter->since_ns && row->start_ns < filter->until_ns &&
		    row->uid == filter->uid)
			return &store->queue.items[i];
	}
	return NULL;
}

struct chunk_row chunk_at(sqlite3_stmt *query)
{
	return (struct chunk_row){ .id = sqlite3_column_int64(query, 0),
				   .recording = sqlite3_column_int64(query, 1),
				   .uid = (uint32_t)sqlite3_column_int64(query, 2),
				   .first_id = sqlite3_column_int64(query, 3),
				   .last_id = sqlite3_column_int64(query, 4),
				   .start_ns = sqlite3_column_int64(query, 5),
				   .end_ns = sqlite3_column_int64(query, 6),
				   .level = (uint32_t)sqlite3_column_int(query, 7) };
}

bool chunks_first(struct store *store, sqlite3_stmt *query, struct chunk_row *out,
		  struct error *err)
{
	int result = sqlite3_step(query);
	bool ok = result == SQLITE_ROW || result == SQLITE_DONE || database_fail(store, err);

	*out = result == SQLITE_ROW ? chunk_at(query) : (struct chunk_row){ 0 };
	sqlite3_reset(query);
	return ok;
}

bool store_next_chunk(struct store *store, const struct chunk_filter *filter, struct chunk_row *out,
		      struct error *err)
{
	const char *sql =
		"SELECT " CHUNK_COLUMNS " FROM chunks INDEXED BY finest_by_last"
		" WHERE finest AND recording = ? AND uid = ? AND last_id > ?"
		" AND last_id <= ? AND end_ns > ? AND start_ns < ? ORDER BY last_id LIMIT 1";
	sqlite3_stmt *query =
		database_query(store, sql, "iiiiii", filter->recording, (int64_t)filter->uid,
			       filter->after, filter->through, filter->since_ns, filter->until_ns);

	if (!chunks_first(store, query, out, err))
		return false;
	// Whatever is queued is newer than all that is written.
	const struct queued_chunk *queued = out->id ? NULL : next_queued(store, filter);

	if (queued)
		*out = queued->row;
	return true;
}

bool store_widen_chunk(struct store *store, const struct chunk_filter *filter,
		       struct chunk_row *chunk, struct error *err)
{
	const char *sql = "SELECT " CHUNK_COLUMNS " FROM chunks WHERE recording = ? AND uid = ?"
			  " AND first_id = ? AND level <= ? AND last_id <= ? AND start_ns >= ?"
			  " AND end_ns <= ? ORDER BY level DESC LIMIT 1";
	int64_t level = filter->step_ns ? LEVEL_COUNT - 1 : 0;
	struct chunk_row wider;

	while (level && filter->step_ns % level_lengths_ns[level])
		level--;
	if (level <= chunk->level)
		return true;
	sqlite3_stmt *query = database_query(store, sql, "iiiiiii", filter->recording,
					     (int64_t)filter->uid, chunk->first_id, level,
					     filter->through, filter->since_ns, filter->until_ns);

	if (!chunks_first(store, query, &wider, err))
		return false;
	if (wider.id)
		*chunk = wider;
	return true;
}

bool store_read_chunk(struct store *store, int64_t id, struct buffer *data, struct error *err)
{
	int64_t place = store->queue.len ? id - store->queue.items[0].row.id : -1;

	if (place >= 0 && (size_t)place < store->queue.len) {
		buffer_append(data, store->queue.items[place].data,
			      store->queue.items[place].bytes);
		return true;
	}
	AUTO(query_release)
	sqlite3_stmt *query =
		database_query(store, "SELECT data FROM chunks WHERE id = ?", "i", id);

	if (sqlite3_step(query) != SQLITE_ROW)
		return database_fail(store, err);
	const void *blob = sqlite3_column_blob(query, 0);

	if (blob)
		buffer_append(data, blob, (size_t)sqlite3_column_bytes(query, 0));
	return true;
}
