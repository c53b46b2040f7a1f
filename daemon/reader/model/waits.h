/* Why a thread sleeps, told from the system call that it is in. */
#pragma once

#include "common/profile/column.h"
#include "daemon/ipc/capture.h"
#include "daemon/python/container.h"

enum wait_reason {
	WAIT_UNKNOWN,
	WAIT_GIL,
	WAIT_SLEEP,
	WAIT_LOCK,
	WAIT_SOCKET,
	WAIT_DISK,
	WAIT_CHILD,
	WAIT_REASON_COUNT,
};

/* "unknown", "gil", "sleep", "lock", "socket", "disk", "child" */
extern const char *const wait_reason_names[WAIT_REASON_COUNT];

/* Where a process's GILs lie. All zeroes is a list that has not been read yet. */
struct gils {
	address_vec starts; /* empty while it runs without one */
	bool are_several;   /* some interpreter has a GIL of its own */
	uint32_t bytes;
	int64_t read_ns;
};

/* Reads the list again if it is a second old. `now_ns` is monotonic. */
void gils_refresh(struct gils *gils, const struct objects *objects, int64_t now_ns);
void gils_deinit(struct gils *gils);

enum wait_reason wait_reason_of(const struct captured_wait *wait, const struct gils *gils);
/* Not for WAIT_UNKNOWN. */
enum column_id wait_reason_column(enum wait_reason reason);
