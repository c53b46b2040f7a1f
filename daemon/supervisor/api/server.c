#include "daemon/supervisor/api/server.h"

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/proto/protocol.h"
#include "daemon/supervisor/api/dispatch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#define READ_STEP_BYTES 16384
#define DEAF_NS (100 * NS_PER_MS)
/* A connection may be read so many times in a row before it has to keep the pace. */
#define READS_IN_A_BURST 32
#define SOCKET_UMASK 0111

struct connection {
	int fd;
	int enclosure; /* the latest descriptor that came with the input, or -1 */
	sd_event_source *source;
	struct peer peer;
	struct buffer input, output;
	size_t sent; /* of the output */
	struct call call;
	int64_t next_read_ns; /* monotonic; see pace_reads */
	bool recorded;	      /* the one of a recorded process, which counts against no user */
	bool closing;	      /* once the output is sent */
	bool broken;
};

static void connection_destroy(struct connection *connection)
{
	call_end(&connection->call);
	VEC_EACH(it, &connection->call.registry->recordings)
		marks_close_held(&(*it)->marks, &connection->peer);
	sd_event_source_disable_unref(connection->source);
	fd_release(&connection->fd);
	fd_release(&connection->enclosure);
	peer_deinit(&connection->peer);
	buffer_deinit(&connection->input);
	buffer_deinit(&connection->output);
	free(connection);
}

static void send_output(struct connection *connection)
{
	struct buffer *output = &connection->output;

	if (!output->len)
		return;
	ssize_t sent = send(connection->fd, output->data + connection->sent,
			    output->len - connection->sent, MSG_NOSIGNAL);

	connection->broken |= sent < 0 && errno != EAGAIN && errno != EINTR;
	connection->sent += (size_t)MAX(sent, 0);
	if (connection->sent == output->len) {
		buffer_deinit(output);
		connection->sent = 0;
	}
}

/* The kernel closes a descriptor that is not taken. */
static ssize_t receive_input(struct connection *connection, void *out, size_t bytes)
{
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(int))];
	} rights = { .room = { 0 } };
	struct msghdr message = { .msg_iov = &(struct iovec){ out, bytes }, .msg_iovlen = 1 };

	if (connection->call.enclosure) {
		message.msg_control = &rights;
		message.msg_controllen = CMSG_LEN(sizeof(int));
	}
	ssize_t got = recvmsg(connection->fd, &message, MSG_CMSG_CLOEXEC);

	if (rights.header.cmsg_type == SCM_RIGHTS &&
	    rights.header.cmsg_len == CMSG_LEN(sizeof(int))) {
		fd_release(&connection->enclosure);
		memcpy(&connection->enclosure, rights.room + CMSG_LEN(0), sizeof(int));
	}
	return got;
}

/*
 * Each read wakes the supervisor and then the tracer, which costs ten times what the calls in it
 * do. So a program that opens hundreds of windows a second is read less often, and in larger
 * pieces.
 */
static void pace_reads(struct connection *connection)
{
	int64_t earliest_ns = clock_monotonic_ns() - READS_IN_A_BURST * WINDOW_READ_EVERY_NS;

	connection->next_read_ns =
		MAX(connection->next_read_ns, earliest_ns) + WINDOW_READ_EVERY_NS;
}

static int on_connection_event(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct connection *connection = context;
	struct buffer *input = &connection->input;
	size_t before = input->len;

	(void)source, (void)fd;
	if (!(events & EPOLLIN)) {
		// What a client said before it left still counts, unless it waits for an answer.
		connection->broken |= events & (EPOLLHUP | EPOLLERR) &&
				      (connection->call.step || connection->output.len);
		return 0;
	}
	ssize_t got =
		receive_input(connection, buffer_extend(input, READ_STEP_BYTES), READ_STEP_BYTES);

	buffer_truncate(input, before + (size_t)MAX(got, 0));
	if (connection->call.may_lag && got < READ_STEP_BYTES)
		pace_reads(connection);
	connection->broken |= got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);
	return 0;
}

/* A user gets one request begun in a round, however many connections they have. */
static bool take_turn(struct server *server, uid_t uid)
{
	VEC_EACH(served, &server->served)
		if (*served == uid)
			return false;
	vec_push(&server->served, uid);
	return true;
}

