#include "daemon/supervisor/roles/pipeline.h"

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/vec.h"
#include "daemon/ipc/packet.h"
#include "daemon/supervisor/roles/child.h"
#include "daemon/sys/spawn.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define EXIT_PATIENCE_NS (5 * NS_PER_S)
/* Each flush ends a chunk early, so clients share them. */
#define FLUSH_SPACING_NS (50 * NS_PER_MS)
#define READ_STEP_BYTES 65536
#define MESSAGES_PER_TURN 256

struct reader {
	struct child child;
	uint32_t uid;
	int64_t flushed_ns; /* flush tokens are the monotonic times at which they were sent */
	struct buffer input;
	int link; /* the tracer's end of their socket, until the tracer asks for it */
};

struct letter {
	struct control message;
	int fd;
};

struct pipeline {
	sd_event *loop;
	struct pipeline_hooks hooks;
	struct control_settings settings;
	struct control_status status;
	struct child tracer;
	VEC(struct reader *) readers;
	VEC(struct letter) outbox; /* what the tracer's socket had no room for */
	int64_t flush_sent_ns, cut_ns;
	int64_t kill_ns; /* 0 while it runs */
	char failure[128];
	struct snapshot_request request;
	int pause_socket; /* for a snapshot's reader, until it has it */
};

static void send_outbox(struct pipeline *pipeline)
{
	struct letter *letters = pipeline->outbox.items;
	size_t sent = 0;

	for (; sent < pipeline->outbox.len; sent++) {
		struct letter *letter = &letters[sent];

		if (pipeline->tracer.socket &&
		    packet_send(pipeline->tracer.fd, &letter->message, sizeof(letter->message),
				&letter->fd, letter->fd >= 0) == PACKET_AGAIN)
			break;
		fd_release(&letter->fd);
	}
	pipeline->outbox.len -= sent;
	if (sent)
		memmove(letters, letters + sent, pipeline->outbox.len * sizeof(*letters));
	if (pipeline->tracer.socket)
		sd_event_source_set_io_events(pipeline->tracer.socket,
					      EPOLLIN | (pipeline->outbox.len ? EPOLLOUT : 0));
}

/* Takes over `fd`, unless it is -1. */
static void tell(struct pipeline *pipeline, struct control message, int fd)
{
	vec_push(&pipeline->outbox, (struct letter){ message, fd });
	send_outbox(pipeline);
}

void pipeline_stop(struct pipeline *pipeline)
{
	if (pipeline->kill_ns)
		return;
	pipeline->kill_ns = clock_monotonic_ns() + EXIT_PATIENCE_NS;
	VEC_EACH(reader, &pipeline->readers)
		fd_release(&(*reader)->link);
	tell(pipeline, (struct control){ .type = CONTROL_STOP }, -1);
}

static void blame(struct child *child, const char *what)
{
	struct pipeline *pipeline = child->owner;

	// A tracer that loses a reader exits too, and may be seen to do so first.
	if (!pipeline->failure[0] ||
	    (child != &pipeline->tracer && strstr(pipeline->failure, "tracer exited")))
		snprintf(pipeline->failure, sizeof(pipeline->failure), "the %s %s", child->role,
			 what);
	pipeline_stop(pipeline);
}

static int on_child_change(sd_event_source *source, const siginfo_t *info, void *context)
{
	struct child *child = context;
	struct pipeline *pipeline = child->owner;
	char what[64];

	(void)source;
	if (info->si_code == CLD_STOPPED || info->si_code == CLD_TRAPPED) {
		// A stopped tracer may be holding a thread, and only its death lets go of that.
		child_kill(child);
		blame(child, "was stopped by a signal");
		return 0;
	}
	child_bury(child);
	if (info->si_code == CLD_EXITED && info->si_status == 0) {
		if (child == &pipeline->tracer)
			pipeline_stop(pipeline);
		return 0;
	}
	const char *signal_name = sigabbrev_np(info->si_status);

	if (info->si_code == CLD_EXITED)
		snprintf(what, sizeof(what), "exited with status %d", info->si_status);
	else
		snprintf(what, sizeof(what), "was killed by SIG%s",
			 signal_name ? signal_name : "RT");
	blame(child, what);
	return 0;
}

static bool start_child(struct child *child, const char *role_flag, int socket_type, int extra_fd,
			sd_event_io_handler_t on_socket, struct error *err)
{
	const struct pipeline *pipeline = child->owner;
	struct child_order order = { role_flag, socket_type, extra_fd, on_socket, on_child_change };

	return child_start(child, pipeline->loop, &order, err);
}

static void hear_tracer(struct pipeline *pipeline);

