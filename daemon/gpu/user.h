/* A recorded process, as the poller knows it. */
#pragma once

#include "common/base/macro.h"
#include "common/base/vec.h"
#include "daemon/ipc/gpu.h"

#include <stdbool.h>

struct drm_client;

struct gpu_user {
	int dir; /* in /proc */
	int64_t next_search_ns;

	bool has_nvidia_open;
	uint64_t nvidia_devices; /* bit N: it was last known to be on device N */
	VEC(int) drm_fds;
	VEC(struct drm_client *) drm_clients;

	struct gpu_reading reading; /* of the round in progress */
	bool unreadable;	    /* a driver failed in this round, so the reading is not whole */
	bool known_idle;	    /* the supervisor has been told that it uses no GPU */
};

static inline void user_add_time(struct gpu_user *user, int64_t start_ns, int64_t end_ns,
				 uint64_t busy_ns)
{
	struct gpu_reading *reading = &user->reading;

	reading->flags |= GPU_HAS_TIME;
	if (!busy_ns)
		return;
	reading->start_ns = reading->busy_ns ? MIN(reading->start_ns, start_ns) : start_ns;
	reading->end_ns = MAX(reading->end_ns, end_ns);
	reading->busy_ns += busy_ns;
	reading->devices++;
}

static inline void user_add_memory(struct gpu_user *user, uint64_t bytes)
{
	user->reading.flags |= GPU_HAS_MEMORY;
	user->reading.memory_bytes += bytes;
}