/* False if no whole frame has come yet. */
static bool take_frame(struct server *server, struct connection *connection, struct round *round)
{
	struct buffer *input = &connection->input;
	size_t bytes = input->len ? strnlen(input->data, input->len) : 0;
	struct error err;

	if (bytes > REQUEST_MAX_BYTES) {
		error_set(&err, ERR_LIMIT, "a request has at most %d bytes", REQUEST_MAX_BYTES);
		call_append_error(&connection->output, &err);
		connection->closing = true;
		return true;
	}
	if (bytes == input->len)
		return false;
	if (!take_turn(server, connection->peer.uid)) {
		round_again(round);
		return true;
	}
	size_t taken = 0;

	// Windows come by the thousand, so calls that need no answer share a turn.
	do {
		dispatch_begin(&connection->call, input->data + taken, bytes, round);
		taken += bytes + 1;
		bytes = strnlen(input->data + taken, input->len - taken);
	} while (taken + bytes < input->len && !connection->call.step && !connection->output.len &&
		 !connection->call.unwanted);
	buffer_consume(input, taken);
	return true;
}

/* No request is begun while an answer is unsent. */
static void connection_step(struct server *server, struct connection *connection,
			    struct round *round)
{
	bool wants_input = false;

	if (connection->call.step)
		dispatch_continue(&connection->call, round);
	else if (!connection->output.len && !connection->closing)
		wants_input = !take_frame(server, connection, round) &&
			      round_reached(round, connection->next_read_ns);
	if (connection->output.len) {
		send_output(connection);
		if (!connection->output.len)
			round_again(round);
	}
	sd_event_source_set_io_events(connection->source,
				      (wants_input ? EPOLLIN : 0) |
					      (connection->output.len ? EPOLLOUT : 0));
	connection->broken |=
		(connection->closing && !connection->output.len) || connection->call.unwanted;
}

/* A service may have more workers, each with its windows, than a user may have connections. */
static bool is_first_of_recorded(const struct server *server, const struct peer *peer)
{
	size_t recorded = 0;

	VEC_EACH(it, &server->connections) {
		if ((*it)->recorded && (*it)->peer.pid == peer->pid)
			return false;
		recorded += (*it)->recorded;
	}
	return recorded < CONNECTIONS_OF_RECORDED_MAX &&
	       select_sampling_peer(server->registry, peer);
}

static bool check_room(const struct server *server, const struct peer *peer, struct error *err)
{
	bool privileged = registry_allows(server->registry, peer, ACTION_ADMINISTER, NULL);
	size_t all = 0, theirs = 0;

	VEC_EACH(it, &server->connections) {
		all += !(*it)->recorded;
		theirs += !(*it)->recorded && (*it)->peer.uid == peer->uid;
	}
	if (!privileged && theirs >= CONNECTIONS_PER_USER_MAX)
		return fail(
			err, ERR_LIMIT,
			"a user has at most %d connections to the daemon; close one and try again",
			CONNECTIONS_PER_USER_MAX);
	if (all >= CONNECTIONS_MAX + (privileged ? CONNECTIONS_RESERVED : 0))
		return fail(err, ERR_LIMIT,
			    "the daemon takes at most %d connections; try again later",
			    CONNECTIONS_MAX);
	return true;
}

static bool admit(struct server *server, struct connection *connection, struct error *err)
{
	if (!peer_init(&connection->peer, connection->fd, err))
		return false;
	// Whoever has the other end acts as a tracer, so it must have all the daemon's rights
	// anyway.
	if (connection->peer.uid == geteuid())
		connection->call.enclosure = &connection->enclosure;
	connection->recorded = is_first_of_recorded(server, &connection->peer);
	if (!connection->recorded && !check_room(server, &connection->peer, err))
		return false;
	errno = -sd_event_add_io(server->registry->loop, &connection->source, connection->fd,
				 EPOLLIN, on_connection_event, connection);
	return connection->source || fail_errno(err, "watching the connection");
}

