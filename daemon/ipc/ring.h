/*
 * A queue of records in shared memory, from one tracer to one reader. The writer never waits, and
 * nothing that the reader stores there can make it write out of bounds.
 */
#pragma once

#include "common/base/error.h"
#include "daemon/ipc/capture.h"

#include <stdatomic.h>
#include <stddef.h>

#define RING_BYTES ((size_t)4 << 20)

struct ring_shared {
	_Alignas(64) _Atomic uint64_t written;
	_Atomic uint64_t restart; /* see struct ring */
	_Alignas(64) _Atomic uint64_t consumed;
	_Atomic int64_t reader_cpu_ns;	   /* spent on samples, for the overhead cap */
	_Atomic bool reader_watches_tasks; /* it then adds to each second by itself */
	_Alignas(4096) char data[RING_BYTES];
};

struct ring {
	struct ring_shared *shared;
	uint64_t position; /* this side's own copy of `written` or `consumed` */
	/* Where the writer last went back to the start of an empty ring, to touch few pages. */
	uint64_t restart;
};

/* The caller owns *out_fd, which the reader maps. */
MUST_CHECK bool ring_create(struct ring *ring, int *out_fd, struct error *err);
MUST_CHECK bool ring_map(struct ring *ring, int fd, struct error *err);

/*
 * Room for a record, with its size set; NULL unless `spare_bytes` stay free after it. The reader
 * sees it after ring_commit.
 */
struct record *ring_reserve(struct ring *ring, size_t bytes, size_t spare_bytes);
void ring_commit(struct ring *ring, const struct record *record);

/* For the reader: where the records written so far end. */
uint64_t ring_end(const struct ring *ring);
/* The next record before `end`, or NULL. It stays valid until ring_consume. */
const struct record *ring_peek(struct ring *ring, uint64_t end);
void ring_consume(struct ring *ring, const struct record *record);
