/* The processes of a profile that ended badly: their order, their causes in words, and their JSON.
 */
#pragma once

#include "common/profile/profile.h"

#include <jansson.h>

typedef VEC(const struct death *) death_vec;

/* The profile's deaths, latest first. The caller frees the vector. */
death_vec exits_list(const struct profile *profile);
/* The record of the end that this event tells of; NULL if there is none. */
const struct death *exits_find(const struct profile *profile, const struct event *event);
bool exits_is_bad(const struct profile *profile, const struct event *event);

/*
 * "was OOM-killed at its cgroup's limit of 512M", to follow "pid 8597". Every view uses these
 * words. The caller frees them.
 */
char *exits_describe(const struct profile *profile, const struct death *death);
/* The same from an event alone, for an end whose record was left out or never made. */
char *exits_describe_event(const struct event *event);
/* The endpoints that its threads were serving, joined by commas. The caller frees them. */
char *exits_endpoints(const struct profile *profile, const struct death *death);

/* One row of `profctl exits --json`. */
json_t *exits_json(const struct profile *profile, const struct death *death);
