/* A description of processes, as rules and flags such as --unit give it. Every part must hold. */
#pragma once

#include "common/base/error.h"
#include "common/container/container.h"

#include <jansson.h>

enum match_part {
	MATCH_UNIT,	  /* "web.service"; a shell pattern */
	MATCH_CGROUP,	  /* "/a/b" in any hierarchy, or "memory:/a/b" in one; and all below it */
	MATCH_USER,	  /* a uid, in digits */
	MATCH_EXECUTABLE, /* a shell pattern for the path or, with no slash, the file's name */
	MATCH_COMMAND,	  /* a shell pattern for any part of the command line */
	/* The rest are of the process's container. All are shell patterns; "" asks for none. */
	MATCH_CONTAINER, /* its name, or the start of its id */
	MATCH_POD,	 /* "NAME" or "NAMESPACE/NAME" */
	MATCH_NAMESPACE,
	MATCH_IMAGE,	  /* with or without its registry and its tag */
	MATCH_ANNOTATION, /* "KEY=PATTERN" */
	MATCH_PART_COUNT,
};

/* All zeroes is empty, and matches nothing. */
struct match {
	char *parts[MATCH_PART_COUNT];
};

/* "unit", "cgroup" and so on. */
extern const char *const match_part_names[MATCH_PART_COUNT];

/* Takes the text as people type it: "web", "/sys/fs/cgroup/a/b/", "www-data". */
MUST_CHECK bool match_set(struct match *match, enum match_part part, const char *text,
			  struct error *err);
void match_copy(struct match *to, const struct match *from);
void match_deinit(struct match *match);
bool match_is_empty(const struct match *match);
bool match_equal(const struct match *a, const struct match *b);

/* Has it describe that container and its successors, or all of its pod, and nothing else. */
void match_pin(struct match *match, const struct container *container, bool whole_pod);
bool match_needs_container(const struct match *match);

/* `dir` is the process's folder in /proc. `container` is NULL if it is in none. */
bool match_test(const struct match *match, int dir, const struct container *container);
/* Whether all that is known of the process fits, and its image or annotations would decide. */
bool match_is_undecided(const struct match *match, int dir, const struct container *container);
/* Tests only the parts that are of a container. */
bool match_test_container(const struct match *match, const struct container *container);

json_t *match_to_json(const struct match *match);
void match_from_json(struct match *match, const json_t *json);
