/* What `attach` and `run` share. */
#pragma once

#include "daemon/cmd/command.h"

#include <sys/types.h>

/* Who ran sudo, if this process is root and somebody else did. */
bool attach_sudo_uid(uid_t *out);
/* Calls Attach with the flags. Takes over `parameters`, which holds the selector. */
MUST_CHECK bool attach_call(struct client *client, const struct arguments *arguments,
			    json_t *parameters, json_t **out_reply, struct error *err);
/* Whether a daemon answers there, and has a live recording that the selector names. */
bool attach_is_recorded_at(const char *socket, const json_t *selector);

/* These take a reply that has a "recording". */
const char *reply_name(const json_t *reply);
/* The name as a shell needs it typed. The caller frees it. */
char *reply_name_quoted(const json_t *reply);
bool reply_outcome_is(const json_t *reply, const char *outcome);
void reply_log_notes(const json_t *reply);
/* "web: 396 samples stored. See: profctl report web", after `verb`. */
void reply_log_result(const json_t *reply, const char *verb);
