/*
 * Where daemons are looked for. A socket that the user names is the only one. Otherwise root knows
 * just the system's daemon, and any other user also has one of their own, in the XDG folders.
 */
#pragma once

#include <stddef.h>

#define PLACES_SYSTEM_SOCKET "/run/profd/profd.sock"

struct own_places {
	const char *socket;
	/*
	 * The daemon listens in its state folder too, because the runtime folder goes at logout and
	 * cron has none. This is NULL if `socket` is that one.
	 */
	const char *lasting_socket;
	const char *state_dir, *config;
};

struct socket_list {
	const char *paths[2];
	size_t count;
};

/* Returns the flag if it was given, otherwise PROFD_SOCKET, otherwise NULL. */
const char *places_named_socket(const char *flag);
/*
 * Returns NULL for root, for a user who runs the system's daemon, and for one with no home. The
 * result lasts as long as the process.
 */
const struct own_places *places_own(void);
/* Lists the sockets that are worth asking, the user's own first. There is always one. */
struct socket_list places_sockets(const char *flag);
/* For work that spans one daemon only: the system's where there is one. */
const char *places_main_socket(const char *flag);
