/* The tracer's end of its ring and socket to one reader. */
#pragma once

#include "daemon/ipc/link.h"
#include "daemon/ipc/ring.h"

#include <stdatomic.h>
#include <sys/types.h>

enum link_state {
	LINK_ASKED_FOR,
	LINK_READY,
	LINK_REFUSED,
	LINK_BROKEN,
};

struct link {
	enum link_state state;
	uid_t uid;
	int socket;
	struct ring ring;
	uint64_t woken_at;	/* the ring's position at the last wake-up */
	int64_t woken_ns;	/* and when that was */
	bool has_fresh_code;	/* the reader should look soon, while what it refers to is there */
	uint64_t overruns;	/* samples that found no room */
	atomic_bool is_opening; /* a thread is opening a source file for it */
};

/* Takes over the socket, and has it raise SIGIO. */
void link_connect(struct link *link, int socket);

/* These three wait a little for a slow reader, and then break the link. */
void link_send(struct link *link, struct to_reader message, const int *fds, size_t fd_count);
void link_write(struct link *link, const struct record *record, size_t bytes);
void link_wake(struct link *link, int64_t now_ns);

/* Room for a record that may be dropped; NULL when the reader has fallen behind. */
struct record *link_reserve(struct link *link, size_t bytes);
/* Writes a record that may be dropped, and says whether there was room. */
bool link_offer(struct link *link, const struct record *record, size_t bytes);
/* Wakes the reader if enough has gathered. */
void link_wake_if_due(struct link *link, int64_t now_ns);

/* Makes a descriptor non-blocking, and has it raise SIGIO. */
void link_watch_socket(int socket);
