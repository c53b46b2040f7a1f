/*
 * Finds the processes that rules and services describe. Once a second it lists /proc, and
 * looks at a process often while it is young and rarely later. With nothing to find it does
 * nothing.
 */
#pragma once

#include "common/base/map.h"
#include "daemon/supervisor/recording/registry.h"

/* All zeroes is a new one. */
struct scanner {
	struct map sightings; /* by pid */
	int64_t next_ns;
	uint64_t endings; /* the registry's, at the last scan */
};

void scanner_step(struct scanner *scanner, struct registry *registry, struct round *round);
void scanner_deinit(struct scanner *scanner);

typedef void scan_fn(void *context, const struct process_facts *process,
		     const struct container *container);

/* Gives each process that fits now, and its container if the match asks for one. */
void scan_each(struct registry *registry, const struct match *match, scan_fn *on_process,
	       void *context);
/* Adds all that fit the recording's match now. Returns how many fit, counting those held elsewhere.
 */
size_t scan_into(struct registry *registry, struct recording *recording);
