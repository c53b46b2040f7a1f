/*
 * A tracer's share of the BPF programs, which all tracers have in common: a place on the board for
 * its settings, the processes that it follows, and a ring for their samples and changes. The seat
 * becomes free when the tracer ends, however it ends.
 */
#pragma once

#include "daemon/collect/kernel/programs.h"

#include <bpf/libbpf.h>

struct seat {
	const struct programs *programs;
	struct kernel_seat *shared;
	uint32_t number;

	struct ring_buffer *ring;
	int ring_fd;
	uint32_t ring_bytes;
	ring_buffer_sample_fn on_record; /* the caller sets these two first */
	void *context;
};

/* The error says why not, as a phrase. */
MUST_CHECK bool seat_take(struct seat *seat, const struct programs *programs, uint32_t ring_bytes,
			  struct error *err);

/*
 * Changes to a ring of that size, and passes on what is left in the old one. The kernel makes this
 * wait for some tens of milliseconds, while records already go to the new ring.
 */
MUST_CHECK bool seat_resize_ring(struct seat *seat, uint32_t bytes, struct error *err);

/*
 * From now on the process, and every child that it makes, reports its changes. False if another
 * tracer follows it.
 */
MUST_CHECK bool seat_follow(const struct seat *seat, pid_t pid);
/* Lets the programs sample a followed process's threads when a signal comes. */
void seat_name_image(const struct seat *seat, pid_t pid, uint32_t image);
void seat_unfollow(const struct seat *seat, pid_t pid);

/* Nothing is followed any more. */
void seat_leave(const struct seat *seat);
