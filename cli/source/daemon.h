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
/*
 * Calls List on each daemon that the user has, and joins the replies. Unless since_ns is 0, it
 * leaves out the recordings that ended before then, of which a node has thousands.
 */
MUST_CHECK bool daemon_list(const char *socket_flag, int64_t since_ns, struct daemon_reply *out,
			    struct error *err);
/* Starts the user's own daemon if it has history and does not run, as after a reboot. */
void daemon_wake(const char *socket_flag);
/*
 * Returns the socket of the daemon that has what the selector names: a live recording before an
 * ended one, and then the newer. With no name it is the daemon with the newest recording.
 */
const char *daemon_choose(const struct selector *selector);
/* The same, but it wakes none. */
const char *daemon_choose_awake(const struct selector *selector);
/* Lists the recordings of daemon_list, decoded. The caller owns *out, which is left empty on
 * failure. */
MUST_CHECK bool daemon_recordings(const char *socket_flag, recording_vec *out, struct error *err);
MUST_CHECK bool daemon_recordings_since(const char *socket_flag, int64_t since_ns,
					recording_vec *out, struct error *err);
