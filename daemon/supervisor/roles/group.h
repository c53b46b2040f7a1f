/*
 * A group of child processes, from their start to their exit: one privileged *head*, which is a
 * tracer or an inspector, and the sandboxed readers that it asks for. If one of them fails, all are
 * stopped. Nothing here waits for them, and nothing that a reader sends is trusted.
 */
#pragma once

#include "daemon/ipc/control.h"
#include "daemon/supervisor/roles/round.h"
#include "daemon/supervisor/roles/templates.h"

#include <systemd/sd-event.h>

struct group;

struct group_order {
	const char *head_flag, *reader_flag;
	struct templates *templates; /* NULL unless those are the flags of templates */
	const int
		*head_fd; /* unless NULL, the head is no copy, and is lent this after its socket */
	const char *head_name;		  /* for messages */
	struct control_settings settings; /* the head's first message */

	/* These may stop the group, but must not destroy it. The last two may be NULL. */
	void *context;
	void (*on_process)(void *context, const struct control_process *process);
	/* The answer to a flush may be a header with no bytes. */
	void (*on_chunk)(void *context, uint32_t uid, const struct chunk_header *header,
			 const void *data);
	void (*on_status)(void *context, const struct control_status *status);
	/* The socket to the reader is only lent. */
	void (*on_new_reader)(void *context, int socket);
};

/* SIGCHLD must be blocked. */
MUST_CHECK bool group_start(sd_event *loop, const struct group_order *order, struct group **out,
			    struct error *err);
/* Kills whatever still runs. The group may be NULL. */
void group_destroy(struct group *group);

/* Sends a message to the head as soon as its socket has room. Takes over `fd`, unless it is -1. */
void group_tell(struct group *group, struct control message, int fd);
/* Returns how many messages wait for that room. */
size_t group_backlog(const struct group *group);
/* Whether every reader has echoed a flush token that is at least this monotonic time. */
bool group_has_echoed(const struct group *group, int64_t token_ns);

void group_stop(struct group *group);
/* Kills processes that are late to exit. True once all are gone and their last words are read. */
bool group_step(struct group *group, struct round *round);
/* False once the group has been told to stop, or has begun to by itself. */
bool group_is_running(const struct group *group);
/* Returns what went wrong ("the reader was killed by SIGSEGV"), or NULL. */
const char *group_failure(const struct group *group);
