/* What both ends of the socket agree on. profd-protocol(7) describes the methods. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

#include <jansson.h>
#include <sys/un.h>

/* With this, profd answers one Snapshot on the socket that is its standard input, and exits. */
#define PROTOCOL_LONE_FLAG "--role=lone"
/* With this, profd starts the user's own daemon unless it answers, and exits. */
#define PROTOCOL_LAUNCH_FLAG "--role=launch"
/* Comes before the name of every method and error. */
#define PROTOCOL_INTERFACE "io.profd."

MUST_CHECK bool protocol_address(const char *path, struct sockaddr_un *out, struct error *err);

/* Appends a frame: the message as JSON, then a NUL. */
void protocol_append_frame(struct buffer *out, const json_t *message);

/* "NotFound" for ERR_NOT_FOUND and back; an unknown name is ERR_SYSTEM. */
const char *protocol_error_name(enum error_kind kind);
enum error_kind protocol_error_kind(const char *name);

/* A JSON string of text that need not be valid UTF-8. */
json_t *protocol_text(const char *text);

static inline void json_release(json_t **value)
{
	json_decref(*value);
}
