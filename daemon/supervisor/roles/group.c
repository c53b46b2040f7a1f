#include "daemon/supervisor/roles/group.h"

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/vec.h"
#include "daemon/ipc/packet.h"
#include "daemon/supervisor/roles/child.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define EXIT_PATIENCE_NS (5 * NS_PER_S)
#define READ_STEP_BYTES 65536
#define MESSAGES_PER_TURN 256

struct reader {
	struct child child;
	uint32_t uid;
	int64_t flushed_ns; /* flush tokens are the monotonic times at which they were sent */
	struct buffer input;
	int link; /* the head's end of their socket, until the head asks for it */
};

struct queued_message {
	struct control message;
	int fd;
};

struct group {
	sd_event *loop;
	struct group_order order;
	struct child head;
	VEC(struct reader *) readers;
	VEC(struct queued_message) outbox; /* what the head's socket had no room for */
	int64_t kill_ns; /* when those that have not exited are killed; 0 until it is stopped */
	char failure[128];
	bool failure_is_exit_of_head;
};

static void send_outbox(struct group *group)
{
	struct queued_message *queue = group->outbox.items;
	size_t sent = 0;

	for (; sent < group->outbox.len; sent++) {
		struct queued_message *queued = &queue[sent];

		if (group->head.socket &&
		    packet_send(group->head.fd, &queued->message, sizeof(queued->message),
				&queued->fd, queued->fd >= 0) == PACKET_AGAIN)
			break;
		fd_release(&queued->fd);
	}
	group->outbox.len -= sent;
	if (sent)
		memmove(queue, queue + sent, group->outbox.len * sizeof(*queue));
	if (group->head.socket)
		sd_event_source_set_io_events(group->head.socket,
					      EPOLLIN | (group->outbox.len ? EPOLLOUT : 0));
}

void group_tell(struct group *group, struct control message, int fd)
{
	vec_push(&group->outbox, (struct queued_message){ message, fd });
	send_outbox(group);
}

size_t group_backlog(const struct group *group)
{
	return group->outbox.len;
}

void group_stop(struct group *group)
{
	if (group->kill_ns)
		return;
	group->kill_ns = clock_monotonic_ns() + EXIT_PATIENCE_NS;
	VEC_EACH(reader, &group->readers)
		fd_release(&(*reader)->link);
	group_tell(group, (struct control){ .type = CONTROL_STOP }, -1);
}

/* Keeps the first failure, which is the cause of the others, and stops the rest of the group. */
static void blame(struct child *child, const char *what, bool exited)
{
	struct group *group = child->owner;
	bool is_head = child == &group->head;

	// A head that loses a reader exits too, and its exit may be noticed first.
	if (!group->failure[0] || (!is_head && group->failure_is_exit_of_head)) {
		snprintf(group->failure, sizeof(group->failure), "the %s %s", child->role, what);
		group->failure_is_exit_of_head = is_head && exited;
	}
	group_stop(group);
}

static int on_child_change(sd_event_source *source, const siginfo_t *info, void *context)
{
	struct child *child = context;
	struct group *group = child->owner;
	char what[64];

	(void)source;
	if (info->si_code == CLD_STOPPED || info->si_code == CLD_TRAPPED) {
		// A stopped head may be holding a thread, and only its death lets go of that.
		child_kill(child);
		blame(child, "was stopped by a signal", false);
		return 0;
	}
	child_bury(child);
	if (info->si_code == CLD_EXITED && info->si_status == 0) {
		if (child == &group->head)
			group_stop(group);
		return 0;
	}
	const char *signal_name = sigabbrev_np(info->si_status);

	if (info->si_code == CLD_EXITED)
		snprintf(what, sizeof(what), "exited with status %d", info->si_status);
	else
		snprintf(what, sizeof(what), "was killed by SIG%s",
			 signal_name ? signal_name : "RT");
	blame(child, what, info->si_code == CLD_EXITED);
	return 0;
}

