#include "daemon/store/levels.h"

#include "common/base/clock.h"
#include "daemon/ipc/rollup.h"
#include "daemon/store/database.h"
#include "daemon/store/marks.h"

#define MINUTE_NS (60 * NS_PER_S)
#define HOUR_NS (60 * MINUTE_NS)
#define RUN_MAX_CHUNKS 4096
#define RUN_MAX_BYTES (ROLLUP_INPUT_MAX_BYTES / 2)
#define REACH_GIVEN_UP INT64_C(100)
/* Room for the level in a sum's id. */
#define IDS_PER_CHUNK 16
#define AGED_EVENT "aged"

/* Each divides the next. */
const int64_t level_lengths_ns[LEVEL_COUNT] = {
	NS_PER_S,    MINUTE_NS,	  10 * MINUTE_NS, HOUR_NS,
	2 * HOUR_NS, 4 * HOUR_NS, 8 * HOUR_NS,	  24 * HOUR_NS,
};

/* A reader chose these times, so they may be anything. */
static int64_t middle_ns(const struct chunk_row *chunk)
{
	return CLAMP(chunk->start_ns / 2 + chunk->end_ns / 2, 0, INT64_MAX / 2);
}

/* Where a run must end. */
struct bounds {
	int64_t start_ns, end_ns; /* of the middles of its chunks */
	int64_t below_id;
};

static bool find_bounds(struct store *store, const struct chunk_row *first, struct bounds *bounds,
			struct error *err)
{
	const char *sql = "SELECT min(first_id) FROM chunks WHERE NOT merged AND recording = ?"
			  " AND uid = ? AND reach = ? AND first_id > ?";
	int64_t middle = middle_ns(first), before_ns, after_ns;

	if (!database_number(store,
			     database_query(store, sql, "iiii", first->recording,
					    (int64_t)first->uid, REACH_GIVEN_UP, first->first_id),
			     &bounds->below_id, err) ||
	    !store_marks_around(store, first->recording, middle, &before_ns, &after_ns, err))
		return false;
	bounds->below_id = bounds->below_id ? bounds->below_id : INT64_MAX;
	bounds->start_ns = MAX(bounds->start_ns, before_ns);
	bounds->end_ns = after_ns ? MIN(bounds->end_ns, after_ns) : bounds->end_ns;
	return true;
}

static bool extend(struct run *run, const struct bounds *bounds, sqlite3_stmt *query)
{
	size_t bytes = (size_t)sqlite3_column_int64(query, 8);
	struct chunk_row chunk = chunk_at(query);
	struct chunk_row *sum = &run->sum;

	if (run->ids.len &&
	    (middle_ns(&chunk) < bounds->start_ns || middle_ns(&chunk) >= bounds->end_ns ||
	     chunk.first_id > bounds->below_id || run->ids.len == RUN_MAX_CHUNKS ||
	     run->bytes + bytes > RUN_MAX_BYTES))
		return false;
	vec_push(&run->ids, chunk.id);
	run->bytes += bytes;
	sum->last_id = chunk.last_id;
	sum->start_ns = MAX(MIN(sum->start_ns, chunk.start_ns), bounds->start_ns);
	sum->end_ns = MIN(MAX(sum->end_ns, chunk.end_ns), bounds->end_ns);
	return true;
}

/* `wanted` has the recording, the user and the level of the sum. */
static bool gather(struct store *store, struct chunk_row wanted, int64_t before_ns, struct run *run,
		   bool *waiting, struct error *err)
{
	const char *sql = "SELECT " CHUNK_COLUMNS ", length(data) FROM chunks INDEXED BY unmerged"
			  " WHERE NOT merged AND recording = ? AND uid = ? AND reach = ?"
			  " ORDER BY first_id";
	AUTO(query_release)
	sqlite3_stmt *query = database_query(store, sql, "iii", wanted.recording,
					     (int64_t)wanted.uid, (int64_t)wanted.level - 1);
	int64_t length_ns = level_lengths_ns[wanted.level];
	int result = sqlite3_step(query);

	if (result != SQLITE_ROW)
		return result == SQLITE_DONE || database_fail(store, err);
	struct chunk_row first = chunk_at(query);
	int64_t slot_ns = middle_ns(&first) / length_ns * length_ns;
	struct bounds bounds = { .start_ns = slot_ns, .end_ns = slot_ns + length_ns };

	*waiting = true;
	// One from the future, left by a clock that was set back, must not hold up those after it.
	if (bounds.end_ns > before_ns && slot_ns < before_ns + HOUR_NS)
		return true;
	if (!find_bounds(store, &first, &bounds, err))
		return false;
	run->sum = first;
	run->sum.level = wanted.level;
	run->sum.id = -(first.first_id * IDS_PER_CHUNK + wanted.level);
	while (result == SQLITE_ROW && extend(run, &bounds, query))
		result = sqlite3_step(query);
	return result == SQLITE_ROW || result == SQLITE_DONE || database_fail(store, err);
}

