/*
 * The log that the sampler empties: a ring of words, which any number of threads write at once.
 * Room is always kept for the free of each tracked block, so a slow sampler costs only samples.
 */
#pragma once

#include "daemon/heap/agent/state.h"

/* An entry that is being written. */
struct log_writer {
	uint32_t start, at;
	uint64_t sum;
	struct heap_entry entry;
};

ALWAYS_INLINE uint64_t words_for(uint64_t bytes)
{
	return (bytes + 7) / 8;
}

/*
 * Begins an entry with the structure that starts at `entry`, whose kind must be set. The caller
 * then appends exactly `more_words`, and commits. Returns false if there is no room.
 */
bool log_begin(struct log_writer *writer, const struct heap_entry *entry, size_t bytes,
	       uint64_t more_words);
/* The data must be aligned. It is read up to the end of its last word. */
void log_append(struct log_writer *writer, const void *data, uint64_t bytes);
void log_commit(const struct log_writer *writer);
/* Writes an entry that nothing follows. */
bool log_add(const struct heap_entry *entry, size_t bytes);

/* How often to double the interval, so that a log which is filling up lasts longer. */
unsigned log_pressure(void);
/* Whether entries have been waiting for so long that no sampler can be left. */
bool log_is_abandoned(int64_t now_ns);
/* Spins until the sampler has taken all that is in the log now, or until that time. */
void log_await_drain(int64_t until_ns);
/* Forgets what has not been read, and counts from nothing. */
void log_restart(void);
