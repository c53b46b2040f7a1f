#include "daemon/store/database.h"

#include <string.h>

#define QUEUE_MAX_BYTES ((size_t)64 << 20)
#define QUEUE_MAX_CHUNKS 65536
#define PURGE_BATCH 256

static void drop_oldest(struct store *store)
{
	struct queued_chunk *oldest = store->queue.items;

	store->queued_bytes -= oldest->bytes;
	store->dropped_chunks++;
	free(oldest->data);
	memmove(oldest, oldest + 1, --store->queue.len * sizeof(*oldest));
}

void store_queue_chunk(struct store *store, struct chunk_row row, const void *data, size_t bytes)
{
	while (store->queue.len && (store->queued_bytes + bytes > QUEUE_MAX_BYTES ||
				    store->queue.len >= QUEUE_MAX_CHUNKS))
		drop_oldest(store);
	row.id = ++store->last_chunk_id;
	vec_push(&store->queue, (struct queued_chunk){ row, xmemdup(data, bytes), bytes });
	store->queued_bytes += bytes;
}

void chunks_write_queue(struct store *store)
{
	const char *sql = "INSERT INTO chunks (id, recording, uid, start_ns, end_ns, data)"
			  " VALUES (?, ?, ?, ?, ?, ?)";

	VEC_EACH(chunk, &store->queue) {
		const struct chunk_row *row = &chunk->row;

		if (store->failed)
			return;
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
			  " (SELECT id FROM chunks WHERE recording = ? AND id <= ? LIMIT ?)";

	database_write(store,
		       database_query(store, sql, "iii", recording, through, (int64_t)PURGE_BATCH));
	return !store->failed && sqlite3_changes(store->db) < PURGE_BATCH &&
	       (!store->queue.len || store->queue.items[0].row.id > through);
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
		    (filter->uid == STORE_ANY_UID || row->uid == filter->uid))
			return &store->queue.items[i];
	}
	return NULL;
}

bool store_next_chunk(struct store *store, const struct chunk_filter *filter, int64_t *out_id,
		      struct buffer *data, struct error *err)
{
	const char *sql = "SELECT id, data FROM chunks WHERE recording = ? AND id > ? AND id <= ?"
			  " AND end_ns > ? AND start_ns < ? AND (? OR uid = ?) ORDER BY id LIMIT 1";
	AUTO(query_release)
	sqlite3_stmt *query =
		database_query(store, sql, "iiiiiii", filter->recording, filter->after,
			       filter->through, filter->since_ns, filter->until_ns,
			       (int64_t)(filter->uid == STORE_ANY_UID), (int64_t)filter->uid);
	int result = sqlite3_step(query);

	if (result == SQLITE_ROW) {
		const void *blob = sqlite3_column_blob(query, 1);

		*out_id = sqlite3_column_int64(query, 0);
		if (blob)
			buffer_append(data, blob, (size_t)sqlite3_column_bytes(query, 1));
		return true;
	}
	if (result != SQLITE_DONE)
		return database_fail(store, err);
	// Whatever is queued is newer than all that is written.
	const struct queued_chunk *queued = next_queued(store, filter);

	*out_id = queued ? queued->row.id : 0;
	if (queued)
		buffer_append(data, queued->data, queued->bytes);
	return true;
}
