/* Messages of one exact length, with descriptors, over a SOCK_SEQPACKET socket. */
#pragma once

#include "common/base/macro.h"

#include <stdbool.h>
#include <stddef.h>

#define PACKET_MAX_FDS 2

enum packet_result {
	PACKET_OK,
	PACKET_AGAIN,  /* the socket is non-blocking, and empty or full */
	PACKET_CLOSED, /* the peer has gone, or sent a message of another length */
};

/* The descriptors stay the caller's. Never raises SIGPIPE. */
enum packet_result packet_send(int socket, const void *message, size_t bytes, const int *fds,
			       size_t fd_count);

/* Sets all `fd_count` descriptors, to -1 where none came; they are the caller's. */
MUST_CHECK enum packet_result packet_receive(int socket, void *message, size_t bytes, int *fds,
					     size_t fd_count);
