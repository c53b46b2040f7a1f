#include "daemon/target/link.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/ipc/packet.h"

#include <fcntl.h>
#include <string.h>

/* Samples leave this much of the ring to the records that must not be lost. */
#define SPARE_BYTES (RING_BYTES / 16)
#define WAKE_AT_BYTES (RING_BYTES / 16)
#define WAKE_AFTER_NS (250 * NS_PER_MS)
#define WAKE_FOR_CODE_AFTER_NS (20 * NS_PER_MS)
#define PATIENCE_MS 100

void link_watch_socket(int socket)
{
	fcntl(socket, F_SETOWN, getpid());
	fcntl(socket, F_SETFL, O_NONBLOCK | O_ASYNC);
}

void link_connect(struct link *link, int socket)
{
	AUTO(fd_release) int ring_fd = -1;
	struct error err;

	link->socket = socket;
	link->state = LINK_REFUSED;
	if (socket < 0)
		return;
	if (!ring_create(&link->ring, &ring_fd, &err)) {
		log_line("tracer: %s", err.message);
		return;
	}
	link->state = LINK_READY;
	link_watch_socket(socket);
	link_send(link, (struct to_reader){ .type = LINK_RING }, &ring_fd, 1);
}

static bool keep_waiting(struct link *link, int *waited_ms)
{
	if (++*waited_ms > PATIENCE_MS) {
		link->state = LINK_BROKEN;
		return false;
	}
	usleep(1000);
	return true;
}

void link_send(struct link *link, struct to_reader message, const int *fds, size_t fd_count)
{
	for (int waited_ms = 0; link->state == LINK_READY;) {
		enum packet_result result =
			packet_send(link->socket, &message, sizeof(message), fds, fd_count);

		if (result == PACKET_CLOSED)
			link->state = LINK_BROKEN;
		// A full socket wakes the reader by itself.
		if (result != PACKET_AGAIN || message.type == LINK_WAKE ||
		    !keep_waiting(link, &waited_ms))
			return;
	}
}

void link_wake(struct link *link, int64_t now_ns)
{
	link->woken_at = link->ring.position;
	link->woken_ns = now_ns;
	link->has_fresh_code = false;
	link_send(link, (struct to_reader){ .type = LINK_WAKE }, NULL, 0);
}

void link_wake_if_due(struct link *link, int64_t now_ns)
{
	uint64_t gathered = link->ring.position - MAX(link->woken_at, link->ring.restart);
	int64_t after_ns = link->has_fresh_code ? WAKE_FOR_CODE_AFTER_NS : WAKE_AFTER_NS;

	if (gathered >= WAKE_AT_BYTES || (gathered && now_ns - link->woken_ns >= after_ns))
		link_wake(link, now_ns);
}

struct record *link_reserve(struct link *link, size_t bytes)
{
	return link->state == LINK_READY ? ring_reserve(&link->ring, bytes, SPARE_BYTES) : NULL;
}

static bool fill(struct link *link, struct record *room, const struct record *record, size_t bytes)
{
	if (!room)
		return false;
	uint32_t padded = room->bytes;

	memcpy(room, record, bytes);
	room->bytes = padded;
	ring_commit(&link->ring, room);
	return true;
}

bool link_offer(struct link *link, const struct record *record, size_t bytes)
{
	return fill(link, link_reserve(link, bytes), record, bytes);
}

void link_write(struct link *link, const struct record *record, size_t bytes)
{
	for (int waited_ms = 0; link->state == LINK_READY;) {
		if (fill(link, ring_reserve(&link->ring, bytes, 0), record, bytes))
			return;
		link_wake(link, clock_monotonic_ns());
		keep_waiting(link, &waited_ms);
	}
}
