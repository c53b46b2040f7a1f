/* For the commands that give a name to a moment or a stretch of a live recording. */
#pragma once

#include "cli/args/options.h"

/*
 * Turns the words "[TARGET] NAME" into a method's parameters, which the caller owns, and the
 * socket to call it on. `usage` is for when there are too few or too many.
 */
MUST_CHECK bool naming_parameters(const struct options *options, const char *const *words,
				  size_t count, const char *usage, const char **out_socket,
				  json_t **out, struct error *err);
