/*
 * A monitor is the process that a runtime leaves as the parent of a container: conmon for podman
 * and CRI-O, and containerd's shim for containerd and Docker. It adopts the container's orphans, so
 * no process can leave it. Its arguments lead to the runtime's files, which are read in the
 * monitor's own root. No folder of the host needs to be known, or mounted.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

#include <jansson.h>
#include <stdint.h>
#include <sys/types.h>

enum monitor_kind {
	MONITOR_NONE,
	MONITOR_CONMON,
	MONITOR_SHIM,
};

struct monitor {
	enum monitor_kind kind;
	pid_t pid;
	uint64_t start_ticks;
	int dir; /* its folder in /proc */

	/* These are set by monitor_verify. */
	uid_t uid;
	struct buffer arguments;
};

#define MONITOR_INIT ((struct monitor){ .dir = -1 })

void monitor_deinit(struct monitor *monitor);

/*
 * Finds the outermost ancestor that goes by a monitor's name, as one further in is the container's
 * own. `dir` is the process's folder in /proc. False if it, or an ancestor, exited meanwhile.
 */
MUST_CHECK bool monitor_find(int dir, struct monitor *out);
/* Checks that it is what its name says. ERR_DENIED if we may not look into it. */
MUST_CHECK bool monitor_verify(struct monitor *monitor, struct error *err);
/* Whether the process has left the monitor's mounts, which the runtime's helpers have not. */
bool monitor_contains(const struct monitor *monitor, int dir);
/* Whether it is root's or ours. Only then may its files be opened, and believed. */
bool monitor_is_trusted(const struct monitor *monitor);

/* The word after a flag on its command line, or NULL. */
const char *monitor_argument(const struct monitor *monitor, const char *flag);
/* Opens a path as the monitor sees it. -1 on failure. */
int monitor_open(const struct monitor *monitor, const char *path, int flags);
MUST_CHECK bool monitor_read(const struct monitor *monitor, const char *path, struct buffer *out);
/* NULL if the file cannot be read, or is no JSON. */
PRINTF(2, 3) json_t *monitor_read_json(const struct monitor *monitor, const char *path_format, ...);
