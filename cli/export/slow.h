/* Single slow requests as JSON. */
#pragma once

#include "cli/query/slow.h"

#include <jansson.h>

/* Gives the text of a line without its indentation, or else the empty string. */
typedef const char *slow_source_fn(void *context, struct place place);

/* With `has_stacks`, the object also has each of the request's stacks. */
json_t *slow_entry_json(const struct slow_list *list, const struct slow_entry *entry,
			bool has_stacks, slow_source_fn *find_source, void *context);
