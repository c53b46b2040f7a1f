/* The socket and its clients. No client can make the server wait, or hold much of its memory. */
#pragma once

#include "daemon/supervisor/recording/registry.h"

#define CONNECTIONS_MAX 512
#define CONNECTIONS_PER_USER_MAX 32
/* Beyond CONNECTIONS_MAX, for root alone. */
#define CONNECTIONS_RESERVED 64
/* Beyond those: one for each recorded process. */
#define CONNECTIONS_OF_RECORDED_MAX 2048

struct connection;

struct listener {
	int fd;
	char *own_path; /* to be removed at the end; NULL when systemd made the socket */
	sd_event_source *source;
};

struct server {
	struct registry *registry;
	VEC(struct listener) listeners;
	int64_t deaf_until_ns; /* while descriptors have run out */
	VEC(struct connection *) connections;
	size_t rounds;
	VEC(uid_t) served; /* the users who have had their turn in this round */
};

/* Takes the socket that systemd passed or, failing that, makes one at `path`. */
MUST_CHECK bool server_init(struct server *server, struct registry *registry, const char *path,
			    struct error *err);
/* Listens at one more path. */
MUST_CHECK bool server_listen(struct server *server, const char *path, struct error *err);
void server_step(struct server *server, struct round *round);
void server_deinit(struct server *server);
