/*
 * Names endpoints. A sample from inside a framework's routing brings its route. One from the
 * middleware around that has only a path, and gets the endpoint that such a path has been seen to
 * lead to. Paths are remembered only as salted hashes, and only here.
 *
 * Until a path's route is known, rows carry a stand-in that is made of those hashes. Before a chunk
 * is sent, each is replaced by its endpoint or by none.
 */
#pragma once

#include "daemon/reader/endpoints/clues.h"
#include "daemon/reader/model/sampler.h"

/* For all processes of one reader. Further ones are ENDPOINT_OTHER. */
#define ENDPOINTS_MAX 2048
#define ENDPOINT_OTHER "[other endpoints]"

/* `held_still` is false if the request may have ended while its clues were read. */
struct place_request routes_name(struct sampler *sampler, const struct image *image,
				 const struct found_clues *clues, bool held_still);
/* Replaces the chunk's stand-ins. Its ids may change, so call this last. */
void routes_resolve(struct routes *routes, struct profile *chunk);
