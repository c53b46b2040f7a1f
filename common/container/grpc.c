#include "common/container/grpc.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"

#include <endian.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#define PATIENCE_NS NS_PER_S
#define REPLY_MAX_BYTES (4U << 20)
#define READ_STEP_BYTES 65536
/* The longest text whose length HPACK writes in one byte. */
#define HEADER_MAX_BYTES 126

/* These are from RFC 9113. */
#define PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
#define FRAME_HEADER_BYTES 9
#define END_STREAM 0x1
#define END_HEADERS 0x4
#define SETTING_INITIAL_WINDOW 4
#define CONNECTION 0
#define STREAM 1

enum frame_type {
	FRAME_DATA = 0,
	FRAME_HEADERS = 1,
	FRAME_RESET = 3,
	FRAME_SETTINGS = 4,
	FRAME_GO_AWAY = 7,
	FRAME_WINDOW_UPDATE = 8,
};

/* A message starts with a byte that says whether it is compressed, and four for its length. */
#define MESSAGE_PREFIX_BYTES 5

static void put_number(struct buffer *out, size_t number, size_t bytes)
{
	uint64_t big_endian = htobe64(number);

	buffer_append(out, (char *)&big_endian + sizeof(big_endian) - bytes, bytes);
}

static size_t number_at(const void *at, size_t bytes)
{
	uint64_t big_endian = 0;

	memcpy((char *)&big_endian + sizeof(big_endian) - bytes, at, bytes);
	return be64toh(big_endian);
}

static void begin_frame(struct buffer *out, enum frame_type type, unsigned flags, unsigned stream,
			size_t bytes)
{
	put_number(out, bytes, 3);
	put_number(out, type, 1);
	put_number(out, flags, 1);
	put_number(out, stream, 4);
}

/* In HPACK, a zero announces a name and a value that are spelt out. */
static void put_headers(struct buffer *out, const char *method, const char *namespace)
{
	const char *const headers[][2] = {
		{ ":method", "POST" },
		{ ":scheme", "http" },
		{ ":path", method },
		{ ":authority", "localhost" },
		{ "content-type", "application/grpc" },
		{ "te", "trailers" },
		{ "containerd-namespace", namespace },
	};
	AUTO(buffer_deinit) struct buffer block = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(headers); i++) {
		put_number(&block, 0, 1);
		for (size_t j = 0; j < 2; j++) {
			size_t len = strnlen(headers[i][j], HEADER_MAX_BYTES);

			put_number(&block, len, 1);
			buffer_append(&block, headers[i][j], len);
		}
	}
	begin_frame(out, FRAME_HEADERS, END_HEADERS, STREAM, block.len);
	buffer_append(out, block.data, block.len);
}

/* It opens both windows wide, so that the server needs no word from us to send all of its reply. */
static void put_request(struct buffer *out, const char *method, const char *namespace,
			const struct buffer *message)
{
	buffer_puts(out, PREFACE);
	begin_frame(out, FRAME_SETTINGS, 0, CONNECTION, 6);
	put_number(out, SETTING_INITIAL_WINDOW, 2);
	put_number(out, REPLY_MAX_BYTES, 4);
	begin_frame(out, FRAME_WINDOW_UPDATE, 0, CONNECTION, 4);
	put_number(out, REPLY_MAX_BYTES, 4);
	put_headers(out, method, namespace);
	begin_frame(out, FRAME_DATA, END_STREAM, STREAM, MESSAGE_PREFIX_BYTES + message->len);
	put_number(out, message->len, MESSAGE_PREFIX_BYTES);
	buffer_append(out, message->data, message->len);
}

/* The status is in compressed headers, but a call that fails has no message, and that will do. */
static bool take_message(const struct buffer *data, struct buffer *reply, struct error *err)
{
	if (!data->len)
		return fail(err, ERR_NOT_FOUND, "it refused");
	if (data->len < MESSAGE_PREFIX_BYTES ||
	    number_at(data->data, MESSAGE_PREFIX_BYTES) != data->len - MESSAGE_PREFIX_BYTES)
		return fail(err, ERR_INVALID, "its answer makes no sense");
	buffer_append(reply, data->data + MESSAGE_PREFIX_BYTES, data->len - MESSAGE_PREFIX_BYTES);
	return true;
}

bool grpc_parse(const void *received, size_t bytes, struct buffer *reply, struct error *err)
{
	AUTO(buffer_deinit) struct buffer data = { 0 };

	for (size_t at = 0, len; bytes - at >= FRAME_HEADER_BYTES; at += FRAME_HEADER_BYTES + len) {
		const uint8_t *frame = (const uint8_t *)received + at;
		uint8_t type = frame[3], flags = frame[4];

		len = number_at(frame, 3);
		if (len > bytes - at - FRAME_HEADER_BYTES)
			break;
		if (type == FRAME_RESET || type == FRAME_GO_AWAY)
			return fail(err, ERR_INVALID, "it broke off");
		if (type == FRAME_DATA)
			buffer_append(&data, frame + FRAME_HEADER_BYTES, len);
		if ((type == FRAME_DATA || type == FRAME_HEADERS) && flags & END_STREAM)
			return take_message(&data, reply, err);
	}
	return fail(err, ERR_UNAVAILABLE, "it did not answer within a second");
}

static bool receive_reply(int fd, struct buffer *reply, struct error *err)
{
	AUTO(buffer_deinit) struct buffer received = { 0 };
	int64_t due_ns = clock_monotonic_ns() + PATIENCE_NS;

	while (!grpc_parse(received.data, received.len, reply, err)) {
		struct timespec left = clock_timespec(MAX(due_ns - clock_monotonic_ns(), 0));
		size_t before = received.len;

		if (err->kind != ERR_UNAVAILABLE ||
		    ppoll(&(struct pollfd){ fd, .events = POLLIN }, 1, &left, NULL) <= 0)
			return false;
		ssize_t got = read(fd, buffer_extend(&received, READ_STEP_BYTES), READ_STEP_BYTES);

		if (got <= 0 || before > REPLY_MAX_BYTES)
			return fail(err, ERR_INVALID, "its answer is cut short, or too long");
		buffer_truncate(&received, before + (size_t)got);
	}
	return true;
}

bool grpc_call(int socket_file, const char *method, const char *namespace,
	       const struct buffer *request, struct buffer *reply, struct error *err)
{
	AUTO(fd_release) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	AUTO(buffer_deinit) struct buffer frames = { 0 };
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", socket_file);
	put_request(&frames, method, namespace, request);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    send(fd, frames.data, frames.len, MSG_NOSIGNAL) < 0)
		return fail_errno(err, "connecting");
	return receive_reply(fd, reply, err);
}
