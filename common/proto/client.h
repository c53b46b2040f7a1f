/* A blocking connection to the daemon. It makes one call at a time. */
#pragma once

#include "common/proto/protocol.h"

struct client {
	int fd;
	struct buffer input;
	const int *enclosure; /* unless NULL, a descriptor that goes with the next request */
};

#define CLIENT_INIT ((struct client){ .fd = -1 })

/* ERR_UNAVAILABLE when no daemon listens there. */
MUST_CHECK bool client_connect(struct client *client, const char *socket_path, struct error *err);
void client_deinit(struct client *client);

/*
 * Calls a method by its short name ("List"). Takes over `parameters`, which may be NULL. The
 * caller owns *out_reply, the reply's parameters; `out_reply` may be NULL. An error from the daemon
 * arrives with its kind and message.
 */
MUST_CHECK bool client_call(struct client *client, const char *method, json_t *parameters,
			    json_t **out_reply, struct error *err);

/* Gets a reply that continues, and the bytes that follow it. Both are only lent. */
typedef bool client_part_fn(void *context, const json_t *part, const void *data, size_t bytes,
			    struct error *err);

/* The same for a method that sends parts before its last reply. */
MUST_CHECK bool client_stream(struct client *client, const char *method, json_t *parameters,
			      client_part_fn *on_part, void *context, json_t **out_reply,
			      struct error *err);
