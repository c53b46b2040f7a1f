/*
 * Reads JSON that has no struct in cli/model. It may come from a hostile file, so a member that is
 * missing or of another type reads as empty or zero.
 */
#pragma once

#include "common/base/text.h"

#include <jansson.h>

static inline const char *fact_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

/* Never negative, so that the difference of two cannot overflow. */
static inline int64_t fact_integer(const json_t *object, const char *key)
{
	json_int_t value = json_integer_value(json_object_get(object, key));

	return MAX(value, 0);
}

/* A JSON string of text from a target, which need not be valid UTF-8. */
static inline json_t *fact_string(const char *text)
{
	AUTO(mem_release) char *valid = text_valid_utf8(text);

	return json_string(valid);
}
