#include "daemon/ipc/packet.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union rights {
	struct cmsghdr header;
	char room[CMSG_SPACE(PACKET_MAX_FDS * sizeof(int))];
};

enum packet_result packet_send(int socket, const void *message, size_t bytes, const int *fds,
			       size_t fd_count)
{
	struct iovec body = { (void *)message, bytes };
	struct msghdr packet = { .msg_iov = &body, .msg_iovlen = 1 };
	union rights rights = { .room = { 0 } };

	assert(fd_count <= PACKET_MAX_FDS);
	if (fd_count) {
		rights.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		memcpy(rights.room + CMSG_LEN(0), fds, fd_count * sizeof(int));
		packet.msg_control = &rights;
		packet.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
	}
	if (TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL)) >= 0)
		return PACKET_OK;
	return errno == EAGAIN ? PACKET_AGAIN : PACKET_CLOSED;
}

enum packet_result packet_receive(int socket, void *message, size_t bytes, int *fds,
				  size_t fd_count)
{
	union rights rights = { .room = { 0 } };
	struct iovec body = { message, bytes };
	struct msghdr packet = { .msg_iov = &body, .msg_iovlen = 1 };

	assert(fd_count <= PACKET_MAX_FDS);
	for (size_t i = 0; i < fd_count; i++)
		fds[i] = -1;
	// The kernel closes the descriptors for which there is no room.
	if (fd_count) {
		packet.msg_control = &rights;
		packet.msg_controllen = CMSG_LEN(fd_count * sizeof(int));
	}
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &packet, MSG_CMSG_CLOEXEC | MSG_TRUNC));

	// A peer that left messages unread shows as one reset, ahead of what it sent before
	// closing.
	if (got < 0 && errno == ECONNRESET)
		got = recvmsg(socket, &packet, MSG_CMSG_CLOEXEC | MSG_TRUNC);
	if (got < 0)
		return errno == EAGAIN ? PACKET_AGAIN : PACKET_CLOSED;
	size_t received = 0;

	if (fd_count && packet.msg_controllen && rights.header.cmsg_type == SCM_RIGHTS) {
		received = MIN((rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int), fd_count);
		memcpy(fds, rights.room + CMSG_LEN(0), received * sizeof(int));
	}
	if ((size_t)got == bytes)
		return PACKET_OK;
	for (size_t i = 0; i < received; i++) {
		close(fds[i]);
		fds[i] = -1;
	}
	return PACKET_CLOSED;
}
