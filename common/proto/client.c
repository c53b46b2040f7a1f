#include "common/proto/client.h"

#include "common/base/io.h"
#include "common/base/text.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/time.h>

#define REPLY_MAX_BYTES ((size_t)256 << 20)
#define READ_STEP_BYTES 65536
#define SILENCE_LIMIT_S 30

bool client_connect(struct client *client, const char *socket_path, struct error *err)
{
	struct timeval patience = { .tv_sec = SILENCE_LIMIT_S };
	struct sockaddr_un address;

	if (!protocol_address(socket_path, &address, err))
		return false;
	AUTO(fd_release) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return fail_errno(err, "making a socket");
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0) {
		if (errno == ENOENT || errno == ECONNREFUSED)
			return fail(err, ERR_UNAVAILABLE, "no daemon answers at %s", socket_path);
		return fail_errno(err, "connecting to %s", socket_path);
	}
	*client = (struct client){ .fd = fd_take(&fd) };
	return true;
}

void client_deinit(struct client *client)
{
	fd_release(&client->fd);
	buffer_deinit(&client->input);
}

static ssize_t send_some(struct client *client, const char *data, size_t bytes)
{
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(int))];
	} rights = { .room = { 0 } };
	struct msghdr message = { .msg_iov = &(struct iovec){ (char *)data, bytes },
				  .msg_iovlen = 1 };

	if (client->enclosure) {
		rights.header.cmsg_len = CMSG_LEN(sizeof(int));
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		memcpy(rights.room + CMSG_LEN(0), client->enclosure, sizeof(int));
		message.msg_control = &rights;
		message.msg_controllen = sizeof(rights);
	}
	ssize_t sent = sendmsg(client->fd, &message, MSG_NOSIGNAL);

	if (sent > 0)
		client->enclosure = NULL;
	return sent;
}

static bool send_request(struct client *client, const char *method, json_t *parameters, bool more,
			 struct error *err)
{
	AUTO(json_release)
	json_t *request = json_pack("{s:s+, s:o}", "method", PROTOCOL_INTERFACE, method,
				    "parameters", parameters ? parameters : json_object());
	AUTO(buffer_deinit) struct buffer frame = { 0 };

	if (more)
		json_object_set_new(request, "more", json_true());
	protocol_append_frame(&frame, request);
	for (size_t done = 0; done < frame.len;) {
		ssize_t sent = send_some(client, frame.data + done, frame.len - done);

		// A daemon that refuses a connection says why before it closes it.
		if (sent < 0 && errno == EPIPE)
			break;
		if (sent < 0 && errno != EINTR)
			return fail_errno(err, "writing to the daemon");
		done += (size_t)MAX(sent, 0);
	}
	return true;
}

static bool receive_more(struct client *client, struct error *err)
{
	size_t before = client->input.len;

	if (before > REPLY_MAX_BYTES)
		return fail(err, ERR_LIMIT, "the daemon's reply is too long");
	ssize_t got =
		read(client->fd, buffer_extend(&client->input, READ_STEP_BYTES), READ_STEP_BYTES);

	buffer_truncate(&client->input, before + (size_t)MAX(got, 0));
	if (got > 0 || (got < 0 && errno == EINTR))
		return true;
	if (got == 0 || errno == ECONNRESET)
		return fail(err, ERR_UNAVAILABLE, "the daemon closed the connection");
	if (errno == EAGAIN)
		return fail(err, ERR_SYSTEM, "the daemon has not answered for %d s",
			    SILENCE_LIMIT_S);
	return fail_errno(err, "reading from the daemon");
}

static bool receive_frame(struct client *client, json_t **out, struct error *err)
{
	struct buffer *input = &client->input;

	while (!input->len || !memchr(input->data, 0, input->len))
		if (!receive_more(client, err))
			return false;
	*out = json_loads(input->data, 0, NULL);
	buffer_consume(input, strlen(input->data) + 1);
	return json_is_object(*out) || fail(err, ERR_INVALID, "the daemon's reply is not JSON");
}

static bool fail_as_told(const char *name, const json_t *parameters, struct error *err)
{
	const char *message = json_string_value(json_object_get(parameters, "message"));
	const char *dot = strrchr(name, '.');

	return fail(err, protocol_error_kind(dot ? dot + 1 : name), "%s", message ? message : name);
}

static bool receive_part(struct client *client, const json_t *part, client_part_fn *on_part,
			 void *context, struct error *err)
{
	size_t bytes = (size_t)json_integer_value(json_object_get(part, "bytes"));

	if (!on_part)
		return fail(err, ERR_INVALID, "the daemon sent more than was asked for");
	while (client->input.len < bytes)
		if (!receive_more(client, err))
			return false;
	bool ok = on_part(context, part, client->input.data, bytes, err);

	buffer_consume(&client->input, bytes);
	return ok;
}

bool client_stream(struct client *client, const char *method, json_t *parameters,
		   client_part_fn *on_part, void *context, json_t **out_reply, struct error *err)
{
	if (!send_request(client, method, parameters, on_part != NULL, err))
		return false;
	for (;;) {
		AUTO(json_release) json_t *frame = NULL;

		if (!receive_frame(client, &frame, err))
			return false;
		json_t *reply = json_object_get(frame, "parameters");
		const char *error_name = json_string_value(json_object_get(frame, "error"));

		if (error_name)
			return fail_as_told(error_name, reply, err);
		if (!json_is_true(json_object_get(frame, "continues"))) {
			if (out_reply)
				*out_reply = reply ? json_incref(reply) : json_object();
			return true;
		}
		if (!receive_part(client, reply, on_part, context, err))
			return false;
	}
}

bool client_call(struct client *client, const char *method, json_t *parameters, json_t **out_reply,
		 struct error *err)
{
	return client_stream(client, method, parameters, NULL, NULL, out_reply, err);
}
