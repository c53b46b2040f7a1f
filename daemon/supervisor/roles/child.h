/* A role that the supervisor has started, and the socket to it. All zeroes is one that is over. */
#pragma once

#include "common/base/error.h"

#include <systemd/sd-event.h>

struct child {
	void *owner;	  /* for the handlers, whose context is the child */
	const char *role; /* for messages */
	pid_t pid;
	int fd;				/* does not block; open as long as `socket` */
	sd_event_source *life, *socket; /* each is NULL once its part is over */
};

struct child_order {
	const char *role_flag;
	int socket_type;
	int extra_fd; /* lent to the child after the socket, unless it is -1 */
	sd_event_io_handler_t on_socket;
	sd_event_child_handler_t on_change; /* for a stop, or for the exit: then call child_bury */
};

/* On failure the child must still be deinited. */
MUST_CHECK bool child_start(struct child *child, sd_event *loop, const struct child_order *order,
			    struct error *err);
/* What child_start does before and after it makes the process. *out_theirs is the caller's. */
MUST_CHECK bool child_connect(struct child *child, sd_event *loop, const struct child_order *order,
			      int *out_theirs, struct error *err);
MUST_CHECK bool child_watch(struct child *child, sd_event *loop, const struct child_order *order,
			    struct error *err);

void child_hang_up(struct child *child);
/* Safe at any time: the pid is signalled only until it has been waited for. */
void child_kill(struct child *child);
void child_bury(struct child *child);
void child_deinit(struct child *child);
