/* Finds the recording that a request means. One that the peer may not see is not found. */
#pragma once

#include "daemon/supervisor/api/request.h"
#include "daemon/supervisor/recording/registry.h"

/* Finds the recording that a selector means among those that the peer may see. */
MUST_CHECK bool select_recording(const struct registry *registry, const struct peer *peer,
				 const struct selector *selector, struct recording **out,
				 struct error *err);
/* Whether the selector is a pid, and the recording samples more than that and its descendants. */
bool select_names_a_part(const struct selector *selector, const struct recording *recording);
/* The live recording that samples the peer's own process, or did a moment ago; otherwise NULL. */
struct recording *select_sampling_peer(const struct registry *registry, const struct peer *peer);
/* The same, or the one that is about to, as it follows the children of an ancestor. */
struct recording *select_covering_peer(const struct registry *registry, const struct peer *peer);
/* For people, as in "container app of pod web". The caller frees it. */
char *selector_describe_service(const struct selector *selector, const struct match *match);
/* Leaves `out` empty unless the selector is of a service. */
MUST_CHECK bool selector_to_match(const struct selector *selector, struct match *out,
				  struct error *err);
