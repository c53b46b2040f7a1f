/* Where the server listens, and which names for it a request may use. */
#pragma once

#include "common/base/error.h"

#include <sys/socket.h>

#define ADDRESS_DEFAULT_PORT "7763"
#define ADDRESS_DEFAULT "127.0.0.1:" ADDRESS_DEFAULT_PORT
#define HOST_BYTES 256

struct address {
	char host[HOST_BYTES]; /* as typed */
	struct sockaddr_storage storage;
	socklen_t bytes;
	bool is_loopback;
};

/* "HOST:PORT", "[::1]:PORT", "HOST", "PORT" on loopback, or ":PORT" on every interface. */
MUST_CHECK bool address_parse(const char *text, struct address *out, struct error *err);
/* The caller owns the socket, and the URL, which has the port that was really taken. */
MUST_CHECK bool address_listen(const struct address *address, int *out_fd, char **out_url,
			       struct error *err);

/* The host of "HOST[:PORT]", without brackets or a final dot. False if it is not of that form. */
MUST_CHECK bool address_host_of(const char *text, char out[HOST_BYTES]);
/* Whether only this server can be meant. Any other name may have been pointed here by a stranger.
 */
bool address_is_called(const struct address *address, const char *host);