static bool start_child(struct child *child, const char *role_flag, int socket_type, int extra_fd,
			sd_event_io_handler_t on_socket, struct error *err)
{
	const struct group *group = child->owner;
	struct child_order order = { role_flag, socket_type, extra_fd, on_socket, on_child_change };
	struct templates *templates = group->order.templates;
	uint8_t choice = group->order.settings.trigger_choice;

	if (!templates || (child == &group->head && group->order.head_fd))
		return child_start(child, group->loop, &order, err);
	return templates_copy(child == &group->head ? &templates->tracer : &templates->reader,
			      choice != CHOOSE_PTRACE && choice != CHOOSE_TIMER, child, group->loop,
			      &order, err);
}

static void hear_head(struct group *group);

static void take_chunks(struct reader *reader)
{
	struct group *group = reader->child.owner;
	struct buffer *input = &reader->input;
	struct chunk_header header;

	while (input->len >= sizeof(header)) {
		memcpy(&header, input->data, sizeof(header));
		if (header.bytes > READER_CHUNK_MAX_BYTES) {
			child_kill(&reader->child);
			child_hang_up(&reader->child);
			blame(&reader->child, "sent a chunk that is too large", false);
			return;
		}
		if (input->len - sizeof(header) < header.bytes)
			return;
		group->order.on_chunk(group->order.context, reader->uid, &header,
				      input->data + sizeof(header));
		reader->flushed_ns = MAX(reader->flushed_ns, (int64_t)header.flush_token);
		buffer_consume(input, sizeof(header) + header.bytes);
	}
}

static int on_reader_socket(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct reader *reader = context;
	size_t before = reader->input.len;

	(void)source, (void)events;
	// The head announces a process before any chunk can hold it.
	hear_head(reader->child.owner);
	ssize_t got = read(fd, buffer_extend(&reader->input, READ_STEP_BYTES), READ_STEP_BYTES);

	buffer_truncate(&reader->input, before + (size_t)MAX(got, 0));
	if (got > 0)
		take_chunks(reader);
	else if (got == 0 || (errno != EAGAIN && errno != EINTR))
		child_hang_up(&reader->child);
	return 0;
}

static void reader_destroy(struct reader *reader)
{
	child_deinit(&reader->child);
	buffer_deinit(&reader->input);
	fd_release(&reader->link);
	free(reader);
}

static bool start_reader(struct group *group, struct error *err)
{
	int ends[2];

	if (group->readers.len >= RECORDING_MAX_READERS)
		return fail(err, ERR_LIMIT, "a recording spans at most %d users",
			    RECORDING_MAX_READERS);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "making a socket");
	AUTO(fd_release) int readers = ends[1];
	struct reader *reader = xcalloc(1, sizeof(*reader));

	*reader = (struct reader){ .child = { .owner = group, .role = "reader" },
				   .flushed_ns = INT64_MAX,
				   .link = ends[0] };
	if (!start_child(&reader->child, group->order.reader_flag, SOCK_STREAM, readers,
			 on_reader_socket, err)) {
		reader_destroy(reader);
		return false;
	}
	if (group->order.on_new_reader)
		group->order.on_new_reader(group->order.context, reader->child.fd);
	vec_push(&group->readers, reader);
	return true;
}

/* Gives the user the reader that was started ahead of need, or else a new one. */
static bool assign_reader(struct group *group, uint32_t uid, int *out_fd, struct error *err)
{
	bool has_spare = group->readers.len && group->readers.items[0]->link >= 0;

	if (!has_spare && !start_reader(group, err))
		return false;
	struct reader *reader = group->readers.items[group->readers.len - 1];

	reader->uid = uid;
	reader->flushed_ns = clock_monotonic_ns();
	*out_fd = fd_take(&reader->link);
	return true;
}

