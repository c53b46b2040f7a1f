/*
 * Reads through a whole address space from low to high, in large blocks and in a fixed amount of
 * memory. It reads ahead only over pages that are in use: reading any other would give the target
 * page tables for them.
 */
#pragma once

#include "daemon/remote/maps.h"

/* The smallest page of any machine. */
#define SWEEP_PAGE_BYTES ((size_t)4096)
#define SWEEP_VIEW_MAX_BYTES ((size_t)1 << 20)

struct sweep;

/* Borrows both. With -1 for /proc/PID/pagemap, every page is taken to be in use. */
struct sweep *sweep_create(struct remote *mem, int pagemap_fd, int64_t deadline_ns);
void sweep_release(struct sweep **sweep);

/* A copy that lasts until the next view; NULL if it is not all readable, or time is up. */
const uint8_t *sweep_view(struct sweep *sweep, raddr_t address, size_t bytes);
/* Makes the next view or peek read the target again. */
void sweep_forget(struct sweep *sweep);
/* A few bytes from anywhere, copied no earlier than the current view, which stays valid. */
MUST_CHECK bool sweep_peek(struct sweep *sweep, raddr_t address, void *out, size_t bytes);
/* 0 when it cannot be read. */
uint64_t sweep_peek_word(struct sweep *sweep, raddr_t address);
/* The target's memory as peeks see it. */
struct remote *sweep_peeker(struct sweep *sweep);

/* The first address in the range whose page is in memory or in swap, or else the range's end. */
raddr_t sweep_next_used(struct sweep *sweep, struct address_range range);

/* Moves the deadline to the past. */
void sweep_stop(struct sweep *sweep);
/* Whether something has been refused because the deadline had passed. */
bool sweep_expired(const struct sweep *sweep);
uint64_t sweep_read_bytes(const struct sweep *sweep);
