#include "daemon/supervisor/recording/access.h"

#include <errno.h>
#include <sys/socket.h>

static bool is_in_group(const struct peer *peer, gid_t group)
{
	VEC_EACH(gid, &peer->groups)
		if (*gid == group)
			return true;
	return false;
}

static bool started_through_sudo(const struct peer *peer, const struct recording *recording)
{
	VEC_EACH(uid, &recording->starters)
		if (*uid == peer->uid)
			return true;
	return false;
}

bool access_allows(const struct policy *policy, const struct peer *peer, enum action action,
		   const struct recording *recording)
{
	bool administrator = peer->uid == 0 || peer->uid == policy->daemon_uid;
	bool own = recording && recording->only_uid == peer->uid;
	bool starter = recording && started_through_sudo(peer, recording);
	bool reads_all = administrator || starter || is_in_group(peer, policy->group);

	switch (action) {
	case ACTION_ADMINISTER:
		return administrator;
	case ACTION_ATTACH_ANY:
		return peer->uid == 0 && policy->daemon_uid == 0;
	case ACTION_ATTACH_OWN:
		return policy->daemon_uid == 0 ? policy->user_attach : administrator;
	case ACTION_INJECT:
		return administrator || policy->user_heap;
	case ACTION_SEE:
		return reads_all || own || (recording && recording_share(recording, peer->uid));
	case ACTION_SEE_ALL:
		return reads_all;
	case ACTION_SEE_ALL_SOURCE:
		return administrator || starter;
	case ACTION_MARK:
		return administrator || starter || own ||
		       (recording && recording_share(recording, peer->uid));
	case ACTION_CONTROL:
		return administrator || starter || own;
	case ACTION_CHANGE:
		return administrator || own;
	}
	return false;
}

bool peer_init(struct peer *peer, int socket, struct error *err)
{
	struct ucred credentials;
	socklen_t bytes = sizeof(credentials);

	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &bytes) < 0)
		return fail_errno(err, "asking who connected");
	*peer = (struct peer){ .uid = credentials.uid, .pid = credentials.pid };
	// Asked with no room, the kernel says how much it needs.
	bytes = 0;
	if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &bytes) < 0 && errno == ERANGE) {
		vec_reserve(&peer->groups, bytes / sizeof(gid_t));
		if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, peer->groups.items, &bytes) == 0)
			peer->groups.len = bytes / sizeof(gid_t);
	}
	vec_push(&peer->groups, credentials.gid);
	return true;
}

void peer_deinit(struct peer *peer)
{
	vec_deinit(&peer->groups);
}
