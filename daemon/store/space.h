/*
 * Disk space. Deleting takes room of its own, in SQLite's log, so the store sets some aside in a
 * file beside it. That reserve is given up when the disk is full and something must be written.
 */
#pragma once

#include "daemon/store/store.h"

/* Sets the reserve aside, unless it is there already or the disk has little room to spare. */
void space_reserve(struct store *store);
void space_release_reserve(struct store *store);

/*
 * In place of store_commit, for a transaction that deletes. It leaves queued chunks waiting and
 * gives some free pages back to the file system; *out_more says whether others remain. If it fails
 * for want of room it releases the reserve, so the next try may succeed.
 */
MUST_CHECK bool space_commit_deletions(struct store *store, bool *out_more, struct error *err);

/* Of the file, less its free pages. */
int64_t space_used_bytes(struct store *store);
