#include "daemon/tracer/recording.h"

#include "common/base/log.h"
#include "daemon/ipc/packet.h"

#include <string.h>

#define UNSENT_MAX 16384

void recording_send_unsent(struct recording *rec)
{
	size_t sent = 0;

	while (sent < rec->unsent.len &&
	       packet_send(CONTROL_FD, &rec->unsent.items[sent], sizeof(struct control), NULL, 0) !=
		       PACKET_AGAIN)
		sent++;
	if (!sent)
		return;
	rec->unsent.len -= sent;
	memmove(rec->unsent.items, rec->unsent.items + sent,
		rec->unsent.len * sizeof(struct control));
}

void recording_tell(struct recording *rec, const struct control *message)
{
	if (rec->unsent.len >= UNSENT_MAX) {
		if (!rec->failed)
			log_line("tracer: the supervisor has stopped listening");
		rec->failed = true;
		return;
	}
	vec_push(&rec->unsent, *message);
	recording_send_unsent(rec);
}

struct link *recording_link(struct recording *rec, uid_t uid)
{
	for (size_t i = 0; i < rec->link_count; i++)
		if (rec->links[i].uid == uid)
			return rec->links[i].state == LINK_REFUSED ? NULL : &rec->links[i];
	if (rec->link_count == RECORDING_MAX_READERS)
		return NULL;
	struct link *link = &rec->links[rec->link_count++];

	*link = (struct link){ .uid = uid, .socket = -1 };
	recording_tell(rec, &(struct control){ .type = CONTROL_NEED_READER, .uid = uid });
	return link;
}
