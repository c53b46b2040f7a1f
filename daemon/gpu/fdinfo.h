/* The usage figures in the fdinfo of a DRM descriptor: the kernel's drm-usage-stats format. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FDINFO_NAME_BYTES 32
#define FDINFO_MAX_ENGINES 16

struct fdinfo_engine {
	char name[FDINFO_NAME_BYTES];
	uint64_t capacity; /* how many of its kind there are; 0 stands for 1 */
	uint64_t busy_ns;
	uint64_t cycles, total_cycles; /* in place of `busy_ns` when the total is not 0 */
};

struct fdinfo {
	char device[FDINFO_NAME_BYTES];
	uint64_t client_id;
	struct fdinfo_engine engines[FDINFO_MAX_ENGINES];
	size_t engine_count;
	bool has_memory;
	uint64_t memory_bytes; /* on the device or, if it has no memory of its own, for it */
};

/* False if the text names no DRM client. Lines that make no sense are passed over. */
bool fdinfo_parse(const char *text, struct fdinfo *out);

/*
 * For how long the client's busiest engine worked between two readings. A driver may let a counter
 * fall back for a while, so `after` is raised to `before` wherever it is lower.
 */
uint64_t fdinfo_busy_ns(const struct fdinfo *before, struct fdinfo *after, int64_t elapsed_ns);
