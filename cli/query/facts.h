/* Text from a target, on its way into JSON. */
#pragma once

#include "common/base/text.h"

#include <jansson.h>

/* A JSON string of text from a target, which need not be valid UTF-8. */
static inline json_t *fact_string(const char *text)
{
	AUTO(mem_release) char *valid = text_valid_utf8(text);

	return json_string(valid);
}
