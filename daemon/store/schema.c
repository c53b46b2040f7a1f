#include "daemon/store/database.h"

#include "common/base/clock.h"
#include "daemon/store/space.h"

#include <inttypes.h>

/* "prfd", in the file's header. */
#define APPLICATION_ID 0x70726664

/* Entry N takes the schema from version N to N + 1. Append; never edit one that was released. */
static const char *const migrations[] = {
	"PRAGMA application_id = 0x70726664;"
	"CREATE TABLE migrations (version INTEGER PRIMARY KEY, applied_ns INTEGER NOT NULL,"
	" program_version TEXT NOT NULL);"

	"CREATE TABLE recordings (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL,"
	" start_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL, details TEXT NOT NULL);"

	"CREATE TABLE processes (recording INTEGER NOT NULL, pid INTEGER NOT NULL,"
	" start_ticks INTEGER NOT NULL, uid INTEGER NOT NULL, end_ns INTEGER NOT NULL,"
	" python TEXT NOT NULL, note TEXT NOT NULL,"
	" PRIMARY KEY (pid, recording, start_ticks)) WITHOUT ROWID;"
	"CREATE INDEX processes_by_end ON processes (recording, end_ns);"

	"CREATE TABLE events (recording INTEGER NOT NULL, start_ns INTEGER NOT NULL,"
	" end_ns INTEGER NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL,"
	" PRIMARY KEY (recording, start_ns, kind)) WITHOUT ROWID;"

	"CREATE TABLE marks (recording INTEGER NOT NULL, kind INTEGER NOT NULL,"
	" id INTEGER NOT NULL, uid INTEGER NOT NULL, pid INTEGER NOT NULL,"
	" transient INTEGER NOT NULL, start_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL,"
	" name TEXT NOT NULL, PRIMARY KEY (recording, kind, id)) WITHOUT ROWID;"
	"CREATE INDEX marks_by_end ON marks (recording, kind, end_ns);"

	// levels.h explains these columns.
	"CREATE TABLE chunks (id INTEGER PRIMARY KEY AUTOINCREMENT, recording INTEGER NOT NULL,"
	" uid INTEGER NOT NULL, first_id INTEGER NOT NULL, last_id INTEGER NOT NULL,"
	" start_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL, level INTEGER NOT NULL DEFAULT 0,"
	" reach INTEGER NOT NULL DEFAULT 0, merged INTEGER NOT NULL DEFAULT 0,"
	" finest INTEGER NOT NULL DEFAULT 1, data BLOB NOT NULL);"
	"CREATE INDEX chunks_by_first ON chunks (recording, uid, first_id, level);"
	"CREATE INDEX finest_by_last ON chunks"
	" (recording, uid, last_id, start_ns, end_ns, first_id, level, finest) WHERE finest;"
	"CREATE INDEX finest_by_end ON chunks (end_ns) WHERE finest;"
	"CREATE INDEX coarse_by_end ON chunks (level, end_ns) WHERE NOT finest;"
	"CREATE INDEX unmerged ON chunks (recording, uid, reach, first_id) WHERE NOT merged;",

	// sources.h explains these tables.
	"CREATE TABLE source_texts (id INTEGER PRIMARY KEY, hash INTEGER NOT NULL,"
	" bytes INTEGER NOT NULL, data BLOB NOT NULL);"
	"CREATE INDEX source_texts_by_hash ON source_texts (hash, bytes);"

	"CREATE TABLE sources (id INTEGER PRIMARY KEY, recording INTEGER NOT NULL,"
	" name TEXT NOT NULL, uid INTEGER NOT NULL, stamp INTEGER NOT NULL,"
	" public INTEGER NOT NULL, text INTEGER NOT NULL, UNIQUE (recording, name, uid, stamp));"
	"CREATE INDEX sources_by_text ON sources (text, uid);"

	"CREATE TABLE source_runs (source INTEGER NOT NULL, pid INTEGER NOT NULL,"
	" start_ns INTEGER NOT NULL, first_line INTEGER NOT NULL, last_line INTEGER NOT NULL,"
	" recording INTEGER NOT NULL, time_ns INTEGER NOT NULL,"
	" PRIMARY KEY (source, pid, start_ns, first_line, last_line)) WITHOUT ROWID;"
	"CREATE INDEX source_runs_by_pid ON source_runs (recording, pid);"

	"CREATE TRIGGER runs_go_with_process AFTER DELETE ON processes WHEN NOT EXISTS"
	" (SELECT 1 FROM processes WHERE pid = old.pid AND recording = old.recording) BEGIN"
	" DELETE FROM source_runs WHERE recording = old.recording AND pid = old.pid; END;"
	"CREATE TRIGGER source_goes_with_runs AFTER DELETE ON source_runs WHEN NOT EXISTS"
	" (SELECT 1 FROM source_runs WHERE source = old.source) BEGIN"
	" DELETE FROM sources WHERE id = old.source; END;"
	"CREATE TRIGGER text_goes_with_sources AFTER DELETE ON sources BEGIN"
	" DELETE FROM source_runs WHERE source = old.id;"
	" DELETE FROM source_texts WHERE id = old.text"
	" AND NOT EXISTS (SELECT 1 FROM sources WHERE text = old.text); END;",
};

#define LATEST_VERSION ((int64_t)ARRAY_LEN(migrations))

static bool ask(struct store *store, const char *sql, int64_t *out, struct error *err)
{
	return database_number(store, database_query(store, sql, ""), out, err);
}

bool schema_version(struct store *store, int64_t *out, struct error *err)
{
	int64_t tables, application;

	if (!ask(store, "SELECT count(*) FROM sqlite_master", &tables, err) ||
	    !ask(store, "PRAGMA application_id", &application, err))
		return false;
	*out = 0;
	if (!tables)
		return true;
	if (application != APPLICATION_ID)
		return database_damaged(store, "it is another program's database", err);
	if (!ask(store, "SELECT max(version) FROM migrations", out, err))
		return false;
	if (*out < 1)
		return database_damaged(store, "it has no version", err);
	if (*out > LATEST_VERSION)
		return fail(err, ERR_UNSUPPORTED,
			    "the store %s was written by a newer profd (schema %" PRId64
			    "; this one knows %" PRId64 ") and was left as it is. Upgrade profd, "
			    "or choose another --state-dir",
			    store->path, *out, LATEST_VERSION);
	return true;
}

static bool migrate_once(struct store *store, int64_t version, struct error *err)
{
	store_begin(store);
	if (!store->failed && sqlite3_exec(store->db, migrations[version], NULL, NULL, NULL)) {
		store->failed = true;
		database_fail(store, &store->failure);
	}
	database_write(store, database_query(store, "INSERT INTO migrations VALUES (?, ?, ?)",
					     "iit", version + 1, clock_wall_ns(), PROFD_VERSION));
	return database_commit(store, err);
}

bool schema_migrate(struct store *store, int64_t from_version, struct error *err)
{
	// This can only be chosen before the first table; it lets the file shrink.
	if (from_version == 0)
		sqlite3_exec(store->db, "PRAGMA auto_vacuum = INCREMENTAL", NULL, NULL, NULL);
	for (int64_t version = from_version; version < LATEST_VERSION; version++) {
		if (migrate_once(store, version, err))
			continue;
		if (err->kind != ERR_SYSTEM)
			return false;
		// The disk may be full, and only a daemon that has started can delete history.
		space_release_reserve(store);
		if (!migrate_once(store, version, err))
			return false;
	}
	return true;
}
