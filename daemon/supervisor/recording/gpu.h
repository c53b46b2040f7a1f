/*
 * Runs the one GPU poller while the host has a GPU and something is sampled, and hands its readings
 * to the tracers. Nothing here waits for it. All zeroes is a watch that has not begun.
 */
#pragma once

#include "daemon/supervisor/recording/registry.h"
#include "daemon/supervisor/roles/child.h"

struct gpu_watch {
	struct registry *registry;
	bool has_device;
	int64_t next_look_ns; /* for a device; monotonic, like the other times */

	struct child poller;
	int64_t started_ns, asked_ns, retry_ns;
	bool awaits_answer;
	bool found_users; /* in the latest answer */
	unsigned failures_in_a_row;
};

void gpu_watch_step(struct gpu_watch *watch, struct registry *registry, struct round *round);
void gpu_watch_deinit(struct gpu_watch *watch);