static void take_chunks(struct reader *reader)
{
	struct pipeline *pipeline = reader->child.owner;
	struct buffer *input = &reader->input;
	struct chunk_header header;

	while (input->len >= sizeof(header)) {
		memcpy(&header, input->data, sizeof(header));
		if (header.bytes > READER_CHUNK_MAX_BYTES) {
			child_kill(&reader->child);
			child_hang_up(&reader->child);
			blame(&reader->child, "sent a chunk that is too large");
			return;
		}
		if (input->len - sizeof(header) < header.bytes)
			return;
		if (header.bytes)
			pipeline->hooks.chunk(pipeline->hooks.context, reader->uid, &header,
					      input->data + sizeof(header));
		if (header.flush_token)
			pipeline->cut_ns = header.end_ns;
		reader->flushed_ns = MAX(reader->flushed_ns, (int64_t)header.flush_token);
		buffer_consume(input, sizeof(header) + header.bytes);
	}
}

static int on_reader_socket(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct reader *reader = context;
	size_t before = reader->input.len;

	(void)source, (void)events;
	// The tracer announces a process before any chunk can hold it.
	hear_tracer(reader->child.owner);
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

static bool start_reader(struct pipeline *pipeline, struct error *err)
{
	int ends[2];

	if (pipeline->readers.len >= RECORDING_MAX_READERS)
		return fail(err, ERR_LIMIT, "a recording spans at most %d users",
			    RECORDING_MAX_READERS);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "making a socket");
	AUTO(fd_release) int readers = ends[1];
	struct reader *reader = xcalloc(1, sizeof(*reader));

	*reader = (struct reader){ .child = { .owner = pipeline, .role = "reader" },
				   .flushed_ns = INT64_MAX,
				   .link = ends[0] };
	if (!start_child(&reader->child,
			 pipeline->settings.snapshot ? ROLE_FLAG_SNAPSHOT : ROLE_FLAG_READER,
			 SOCK_STREAM, readers, on_reader_socket, err)) {
		reader_destroy(reader);
		return false;
	}
	if (pipeline->settings.snapshot)
		packet_send(reader->child.fd, &pipeline->request, sizeof(pipeline->request),
			    &pipeline->pause_socket, pipeline->pause_socket >= 0);
	fd_release(&pipeline->pause_socket);
	vec_push(&pipeline->readers, reader);
	return true;
}

/* A reader is nobody's until this gives it to a user. */
static bool assign_reader(struct pipeline *pipeline, uint32_t uid, int *out_fd, struct error *err)
{
	bool has_spare = pipeline->readers.len && pipeline->readers.items[0]->link >= 0;

	if (!has_spare && !start_reader(pipeline, err))
		return false;
	struct reader *reader = pipeline->readers.items[pipeline->readers.len - 1];

	reader->uid = uid;
	reader->flushed_ns = clock_monotonic_ns();
	*out_fd = fd_take(&reader->link);
	return true;
}

static void take_message(struct pipeline *pipeline, struct control *message)
{
	struct control_process *process = &message->process;
	struct error err;
	int fd = -1;

	if (message->type == CONTROL_NEED_READER) {
		if (!pipeline->kill_ns && !assign_reader(pipeline, message->uid, &fd, &err))
			log_line("no reader for user %u: %s", message->uid, err.message);
		tell(pipeline, (struct control){ .type = CONTROL_READER, .uid = message->uid }, fd);
	} else if (message->type == CONTROL_STATUS) {
		pipeline->status = message->status;
	} else if (message->type == CONTROL_PROCESS && process->state <= PROCESS_GONE) {
		// Some of this began in a reader.
		process->python[sizeof(process->python) - 1] = '\0';
		process->note[sizeof(process->note) - 1] = '\0';
		process->trigger_reason[sizeof(process->trigger_reason) - 1] = '\0';
		process->trigger = MIN(process->trigger, TRIGGER_COUNT - 1);
		if (process->error_kind > ERR_UNAVAILABLE)
			process->error_kind = ERR_SYSTEM;
		pipeline->hooks.process(pipeline->hooks.context, process);
	}
}

static void hear_tracer(struct pipeline *pipeline)
{
	for (int i = 0; i < MESSAGES_PER_TURN && pipeline->tracer.socket; i++) {
		struct control message;
		enum packet_result result =
			packet_receive(pipeline->tracer.fd, &message, sizeof(message), NULL, 0);

		if (result == PACKET_AGAIN)
			return;
		if (result == PACKET_OK) {
			take_message(pipeline, &message);
		} else {
			child_hang_up(&pipeline->tracer);
			pipeline_stop(pipeline);
		}
	}
}

static int on_tracer_socket(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct child *tracer = context;

	(void)source, (void)fd, (void)events;
	hear_tracer(tracer->owner);
	send_outbox(tracer->owner);
	return 0;
}

bool pipeline_start(sd_event *loop, const struct control_settings *settings,
		    struct pipeline_hooks hooks, struct pipeline **out, struct error *err)
{
	struct pipeline *pipeline = xcalloc(1, sizeof(*pipeline));

