/*
 * Finds the line behind a short system call. By the time the tracer hears of a tick in the kernel,
 * such a call has returned and the thread is on another line. The tick does tell the instruction
 * that the thread will return to, its *site*, so the time is held back and a hardware breakpoint
 * stops the thread when it is next there: at the end of this very call if it is still in it, and
 * otherwise in the next call of the same kind. Nothing is written to the target.
 */
#pragma once

#include "daemon/ipc/capture.h"
#include "daemon/sys/perf.h"

/* x86-64 has four debug registers; one is left for whoever else wants it. */
#define SITES_MAX 3

struct owed {
	struct amounts amounts;
	uint64_t address;
	int64_t since_ns;
	bool is_cpu_sample;
	uint8_t handovers; /* threads that it has been passed on to */
};

struct site {
	int fd; /* -1 until the first use */
	bool armed;
	struct owed owed;
};

struct sites {
	struct site slots[SITES_MAX];
	bool refused;
};

#define SITES_INIT ((struct sites){ .slots = { { .fd = -1 }, { .fd = -1 }, { .fd = -1 } } })

void sites_deinit(struct sites *sites);

/* The armed site at this address, or the one with this descriptor; NULL if there is none. */
struct site *sites_at(struct sites *sites, uint64_t address);
struct site *sites_with_fd(struct sites *sites, int fd);
/* A free slot, or else the one that has waited longest. */
struct site *sites_least_needed(struct sites *sites);

/* Takes over the debt. False if breakpoints cannot be had. */
MUST_CHECK bool sites_arm(struct sites *sites, struct site *site, pid_t tid, struct owed owed);
/* Returns the debt, which is empty for a site that was not armed. */
struct owed site_disarm(struct site *site);
