/* NVIDIA's GPUs, through the management library that comes with their driver. */
#pragma once

#include "common/base/error.h"
#include "common/base/map.h"
#include "daemon/gpu/user.h"

struct nvml;

/* Loads the library for the rest of the process's life. */
MUST_CHECK bool nvml_open(struct nvml **out, struct error *err);

/* Adds to the reading of each user that is on a device. `users` is by pid; the time is wall clock.
 */
void nvml_read(struct nvml *nvml, const struct map *users, int64_t now_ns);
