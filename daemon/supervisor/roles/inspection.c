#include "daemon/supervisor/roles/inspection.h"

#include "common/base/io.h"
#include "daemon/ipc/packet.h"
#include "daemon/supervisor/roles/refusal.h"

#include <sys/socket.h>

#define PROBE_PATIENCE_S 20

static void on_process(void *context, const struct control_process *process)
{
	struct inspection *inspection = context;

	if (process->state == PROCESS_REFUSED) {
		// Only `profd doctor` asks for a verdict alone, and it must not point to itself.
		error_set(&inspection->failure, process->error_kind, "%s%s", process->note,
			  inspection->is_snapshot ? refusal_advice(process->error_kind) : "");
	} else if (process->state == PROCESS_GONE) {
		error_set(&inspection->failure, ERR_NOT_FOUND, "%d has just exited", process->pid);
	} else if (process->state == PROCESS_SAMPLING && !inspection->is_snapshot) {
		inspection->verdict = *process;
		inspection->answered = true;
	} else {
		return;
	}
	group_stop(inspection->group);
}

static void on_chunk(void *context, uint32_t uid, const struct chunk_header *header,
		     const void *data)
{
	struct inspection *inspection = context;

	(void)uid;
	inspection->progress = MAX(inspection->progress, header->taken);
	if (!inspection->is_snapshot || inspection->answered || !header->bytes)
		return;
	buffer_append(&inspection->answer, data, header->bytes);
	inspection->answered = true;
	group_stop(inspection->group);
}

static void send_request(void *context, int socket)
{
	struct inspection *inspection = context;
	int sockets[] = { inspection->pause_socket, inspection->blocks_socket };

	packet_send(socket, &inspection->request, sizeof(inspection->request), sockets,
		    (size_t)(sockets[0] >= 0) + (sockets[1] >= 0));
	fd_release(&inspection->pause_socket);
	fd_release(&inspection->blocks_socket);
}

/* Returns the reader's end, or -1. */
static int ask_for_blocks(const struct inspection_order *order)
{
	int ends[2];

	if (!order->wants_blocks || !order->pipeline ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	pipeline_ask_for_blocks(order->pipeline, order->process, ends[0]);
	return ends[1];
}

static struct group_order group_order_for(struct inspection *inspection,
					  const struct inspection_order *order)
{
	bool is_snapshot = inspection->is_snapshot;

	return (struct group_order){
		.head_flag = ROLE_FLAG_INSPECTOR,
		.head_name = "inspector",
		.reader_flag = is_snapshot ? ROLE_FLAG_SNAPSHOT : ROLE_FLAG_READER,
		.settings = { .only_uid = order->only_uid,
			      .trigger_choice = (uint8_t)order->trigger_choice,
			      .nonblocking = order->nonblocking,
			      .snapshot = is_snapshot,
			      .heap = !is_snapshot },
		.context = inspection,
		.on_process = on_process,
		.on_chunk = on_chunk,
		.on_new_reader = is_snapshot ? send_request : NULL,
	};
}

bool inspection_start(struct inspection *inspection, sd_event *loop,
		      const struct inspection_order *order, struct error *err)
{
	struct control message = { .add = { order->process.start_ticks, order->process.pid,
					    ADD_PYTHON } };
	int ends[2] = { -1, -1 };

	if (order->request && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "making a socket");
	AUTO(fd_release) int pausers_end = ends[0];

	*inspection = (struct inspection){
		.process = order->process,
		.patience_s = order->request ? SNAPSHOT_PATIENCE_S : PROBE_PATIENCE_S,
		.is_snapshot = order->request != NULL,
		.pause_socket = ends[1],
		.blocks_socket = ask_for_blocks(order),
	};
	if (order->request)
		inspection->request = *order->request;
	inspection->deadline_ns = clock_monotonic_ns() + inspection->patience_s * NS_PER_S;
	struct group_order group_order = group_order_for(inspection, order);

	if (!group_start(loop, &group_order, &inspection->group, err)) {
		fd_release(&inspection->pause_socket);
		fd_release(&inspection->blocks_socket);
		return false;
	}
	// A recorded process is paused by its own tracer, which may hold it, or may have promised
	// never to stop it. If nobody gets this end of the socket, the reader does without pauses.
	if (order->request && !order->nonblocking) {
		message.type = CONTROL_PAUSES;
		if (order->pipeline)
			pipeline_offer_pauses(order->pipeline, order->process,
					      fd_take(&pausers_end));
		else
			group_tell(inspection->group, message, fd_take(&pausers_end));
	}
	message.type = CONTROL_ADD;
	group_tell(inspection->group, message, -1);
	return true;
}

void inspection_stop(struct inspection *inspection)
{
	if (inspection->group)
		group_stop(inspection->group);
}

bool inspection_step(struct inspection *inspection, struct round *round)
{
	pid_t pid = inspection->process.pid;

	if (!inspection->group)
		return true;
	if (group_is_running(inspection->group) && round_reached(round, inspection->deadline_ns)) {
		error_set(&inspection->failure, ERR_LIMIT,
			  "looking into %d took more than %d s; it runs on unharmed", pid,
			  inspection->patience_s);
		group_stop(inspection->group);
	}
	if (!group_step(inspection->group, round))
		return false;
	const char *failure = group_failure(inspection->group);

	if (!inspection->failure.message[0])
		error_set(&inspection->failure, ERR_SYSTEM,
			  "%d gave no answer, because %s; it runs on unharmed", pid,
			  failure ? failure : "profd was stopped");
	group_destroy(inspection->group);
	inspection->group = NULL;
	return true;
}

void inspection_deinit(struct inspection *inspection)
{
	group_destroy(inspection->group);
	inspection->group = NULL;
	fd_release(&inspection->pause_socket);
	fd_release(&inspection->blocks_socket);
	buffer_deinit(&inspection->answer);
}
