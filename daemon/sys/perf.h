/* The kernel's software perf events, as far as the tracer uses them. */
#pragma once

#include "common/base/macro.h"

#include <linux/perf_event.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Stops a thread. Its default action is to be ignored, so one that is still pending when the
 * tracer dies does no harm.
 */
#define STOP_SIGNAL SIGURG
/* Tells the tracer, with the event's descriptor in si_fd; the thread notices nothing. */
#define NOTICE_SIGNAL SIGRTMIN

enum perf_side {
	PERF_USER = 1,
	PERF_KERNEL = 2,
};

struct perf_request {
	enum perf_sw_ids what;
	unsigned sides;
	uint64_t period;
	uint64_t sample_type; /* with PERF_SAMPLE_REGS_USER come those for kernel_entry_of */
	bool disabled;
	bool ends_at_exec; /* needs Linux 5.13 */
};

/* A descriptor, or -1 with errno set. */
int perf_open(pid_t tid, struct perf_request request);
/* An instruction breakpoint, disabled until it is moved. */
int perf_open_breakpoint(pid_t tid, uint64_t address);
MUST_CHECK bool perf_move_breakpoint(int fd, uint64_t address);
/*
 * An event that counts nothing, and writes a record for each birth, exec and exit on one CPU. It
 * passes to the threads that `tid` starts, and `with_children` to its child processes too. A `tid`
 * of 0 gives one that writes nothing, to own a ring.
 */
int perf_open_family_log(pid_t tid, int cpu, bool with_children);

void perf_enable(int fd);
void perf_disable(int fd);

/* What the event has counted so far; 0 on failure. */
uint64_t perf_count(int fd);
/* Has the event write to the ring of another, on the same thread or the same CPU. */
void perf_share_ring(int fd, int owner_fd);
/* Each overflow from now on stops the thread. Only for events that leave out the kernel's side. */
void perf_route_to_thread(int fd, pid_t tid);
void perf_route_to_tracer(int fd);
void perf_set_period(int fd, uint64_t period);
/* Enables a disabled event until it has overflowed once. */
void perf_arm_once(int fd);

struct perf_ring {
	struct perf_event_mmap_page *page; /* NULL until mapped */
	size_t data_bytes;
	uint64_t head, tail;
};

/* A record, with the first words of its body. */
struct perf_record {
	struct perf_event_header header;
	uint64_t words[6];
};

/* `pages` is a power of two. */
MUST_CHECK bool perf_ring_map(struct perf_ring *ring, int fd, size_t pages);
void perf_ring_deinit(struct perf_ring *ring);
/* Call it until it is false, which gives the room back to the kernel. */
MUST_CHECK bool perf_ring_next(struct perf_ring *ring, struct perf_record *out);
