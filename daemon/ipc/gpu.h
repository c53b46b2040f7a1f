/*
 * What the supervisor and the GPU poller exchange.
 *
 * The poller starts as `profd --role=gpu` with a SOCK_SEQPACKET socket on GPU_FD. It answers each
 * `struct gpu_request` with any number of `struct gpu_reading`s and then one whose pid is 0. It
 * exits when the socket closes. It is the only role that enters a GPU's driver, so it may hang or
 * crash at any moment.
 *
 * The supervisor passes each reading to the process's tracer, which puts it among the samples.
 */
#pragma once

#include <stdint.h>

#define ROLE_FLAG_GPU "--role=gpu"
#define GPU_FD 3

#define GPU_MAX_PROCESSES 4096
/* No driver reports on a longer stretch at once. */
#define GPU_LONGEST_PERIOD_NS INT64_C(1200000000)

struct gpu_request {
	uint32_t count;
	int32_t pids[GPU_MAX_PROCESSES];
};

/* A reading without any flag says that the process uses no GPU, or no longer does. */
enum gpu_flag {
	GPU_HAS_TIME = 1 << 0,
	GPU_HAS_MEMORY = 1 << 1,
	GPU_DEVICE_WIDE = 1 << 2, /* a figure includes other programs */
};

struct gpu_reading {
	int32_t pid;
	uint16_t flags;
	uint16_t devices; /* that `busy_ns` sums over */
	int64_t time_ns;  /* wall clock, like the next two */
	/* The stretch in which the work was done. It may lie well before `time_ns`. */
	int64_t start_ns, end_ns;
	uint64_t busy_ns, memory_bytes;
};
