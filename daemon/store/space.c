#include "daemon/store/space.h"

#include "common/base/io.h"
#include "daemon/store/database.h"

#include <fcntl.h>
#include <sys/statvfs.h>

/* Room to move a full log into the store, and then to fill the log once more. */
#define RESERVE_BYTES (8 << 20)
#define SPARE_PAGES 256

static char *reserve_path(const struct store *store)
{
	return xasprintf("%s-reserve", store->path);
}

void space_reserve(struct store *store)
{
	AUTO(mem_release) char *path = reserve_path(store);
	struct statvfs disk;

	if (statvfs(store->path, &disk) < 0 ||
	    (uint64_t)disk.f_bavail * disk.f_frsize < UINT64_C(2) * RESERVE_BYTES)
		return;
	AUTO(fd_release) int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd >= 0 && posix_fallocate(fd, 0, RESERVE_BYTES) != 0)
		unlink(path);
}

/* The store shrinks, and the log starts again at its beginning, only at a checkpoint. */
static void checkpoint(struct store *store)
{
	sqlite3_wal_checkpoint_v2(store->db, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
}

void space_release_reserve(struct store *store)
{
	AUTO(mem_release) char *path = reserve_path(store);

	unlink(path);
	checkpoint(store);
}

static int64_t ask(struct store *store, const char *sql)
{
	return database_number_or_0(store, database_query(store, sql, ""));
}

static int64_t free_pages(struct store *store)
{
	return ask(store, "PRAGMA freelist_count");
}

bool space_commit_deletions(struct store *store, bool *out_more, struct error *err)
{
	int64_t before = free_pages(store);
	bool shrinks = !store->failed && before > SPARE_PAGES;

	// Each page that moves goes through the log, so few are moved at a time.
	if (shrinks &&
	    sqlite3_exec(store->db, "PRAGMA incremental_vacuum(256)", NULL, NULL, NULL)) {
		store->failed = true;
		database_fail(store, &store->failure);
	}
	if (!database_commit(store, err)) {
		if (err->kind == ERR_SYSTEM)
			space_release_reserve(store);
		return false;
	}
	*out_more = free_pages(store) > SPARE_PAGES && free_pages(store) < before;
	if (shrinks)
		checkpoint(store);
	return true;
}

int64_t space_used_bytes(struct store *store)
{
	return (ask(store, "PRAGMA page_count") - free_pages(store)) *
	       ask(store, "PRAGMA page_size");
}
