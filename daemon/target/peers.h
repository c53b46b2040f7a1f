/* The processes that a tracer or an inspector talks to: the supervisor, and a reader for each user.
 */
#pragma once

#include "common/base/vec.h"
#include "daemon/ipc/packet.h"
#include "daemon/target/link.h"

/* All zeroes is a new one. */
struct peers {
	struct link links[RECORDING_MAX_READERS];
	size_t link_count;
	VEC(struct control) unsent;
	uint32_t last_image;
	bool supervisor_is_deaf;
};

/* Never waits: the message is queued if the supervisor is slow. */
void peers_tell(struct peers *peers, const struct control *message);
void peers_send_unsent(struct peers *peers);

/* Says that a process is left untouched. `why` reads on from the pid. */
void peers_tell_refusal(struct peers *peers, const struct control_add *process,
			const struct error *why);

/* The link to this user's reader, which is asked for if need be; NULL if there can be none. */
struct link *peers_link(struct peers *peers, uid_t uid);

/* Takes the supervisor's answer to that, and with it the socket. NULL if none was asked for. */
struct link *peers_connect(struct peers *peers, uid_t uid, int *socket);

/* False if the reader has nothing to say. */
MUST_CHECK bool peers_hear_reader(struct link *link, struct to_tracer *out);

/* Whether one of them has gone or stopped listening, which it logs. */
bool peers_are_lost(const struct peers *peers);
