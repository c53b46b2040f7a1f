/* The slowest single requests of a profile, each with the lines where its time went. */
#pragma once

#include "cli/query/filter.h"
#include "common/base/units.h"

struct slow_times {
	uint64_t cpu_ns, wait_ns, await_ns;
};

/* The innermost line of the user's that some of a request's time was spent under. */
struct slow_line {
	uint32_t frame; /* for want of a line of the user's, the innermost one of Python */
	uint32_t leaf;	/* the innermost frame in which most of that time was spent */
	struct slow_times times;
};

struct slow_entry {
	const struct slow_request *request;
	struct slow_times times;
	VEC(struct slow_line) lines; /* the longest first */
};

struct slow_list {
	const struct profile *profile;	/* that the ids are of */
	VEC(struct slow_entry) entries; /* the slowest first */
};

/* Takes the `limit` slowest, or all for 0. The profile must outlive the list. */
void slow_list_init(struct slow_list *list, const struct profile *profile, size_t limit);
void slow_list_deinit(struct slow_list *list);

/* Drops all but the `limit` slowest of a profile's requests. */
void slow_keep(struct profile *profile, size_t limit);

#define SLOW_ID_LENGTH 8

/* Hexadecimal digits that name the request under any filter, in any file and in a fleet. */
struct short_text slow_id(const struct profile *profile, const struct slow_request *request);

/* The names of a frame, with the thread and process of the entry. */
struct place slow_place(const struct slow_list *list, const struct slow_entry *entry,
			uint32_t frame);

static inline struct slow_times slow_times_of(const struct request_part *part)
{
	return (struct slow_times){ part->cpu_ns, part->wait_ns, part->await_ns };
}

static inline uint64_t slow_total_ns(struct slow_times times)
{
	return times.cpu_ns + times.wait_ns + times.await_ns;
}

/* What shares are taken of. Its parts may add up to less than a request's duration. */
static inline uint64_t slow_whole_ns(const struct slow_entry *entry)
{
	return MAX(slow_total_ns(entry->times), (uint64_t)request_duration_ns(entry->request));
}