static int on_knock(sd_event_source *source, int fd, uint32_t events, void *context)
{
	int accepted = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct server *server = context;
	struct error err;

	(void)events;
	if (accepted < 0) {
		if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
			sd_event_source_set_enabled(source, SD_EVENT_OFF);
			server->deaf_until_ns = clock_monotonic_ns() + DEAF_NS;
		}
		return 0;
	}
	struct connection *connection = xcalloc(1, sizeof(*connection));

	connection->fd = accepted;
	connection->enclosure = -1;
	connection->call = (struct call){ .registry = server->registry,
					  .peer = &connection->peer,
					  .output = &connection->output };
	if (admit(server, connection, &err)) {
		vec_push(&server->connections, connection);
	} else {
		call_append_error(&connection->output, &err);
		send_output(connection);
		connection_destroy(connection);
	}
	return 0;
}

void server_step(struct server *server, struct round *round)
{
	if (server->deaf_until_ns && round_reached(round, server->deaf_until_ns)) {
		VEC_EACH(listener, &server->listeners)
			sd_event_source_set_enabled(listener->source, SD_EVENT_ON);
		server->deaf_until_ns = 0;
	}
	size_t count = server->connections.len;

	// Each round begins at another connection, so that all of a user's get their turns.
	server->rounds++;
	server->served.len = 0;
	for (size_t i = 0; i < count; i++)
		connection_step(server, server->connections.items[(server->rounds + i) % count],
				round);
	for (size_t i = count; i-- > 0;) {
		if (server->connections.items[i]->broken) {
			connection_destroy(server->connections.items[i]);
			vec_swap_remove(&server->connections, i);
			round_again(round);
		}
	}
}

/* A daemon that was killed leaves its socket behind. Anything else at the path is not ours. */
static bool remove_stale_socket(const struct sockaddr_un *address, struct error *err)
{
	AUTO(fd_release) int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const char *path = address->sun_path;
	struct stat found;

	if (lstat(path, &found) < 0)
		return true;
	if (!S_ISSOCK(found.st_mode))
		return fail(err, ERR_INVALID,
			    "%s is not a socket and was left alone; choose another --socket", path);
	if (connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 ||
	    errno == EAGAIN)
		return fail(
			err, ERR_UNAVAILABLE,
			"another daemon already answers at %s. End it with: profd stop, or choose "
			"another --socket",
			path);
	return (errno == ECONNREFUSED && unlink(path) == 0) ||
	       fail_errno(err, "replacing %s", path);
}

/* Takes over `fd`, and `own_path`, which may be NULL. */
static bool add_listener(struct server *server, int fd, char *own_path, struct error *err)
{
	struct listener listener = { .fd = fd, .own_path = own_path };

	fcntl(fd, F_SETFL, O_NONBLOCK);
	errno = -sd_event_add_io(server->registry->loop, &listener.source, fd, EPOLLIN, on_knock,
				 server);
	vec_push(&server->listeners, listener);
	return listener.source || fail_errno(err, "watching the socket");
}

bool server_listen(struct server *server, const char *path, struct error *err)
{
	struct sockaddr_un address;

	if (!protocol_address(path, &address, err) || !remove_stale_socket(&address, err))
		return false;
	AUTO(fd_release) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	// Anyone may connect; what they get depends on who they are.
	mode_t mask = umask(SOCKET_UMASK);
	int bound = bind(fd, (struct sockaddr *)&address, sizeof(address));

	umask(mask);
	if (bound < 0 || listen(fd, SOMAXCONN) < 0)
		return fail_errno(err, "listening at %s", path);
	return add_listener(server, fd_take(&fd), xstrdup(path), err);
}

bool server_init(struct server *server, struct registry *registry, const char *path,
		 struct error *err)
{
	int passed = sd_listen_fds(true);

	*server = (struct server){ .registry = registry };
	if (passed > 1 ||
	    (passed == 1 && sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, 1, NULL, 0) <= 0))
		return fail(err, ERR_USAGE, "the socket unit must pass one Unix stream socket");
	return passed == 1 ? add_listener(server, SD_LISTEN_FDS_START, NULL, err)
			   : server_listen(server, path, err);
}

void server_deinit(struct server *server)
{
	VEC_EACH(listener, &server->listeners) {
		if (listener->own_path)
			unlink(listener->own_path);
		free(listener->own_path);
		sd_event_source_disable_unref(listener->source);
		fd_release(&listener->fd);
	}
	vec_deinit(&server->listeners);
	VEC_EACH(it, &server->connections)
		connection_destroy(*it);
	vec_deinit(&server->connections);
	vec_deinit(&server->served);
}