bool levels_next_run(struct store *store, int64_t recording, uint32_t uid, int64_t before_ns,
		     struct run *run, bool *out_waiting, struct error *err)
{
	struct chunk_row wanted = { .recording = recording, .uid = uid };

	run->ids.len = run->bytes = 0;
	*out_waiting = false;
	for (wanted.level = LEVEL_MINUTE; wanted.level < LEVEL_COUNT && !run->ids.len;
	     wanted.level++)
		if (!gather(store, wanted, before_ns, run, out_waiting, err))
			return false;
	return true;
}

static void set_reach(struct store *store, const struct run *run, int64_t reach, int64_t merged)
{
	const char *sql = "UPDATE chunks SET reach = ?, merged = ? WHERE id = ?";

	VEC_EACH(id, &run->ids)
		database_write(store, database_query(store, sql, "iii", reach, merged, *id));
}

void levels_put_sum(struct store *store, const struct run *run, const void *data, size_t bytes)
{
	const char *sql = "INSERT INTO chunks (" CHUNK_COLUMNS ", reach, finest, data)"
			  " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?8, 0, ?9)";
	const struct chunk_row *sum = &run->sum;

	set_reach(store, run, sum->level - 1, true);
	database_write(store,
		       database_query(store, sql, "iiiiiiiib", sum->id, sum->recording,
				      (int64_t)sum->uid, sum->first_id, sum->last_id, sum->start_ns,
				      sum->end_ns, (int64_t)sum->level, data, bytes));
}

void levels_promote(struct store *store, const struct run *run)
{
	set_reach(store, run, run->sum.level, false);
}

void levels_give_up(struct store *store, const struct run *run)
{
	set_reach(store, run, REACH_GIVEN_UP, false);
}

bool levels_oldest_detailed(struct store *store, enum level level, struct tree tree,
			    struct chunk_row *out, struct error *err)
{
	const char *sql = "SELECT " CHUNK_COLUMNS " FROM chunks INDEXED BY coarse_by_end"
			  " WHERE NOT finest AND level = ?1"
			  " AND (NOT ?2 OR (recording = ?2 AND uid = ?3)) ORDER BY end_ns LIMIT 1";
	sqlite3_stmt *query = database_query(store, sql, "iii", (int64_t)level, tree.recording,
					     (int64_t)tree.uid);

	return chunks_first(store, query, out, err);
}

bool levels_first(struct store *store, struct tree tree, struct chunk_row *out, struct error *err)
{
	const char *sql = "SELECT " CHUNK_COLUMNS " FROM chunks WHERE finest AND recording = ?"
			  " AND uid = ? ORDER BY last_id LIMIT 1";
	sqlite3_stmt *query = database_query(store, sql, "ii", tree.recording, (int64_t)tree.uid);

	return chunks_first(store, query, out, err);
}

bool levels_oldest(struct store *store, struct chunk_row *out, int64_t *out_end_ns,
		   struct error *err)
{
	const char *of_all = "SELECT " CHUNK_COLUMNS " FROM chunks WHERE finest AND end_ns > ?"
			     " ORDER BY end_ns LIMIT 1";

	// One made while the clock was behind must not take with it those that came before it.
	*out_end_ns = INT64_MIN;
	do {
		if (!chunks_first(store, database_query(store, of_all, "i", *out_end_ns), out, err))
			return false;
		*out_end_ns = out->end_ns;
		if (!levels_first(store, (struct tree){ out->recording, out->uid }, out, err))
			return false;
	} while (out->id && out->end_ns > *out_end_ns && out->end_ns <= clock_wall_ns());
	return true;
}

