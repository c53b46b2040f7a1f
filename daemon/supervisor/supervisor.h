/* The supervisor role: the socket, the access policy, the recordings and the store. */
#pragma once

#include "common/proto/places.h"
#include "daemon/supervisor/config/config.h"
#include "daemon/supervisor/history/damage.h"

struct daemon_paths {
	const char *socket, *state_dir;
	const char *config;	      /* NULL for the default, which need not exist */
	const struct own_places *own; /* NULL unless it is the daemon that a user has by default */
};

MUST_CHECK bool supervisor_load_config(const struct daemon_paths *paths, struct config *out,
				       struct error *err);
/* Makes the folders of the socket and the state. */
MUST_CHECK bool supervisor_make_folders(const struct daemon_paths *paths, struct error *err);
/* The caller frees it. */
char *supervisor_store_path(const struct daemon_paths *paths);
/* Reads the whole store, which a daemon may have open. ERR_NOT_FOUND if there is none yet. */
MUST_CHECK bool supervisor_check_store(const struct daemon_paths *paths, damage_vec *out,
				       struct error *err);
/* Serves until it is told to stop. */
MUST_CHECK bool supervisor_run(const struct daemon_paths *paths, struct error *err);
