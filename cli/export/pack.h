/*
 * Long lists of whole numbers, made small enough for a page. web/data/unpack.js reads them.
 *
 * Each list is a run of zigzag varints. All lists are joined, deflated and spelled in base64.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/intern.h"

#include <jansson.h>

struct pack_list {
	struct buffer bytes;
	size_t count;
	int64_t last;
	bool holds_steps; /* Each number is stored as its distance from the one before. */
};

/* All zeroes is an empty one. */
struct pack {
	struct intern names;
	VEC(struct pack_list) lists;
};

/* Appends to the list of that name. Numbers past what JavaScript holds exactly are clamped. */
void pack_add(struct pack *pack, const char *name, int64_t number);
/* The same for a list whose neighbours are close to each other, such as times or rising ids. */
void pack_add_step(struct pack *pack, const char *name, int64_t number);
/* Adds a time, in microseconds. */
void pack_time(struct pack *pack, const char *name, int64_t time_ns);
void pack_amount(struct pack *pack, const char *name, uint64_t amount);
/* Returns {"lists": {NAME: [offset, count, holds_steps]}, "bytes": BASE64}. */
json_t *pack_to_json(const struct pack *pack);
void pack_deinit(struct pack *pack);
