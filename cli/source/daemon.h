/* The daemon as a source. Each call has its own connection, so a restart in between is harmless. */
#pragma once

#include "cli/model/recording.h"
#include "cli/source/source.h"

/* No chunk has a higher id, so a fetch that starts here only describes the recording. */
#define AFTER_EVERY_CHUNK (INT64_C(1) << 52)

MUST_CHECK bool daemon_open(struct source *source, const struct selector *selector,
			    struct error *err);

/* A source for a recording of daemon_list, which costs no call and ends no chunk. */
struct source daemon_listed(const struct selector *selector, const struct recording *recording);

/* The selector as a method's parameters, which the caller owns. */
json_t *daemon_parameters(const struct selector *selector);
/* Any method that sends no chunks, as client_call() has it. */
MUST_CHECK bool daemon_call(const char *socket_flag, const char *method, json_t *parameters,
			    json_t **out_reply, struct error *err);
/* The caller owns *out_reply, which has "recordings" and "notes". */
MUST_CHECK bool daemon_list(const char *socket_flag, json_t **out_reply, struct error *err);
/* The pid that the selector gives, as TARGET or with --pid; otherwise 0. */
int32_t daemon_selected_pid(const struct selector *selector);
/* Lists the recordings, decoded. The caller owns *out, which is left empty on failure. */
MUST_CHECK bool daemon_recordings(const char *socket_flag, recording_vec *out, struct error *err);
