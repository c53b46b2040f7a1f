#include "daemon/target/peers.h"

#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/sys/procfs.h"

#include <bsd/string.h>

#define UNSENT_MAX 16384

void peers_send_unsent(struct peers *peers)
{
	struct control *queue = peers->unsent.items;
	size_t sent = 0;

	while (sent < peers->unsent.len &&
	       packet_send(CONTROL_FD, &queue[sent], sizeof(*queue), NULL, 0) != PACKET_AGAIN)
		sent++;
	if (!sent)
		return;
	peers->unsent.len -= sent;
	memmove(queue, queue + sent, peers->unsent.len * sizeof(*queue));
}

void peers_tell(struct peers *peers, const struct control *message)
{
	peers->supervisor_is_deaf |= peers->unsent.len >= UNSENT_MAX;
	if (peers->supervisor_is_deaf)
		return;
	vec_push(&peers->unsent, *message);
	peers_send_unsent(peers);
}

void peers_tell_refusal(struct peers *peers, const struct control_add *process,
			const struct error *why)
{
	AUTO(fd_release) int dir = -1;
	char program[NOTE_BYTES / 2] = "";
	struct control message = {
		.type = CONTROL_PROCESS,
		.process = { .start_ticks = process->start_ticks,
			     .pid = process->pid,
			     .state = PROCESS_REFUSED,
			     .error_kind = why->kind },
	};

	if (procfs_open(process->pid, &dir, NULL))
		procfs_link(dir, "exe", program, sizeof(program));
	AUTO(mem_release)
	char *note = xasprintf("%d%s%s%s %s; nothing was touched", process->pid,
			       *program ? " (" : "", program, *program ? ")" : "", why->message);

	strlcpy(message.process.note, note, sizeof(message.process.note));
	peers_tell(peers, &message);
}

struct link *peers_link(struct peers *peers, uid_t uid)
{
	for (size_t i = 0; i < peers->link_count; i++)
		if (peers->links[i].uid == uid)
			return peers->links[i].state == LINK_REFUSED ? NULL : &peers->links[i];
	if (peers->link_count == RECORDING_MAX_READERS)
		return NULL;
	struct link *link = &peers->links[peers->link_count++];

	*link = (struct link){ .uid = uid, .socket = -1 };
	peers_tell(peers, &(struct control){ .type = CONTROL_NEED_READER, .uid = uid });
	return link;
}

struct link *peers_connect(struct peers *peers, uid_t uid, int *socket)
{
	for (struct link *link = peers->links; link < peers->links + peers->link_count; link++) {
		if (link->uid == uid && link->state == LINK_ASKED_FOR) {
			link_connect(link, fd_take(socket));
			return link;
		}
	}
	return NULL;
}

bool peers_hear_reader(struct link *link, struct to_tracer *out)
{
	if (link->state != LINK_READY)
		return false;
	enum packet_result result = packet_receive(link->socket, out, sizeof(*out), NULL, 0);

	if (result == PACKET_CLOSED)
		link->state = LINK_BROKEN;
	return result == PACKET_OK;
}

bool peers_are_lost(const struct peers *peers)
{
	for (size_t i = 0; i < peers->link_count; i++) {
		if (peers->links[i].state == LINK_BROKEN) {
			log_line("lost the reader for uid %u", peers->links[i].uid);
			return true;
		}
	}
	if (peers->supervisor_is_deaf)
		log_line("the supervisor has stopped listening");
	return peers->supervisor_is_deaf;
}
