/*
 * Reads the JSON that describes a recording (profd-protocol(7)). It may come from a hostile file,
 * so a member that is missing or of another type reads as empty or zero.
 */
#pragma once

#include "common/base/text.h"

#include <jansson.h>

static inline const char *fact_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

static inline double fact_number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

/* Never negative, so that the difference of two cannot overflow. */
static inline int64_t fact_integer(const json_t *object, const char *key)
{
	json_int_t value = json_integer_value(json_object_get(object, key));

	return MAX(value, 0);
}

static inline bool fact_state_is(const json_t *recording, const char *state)
{
	return text_equal(fact_text(recording, "state"), state);
}

/* Whether more samples may come. */
static inline bool fact_is_live(const json_t *recording)
{
	return !fact_state_is(recording, "ended") && !fact_state_is(recording, "saved");
}

/* Whether it gathers whatever runs in a unit or a cgroup, or matches a rule. */
static inline bool fact_is_service(const json_t *recording)
{
	return *fact_text(recording, "rule") || *fact_text(recording, "unit") ||
	       *fact_text(recording, "cgroup");
}

/* Whether the recording holds nothing but that process and its descendants. */
static inline bool fact_is_all_of(const json_t *recording, int32_t pid)
{
	return pid == fact_integer(recording, "pid") && !fact_is_service(recording);
}

/* Whether it is made of tracemalloc dumps, which have live bytes and no time or process. */
static inline bool fact_is_dumps(const json_t *recording)
{
	return json_is_array(json_object_get(recording, "dumps"));
}

/* A JSON string of text from a target, which need not be valid UTF-8. */
static inline json_t *fact_string(const char *text)
{
	AUTO(mem_release) char *valid = text_valid_utf8(text);

	return json_string(valid);
}
