/* Who may do what. Every such question is put to access_allows, and nowhere else answered. */
#pragma once

#include "daemon/supervisor/recording/recording.h"

/* A client, as the kernel described it when it connected. */
struct peer {
	uid_t uid;
	pid_t pid;	   /* as the daemon sees it; 0 if it cannot */
	VEC(gid_t) groups; /* the primary one too */
};

struct policy {
	uid_t daemon_uid;
	gid_t group; /* whose members read everything */
	bool user_attach, user_heap;
};

enum action {
	/* These need no recording. */
	ACTION_ADMINISTER, /* stop the daemon, pass the limits for users */
	ACTION_ATTACH_ANY, /* to any process, unit or cgroup, and in another user's name */
	ACTION_ATTACH_OWN, /* to the peer's own dumpable processes without capabilities */
	ACTION_INJECT,	   /* --heap, in what the peer may attach to */

	ACTION_SEE,	       /* that it exists, and the part that belongs to the peer's uid */
	ACTION_SEE_ALL,	       /* every user's part */
	ACTION_SEE_ALL_SOURCE, /* the kept text of their files, even of those that are not public */
	ACTION_MARK,	       /* add marks and windows */
	ACTION_CONTROL,	       /* detach, pause, resume, reset */
	ACTION_CHANGE,	       /* its options */
};

bool access_allows(const struct policy *policy, const struct peer *peer, enum action action,
		   const struct recording *recording);

MUST_CHECK bool peer_init(struct peer *peer, int socket, struct error *err);
void peer_deinit(struct peer *peer);