static int64_t drop(struct store *store, const struct chunk_row *chunk, int64_t through,
		    int64_t below_level)
{
#define THOSE \
	"FROM chunks WHERE recording = ? AND uid = ? AND first_id BETWEEN ? AND ? AND level < ?"
	int64_t uid = chunk->uid;
	int64_t bytes =
		database_number_or_0(store, database_query(store, "SELECT sum(length(data)) " THOSE,
							   "iiiii", chunk->recording, uid,
							   chunk->first_id, through, below_level));

	database_write(store, database_query(store, "DELETE " THOSE, "iiiii", chunk->recording, uid,
					     chunk->first_id, through, below_level));
	return bytes;
#undef THOSE
}

int64_t levels_drop_parts(struct store *store, const struct chunk_row *sum)
{
	database_write(store, database_query(store, "UPDATE chunks SET finest = 1 WHERE id = ?",
					     "i", sum->id));
	return drop(store, sum, sum->last_id, sum->level);
}

int64_t levels_drop_oldest(struct store *store, const struct chunk_row *chunk)
{
	static const char *const deletions[] = {
		"DELETE FROM marks WHERE recording = ?1 AND kind IN (0, 1, 3, 4, 5)"
		" AND end_ns BETWEEN 1 AND ?2 - 1",
		"DELETE FROM events WHERE recording = ?1 AND start_ns < ?2"
		" AND end_ns BETWEEN 1 AND ?2",
		"DELETE FROM processes WHERE recording = ?1 AND end_ns BETWEEN 1 AND ?2",
	};
	const char *earliest = "SELECT min(start_ns) FROM chunks INDEXED BY finest_by_last"
			       " WHERE finest AND recording = ?";
	// Another user's chunks may be older, and this one may come from a clock that was ahead.
	int64_t before_ns =
		database_number_or_0(store, database_query(store, earliest, "i", chunk->recording));

	before_ns = CLAMP(before_ns, 0, clock_wall_ns());
	for (size_t i = 0; i < ARRAY_LEN(deletions); i++)
		database_write(store, database_query(store, deletions[i], "ii", chunk->recording,
						     before_ns));
	return drop(store, chunk, chunk->first_id, LEVEL_COUNT);
}

int64_t levels_aged_ns(struct store *store)
{
	const char *sql =
		"SELECT coalesce("
		"(SELECT end_ns FROM events WHERE recording = 0 AND kind = '" AGED_EVENT "'),"
		" (SELECT applied_ns FROM migrations WHERE version = 1))";

	return database_number_or_0(store, database_query(store, sql, ""));
}

void levels_put_aged(struct store *store, int64_t time_ns)
{
	store_put_event(store,
			&(struct event_row){ .end_ns = time_ns, .kind = AGED_EVENT, .text = "" });
}

int64_t levels_detail_bytes(struct store *store, struct tree tree)
{
	const char *sql = "SELECT sum(length(data)) FROM chunks"
			  " WHERE recording = ? AND uid = ? AND merged AND reach < ?";

	return database_number_or_0(store, database_query(store, sql, "iii", tree.recording,
							  (int64_t)tree.uid, (int64_t)LEVEL_HOUR));
}

bool levels_has_chunks(struct store *store, int64_t recording)
{
	const char *sql = "SELECT NOT EXISTS (SELECT 1 FROM chunks WHERE recording = ?)";

	return !database_number_or_0(store, database_query(store, sql, "i", recording));
}

bool levels_coverage(struct store *store, int64_t recording, uint32_t uid, int64_t after,
		     struct coverage *out, struct error *err)
{
	const char *sql = "SELECT max(end_ns * (level >= 1)), max(end_ns * (level >= 2)),"
			  " max(end_ns * (level >= 3)), min(start_ns), max(end_ns) FROM chunks"
			  " INDEXED BY finest_by_last WHERE finest AND recording = ?"
			  " AND (? OR uid = ?) AND last_id > ?";
	AUTO(query_release)
	sqlite3_stmt *query = database_query(store, sql, "iiii", recording,
					     (int64_t)(uid == STORE_ANY_UID), (int64_t)uid, after);

	if (sqlite3_step(query) != SQLITE_ROW)
		return database_fail(store, err);
	int64_t first_ns = sqlite3_column_int64(query, LEVEL_HOUR);

	for (int level = LEVEL_SECOND; level <= LEVEL_HOUR; level++)
		out->start_ns[level] = MAX(first_ns, sqlite3_column_int64(query, level));
	out->end_ns = sqlite3_column_int64(query, LEVEL_HOUR + 1);
	return true;
}
