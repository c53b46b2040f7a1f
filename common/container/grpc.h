/* One gRPC call to containerd over its Unix socket. This is as little of HTTP/2 as that takes. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

/*
 * `socket_file` is the socket, opened with O_PATH. The messages are packed protobuf. It waits a
 * second at most, and gives ERR_NOT_FOUND if the server answers with an error.
 */
MUST_CHECK bool grpc_call(int socket_file, const char *method, const char *namespace,
			  const struct buffer *request, struct buffer *reply, struct error *err);

/* Finds the reply in all that the server has sent. ERR_UNAVAILABLE if more has yet to come. */
MUST_CHECK bool grpc_parse(const void *received, size_t bytes, struct buffer *reply,
			   struct error *err);
