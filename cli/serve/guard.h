/* Who is let in: the checks of a request's Host header and token. */
#pragma once

#include "cli/serve/address.h"
#include "common/base/vec.h"

#define TOKEN_VARIABLE "PROFD_SERVE_TOKEN"

struct guard {
	struct address address;
	VEC(char *) hosts; /* besides the address's own names */
	char *token;	   /* NULL lets everyone in */
};

/* From the file or, if `path` is NULL, the environment. Only loopback may go without one. */
MUST_CHECK bool guard_load_token(struct guard *guard, const char *path, struct error *err);
/* Takes one name, or several with commas between them. */
MUST_CHECK bool guard_allow_hosts(struct guard *guard, const char *names, struct error *err);
void guard_deinit(struct guard *guard);

/* What the request gave may be NULL. */
bool guard_knows_host(const struct guard *guard, const char *header);
bool guard_takes_token(const struct guard *guard, const char *given);
