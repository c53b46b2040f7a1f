/*
 * ClickHouse, over HTTP or HTTPS. An error is ERR_UNAVAILABLE if trying again may help, and of
 * another kind if someone has to change something first.
 */
#pragma once

#include "cli/fleet/address.h"
#include "cli/fleet/fleet.h"
#include "cli/fleet/wire.h"

struct server {
	struct address address;
	void *curl;
	bool skip_shards; /* a query leaves out those that do not answer */
	int patience_s;	  /* the longest that a statement may take; 0 for no limit */
	uint64_t sent_bytes;
};

/*
 * Sends nothing yet. `server` is all zeroes, which server_deinit takes too, or was in use for
 * another URL. It then keeps its credentials, whose file may have been a pipe.
 */
MUST_CHECK bool server_init(struct server *server, const char *url,
			    const struct fleet_access *access, struct error *err);
void server_deinit(struct server *server);

/* Runs a statement. `out` is NULL for one without rows. */
PRINTF(4, 5)
MUST_CHECK bool server_ask(struct server *server, struct reply *out, struct error *err,
			   const char *format, ...);
/* Returns once the shards have the rows. After an error they may have them all the same. */
MUST_CHECK bool server_insert(struct server *server, const char *table, const char *names,
			      const struct buffer *rows, struct error *err);
