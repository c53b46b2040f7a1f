/* The slowest single requests of a fleet, which ClickHouse picks from all selected slices. */
#pragma once

#include "cli/fleet/ask.h"
#include "cli/query/answer.h"

/* The most that one question brings back. */
#define FLEET_REQUESTS_MAX 10000

/* Adds the requests that the query needs to `into`, and a thread for each endpoint that exists. */
MUST_CHECK bool requests_load(const struct question *question, const struct query *query,
			      struct profile *into, struct error *err);