static void take_message(struct group *group, struct control *message)
{
	struct control_process *process = &message->process;
	struct error err;
	int fd = -1;

	if (message->type == CONTROL_NEED_READER) {
		if (!group->kill_ns && !assign_reader(group, message->uid, &fd, &err))
			log_line("no reader for user %u: %s", message->uid, err.message);
		group_tell(group, (struct control){ .type = CONTROL_READER, .uid = message->uid },
			   fd);
	} else if (message->type == CONTROL_STATUS && group->order.on_status) {
		group->order.on_status(group->order.context, &message->status);
	} else if (message->type == CONTROL_PROCESS && process->state <= PROCESS_GONE) {
		// Some of these fields came from a reader, so they are checked like its own words.
		process->python[sizeof(process->python) - 1] = '\0';
		process->note[sizeof(process->note) - 1] = '\0';
		process->trigger_reason[sizeof(process->trigger_reason) - 1] = '\0';
		process->trigger = MIN(process->trigger, TRIGGER_COUNT - 1);
		if (process->error_kind > ERR_UNAVAILABLE)
			process->error_kind = ERR_SYSTEM;
		group->order.on_process(group->order.context, process);
	}
}

static void hear_head(struct group *group)
{
	for (int i = 0; i < MESSAGES_PER_TURN && group->head.socket; i++) {
		struct control message;
		enum packet_result result =
			packet_receive(group->head.fd, &message, sizeof(message), NULL, 0);

		if (result == PACKET_AGAIN)
			return;
		if (result == PACKET_OK) {
			take_message(group, &message);
		} else {
			child_hang_up(&group->head);
			group_stop(group);
		}
	}
}

static int on_head_socket(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct child *head = context;

	(void)source, (void)fd, (void)events;
	hear_head(head->owner);
	send_outbox(head->owner);
	return 0;
}

bool group_start(sd_event *loop, const struct group_order *order, struct group **out,
		 struct error *err)
{
	struct group *group = xcalloc(1, sizeof(*group));

	*group = (struct group){ .loop = loop,
				 .order = *order,
				 .head = { .owner = group, .role = order->head_name } };
	if (!start_child(&group->head, order->head_flag, SOCK_SEQPACKET,
			 order->head_fd ? *order->head_fd : -1, on_head_socket, err)) {
		group_destroy(group);
		return wrap(err, "the %s did not start", order->head_name);
	}
	group_tell(group,
		   (struct control){ .type = CONTROL_CONFIGURE, .settings = order->settings }, -1);
	// The first reader loads while the head does. If it cannot, assign_reader tries again.
	start_reader(group, NULL);
	*out = group;
	return true;
}

void group_destroy(struct group *group)
{
	if (!group)
		return;
	child_deinit(&group->head);
	VEC_EACH(reader, &group->readers)
		reader_destroy(*reader);
	VEC_EACH(queued, &group->outbox)
		fd_release(&queued->fd);
	vec_deinit(&group->readers);
	vec_deinit(&group->outbox);
	free(group);
}

bool group_has_echoed(const struct group *group, int64_t token_ns)
{
	VEC_EACH(reader, &group->readers)
		if ((*reader)->child.socket && (*reader)->flushed_ns < token_ns)
			return false;
	return true;
}

/* The head is killed first, since its readers may only be waiting for it to go. */
static void kill_latecomers(struct group *group)
{
	if (group->head.life) {
		blame(&group->head, "did not exit when told to", false);
		child_kill(&group->head);
		return;
	}
	VEC_EACH(reader, &group->readers) {
		blame(&(*reader)->child, "did not exit when told to", false);
		child_kill(&(*reader)->child);
	}
}

bool group_step(struct group *group, struct round *round)
{
	for (size_t i = group->readers.len; i-- > 0;) {
		struct reader *reader = group->readers.items[i];

		if (!reader->child.life && !reader->child.socket) {
			reader_destroy(reader);
			vec_swap_remove(&group->readers, i);
		}
	}
	if (!group->head.life && !group->head.socket && !group->readers.len)
		return true;
	if (group->kill_ns && round_reached(round, group->kill_ns)) {
		kill_latecomers(group);
		group->kill_ns = round->now_ns + EXIT_PATIENCE_NS;
		round_again(round);
	}
	return false;
}

bool group_is_running(const struct group *group)
{
	return !group->kill_ns;
}

const char *group_failure(const struct group *group)
{
	return group->failure[0] ? group->failure : NULL;
}
