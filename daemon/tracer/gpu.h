/* Puts a GPU reading among a process's samples, so that the reader knows which came before it. */
#pragma once

#include "daemon/ipc/gpu.h"
#include "daemon/tracer/recording.h"

void gpu_pass_on(struct recording *rec, const struct gpu_reading *reading);
