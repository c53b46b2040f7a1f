/* Reaching the daemon, and starting one when there is none. */
#pragma once

#include "common/proto/client.h"
#include "daemon/supervisor/supervisor.h"

/* Starts none. It warns of a daemon whose program is no longer installed. */
MUST_CHECK bool launch_connect_to_running(struct client *client, const struct daemon_paths *paths,
					  struct error *err);
/* A daemon that this starts is detached, and writes its log to the state folder. */
MUST_CHECK bool launch_and_connect(struct client *client, const struct daemon_paths *paths,
				   struct error *err);
/* Does only that, for profctl. See PROTOCOL_LAUNCH_FLAG. */
int launch_main(void);
