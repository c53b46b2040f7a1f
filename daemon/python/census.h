/*
 * Counts a running process's objects by type, without stopping it. Each block of its heap is read
 * once, in order of address, so an object that outlives the walk is counted exactly once, and one
 * that is made or freed meanwhile at most once for each place where it lay.
 */
#pragma once

#include "daemon/python/census_size.h"

struct census_row {
	char *type; /* types of one name share a row */
	struct census_sums sums;
};

struct census {
	VEC(struct census_row) rows; /* the most bytes first */
	uint64_t allocated_bytes;    /* in all blocks, objects or not; incomplete if `guessed` */
	uint64_t doubtful_bytes;     /* whose allocator's records did not add up */
	uint64_t read_bytes;
	bool guessed;	 /* part of the heap has an allocator that is not known */
	bool unfinished; /* there was no time or room for the rest */
};

struct census_files {
	int maps_fd;
	int pagemap_fd; /* or -1 */
};

MUST_CHECK bool census_take(const struct objects *objects, struct census_files files,
			    int64_t deadline_ns, struct census *out, struct error *err);

/* An object that the walk has come to. Everything here lasts only for the call that gets it. */
struct census_object {
	const struct census_types *types; /* its `objects` reads from the walk's copies */
	const struct specimen *specimen;
	raddr_t type_address;
	size_t own_bytes, buffer_bytes;
};

struct census_visitor {
	bool (*visit)(void *context, const struct census_object *object); /* false ends the walk */
	void *context;
	struct span_observer spans; /* or all zeroes */
};

/* The same census, which also shows the visitor each object that it counts. */
MUST_CHECK bool census_visit(const struct objects *objects, struct census_files files,
			     int64_t deadline_ns, struct census_visitor visitor, struct census *out,
			     struct error *err);
void census_deinit(struct census *census);
