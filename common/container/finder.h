/*
 * Tells which container a process runs in, under Docker, podman, containerd or CRI-O. It takes
 * nothing on the word of the process or of its container. See monitor.h.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/map.h"
#include "common/container/container.h"

/* All zeroes is a new one. It remembers the containers that it was asked about lately. */
struct container_finder {
	struct map entries;
	int64_t sweep_ns, ask_ns; /* monotonic; containerd is not asked before ask_ns */
	/* Why names or annotations were last missing. It has an empty message once that is over. */
	struct error trouble;
};

enum containment {
	CONTAINED_NOT,
	CONTAINED,
	/* It has exited, is a part of the runtime, or we may not look. */
	CONTAINED_UNKNOWN,
};

/*
 * `dir` is the process's folder in /proc. *out is NULL unless it is CONTAINED, and is valid until
 * the next call. Under containerd, a pod's annotations and the image of any other container are
 * known only once containerd has been asked, which `may_ask` allows.
 */
enum containment container_find(struct container_finder *finder, int dir, bool may_ask,
				const struct container **out);
void container_finder_deinit(struct container_finder *finder);
