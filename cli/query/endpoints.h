/* Chooses endpoints by what a user typed, and says which there are. */
#pragma once

#include "common/profile/profile.h"

#define NO_ENDPOINT "[no endpoint]"
#define ENDPOINTS_NONE_SEEN "no request or task was seen in this time. See: man profd-requests"

/*
 * Whether a glob fits the endpoint, with or without its method, or a dotted name with or without
 * its modules. Brackets also stand for themselves. Only NO_ENDPOINT fits the empty endpoint.
 */
bool endpoint_matches(const char *pattern, const char *endpoint);

/* How many different endpoints the profile has. */
size_t endpoints_count(const struct profile *profile);

/* If one of the patterns fits nothing, a sentence that says what there is; otherwise NULL. */
char *endpoints_explain_unmatched(const struct profile *profile, const char *const *patterns,
				  size_t count);
