/* The daemon as a source. Each call has its own connection, so a restart in between is harmless. */
#pragma once

#include "cli/model/daemon_reply.h"
#include "cli/source/source.h"
#include "common/proto/client.h"

/* No chunk has a higher id, so a fetch that starts here only describes the recording. */
#define AFTER_EVERY_CHUNK (INT64_C(1) << 52)

MUST_CHECK bool daemon_open(struct source *source, const struct selector *selector,
			    struct error *err);

/* A source for a recording of daemon_recordings, which costs no call and ends no chunk. */
struct source daemon_listed(const struct selector *selector, const struct recording *recording);

/* The selector as a method's parameters, which the caller owns. */
json_t *daemon_parameters(const struct selector *selector);
/* Calls any method that sends no chunks, and takes over `parameters`. `out` may be NULL. */
MUST_CHECK bool daemon_call(const char *socket_flag, const char *method, json_t *parameters,
			    struct daemon_reply *out, struct error *err);
/* The same over a connection that the caller keeps. */
MUST_CHECK bool daemon_call_over(struct client *client, const char *method, json_t *parameters,
				 struct daemon_reply *out, struct error *err);
/* The pid that the selector gives, as TARGET or with --pid; otherwise 0. */
int32_t daemon_selected_pid(const struct selector *selector);
/* Lists the recordings, decoded. The caller owns *out, which is left empty on failure. */
MUST_CHECK bool daemon_recordings(const char *socket_flag, recording_vec *out, struct error *err);