	*pipeline = (struct pipeline){ .loop = loop,
				       .hooks = hooks,
				       .settings = *settings,
				       .pause_socket = -1,
				       .tracer = { .owner = pipeline, .role = "tracer" } };
	if (!start_child(&pipeline->tracer, ROLE_FLAG_TRACER, SOCK_SEQPACKET, -1, on_tracer_socket,
			 err)) {
		pipeline_destroy(pipeline);
		return wrap(err, "the tracer did not start");
	}
	tell(pipeline, (struct control){ .type = CONTROL_CONFIGURE, .settings = *settings }, -1);
	// The first reader loads while the tracer does. If it cannot, assign_reader tries again.
	if (!settings->snapshot)
		start_reader(pipeline, NULL);
	*out = pipeline;
	return true;
}

void pipeline_destroy(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	child_deinit(&pipeline->tracer);
	VEC_EACH(reader, &pipeline->readers)
		reader_destroy(*reader);
	VEC_EACH(letter, &pipeline->outbox)
		fd_release(&letter->fd);
	fd_release(&pipeline->pause_socket);
	vec_deinit(&pipeline->readers);
	vec_deinit(&pipeline->outbox);
	free(pipeline);
}

void pipeline_configure(struct pipeline *pipeline, const struct control_settings *settings)
{
	const struct control_settings *old = &pipeline->settings;

	if (memcmp(old, settings, sizeof(*old)) == 0)
		return;
	if (old->nonblocking != settings->nonblocking || old->children != settings->children ||
	    old->trigger_choice != settings->trigger_choice) {
		pipeline_stop(pipeline);
		return;
	}
	pipeline->settings = *settings;
	pipeline->status.rate_hz = 0;
	tell(pipeline, (struct control){ .type = CONTROL_CONFIGURE, .settings = *settings }, -1);
}

void pipeline_add(struct pipeline *pipeline, struct identity process, enum add_mode mode)
{
	struct control_add add = { process.start_ticks, process.pid, mode };

	tell(pipeline, (struct control){ .type = CONTROL_ADD, .add = add }, -1);
}

void pipeline_window(struct pipeline *pipeline, const struct control_window *window)
{
	tell(pipeline, (struct control){ .type = CONTROL_WINDOW, .window = *window }, -1);
}

void pipeline_gpu(struct pipeline *pipeline, const struct gpu_reading *reading)
{
	if (pipeline->outbox.len < RECORDING_MAX_PROCESSES)
		tell(pipeline, (struct control){ .type = CONTROL_GPU, .gpu = *reading }, -1);
}

void pipeline_ask(struct pipeline *pipeline, const struct snapshot_request *request, int socket)
{
	pipeline->request = *request;
	pipeline->pause_socket = socket;
	start_reader(pipeline, NULL);
}

void pipeline_offer_pauses(struct pipeline *pipeline, struct identity process, int socket)
{
	struct control_add add = { .start_ticks = process.start_ticks, .pid = process.pid };

	tell(pipeline, (struct control){ .type = CONTROL_PAUSES, .add = add }, socket);
}

int64_t pipeline_cut_ns(const struct pipeline *pipeline)
{
	return pipeline->cut_ns;
}

bool pipeline_flushed(struct pipeline *pipeline, int64_t before_ns, struct round *round)
{
	bool flushed = true;

	VEC_EACH(reader, &pipeline->readers)
		flushed &= !(*reader)->child.socket || (*reader)->flushed_ns >= before_ns;
	if (!flushed && pipeline->flush_sent_ns < before_ns &&
	    round_reached(round, pipeline->flush_sent_ns + FLUSH_SPACING_NS)) {
		pipeline->flush_sent_ns = clock_monotonic_ns();
		tell(pipeline,
		     (struct control){ .type = CONTROL_FLUSH,
				       .token = (uint64_t)pipeline->flush_sent_ns },
		     -1);
	}
	return flushed;
}

/* The tracer first: its readers may only be waiting for it to go. */
static void kill_latecomers(struct pipeline *pipeline)
{
	if (pipeline->tracer.life) {
		blame(&pipeline->tracer, "did not exit when told to");
		child_kill(&pipeline->tracer);
		return;
	}
	VEC_EACH(reader, &pipeline->readers) {
		blame(&(*reader)->child, "did not exit when told to");
		child_kill(&(*reader)->child);
	}
}

bool pipeline_step(struct pipeline *pipeline, struct round *round)
{
	for (size_t i = pipeline->readers.len; i-- > 0;) {
		struct reader *reader = pipeline->readers.items[i];

		if (!reader->child.life && !reader->child.socket) {
			reader_destroy(reader);
			vec_swap_remove(&pipeline->readers, i);
		}
	}
	if (!pipeline->tracer.life && !pipeline->tracer.socket && !pipeline->readers.len)
		return true;
	if (pipeline->kill_ns && round_reached(round, pipeline->kill_ns)) {
		kill_latecomers(pipeline);
		pipeline->kill_ns = round->now_ns + EXIT_PATIENCE_NS;
		round_again(round);
	}
	return false;
}

bool pipeline_is_running(const struct pipeline *pipeline)
{
	return !pipeline->kill_ns;
}

const char *pipeline_failure(const struct pipeline *pipeline)
{
	return pipeline->failure[0] ? pipeline->failure : NULL;
}

struct control_status pipeline_status(const struct pipeline *pipeline)
{
	return pipeline->status;
}
