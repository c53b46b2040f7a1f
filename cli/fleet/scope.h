/* Which slices a question is about, as SQL. What the user typed is only ever in literals. */
#pragma once

#include "cli/fleet/schema.h"

struct scope {
	char *condition; /* on a row of `slices` */
	char *name;	 /* the terms, for people */
};

MUST_CHECK bool scope_init(struct scope *scope, const struct fleet_choice *choice,
			   struct error *err);
void scope_deinit(struct scope *scope);

/* Appends an expression for a label's value, or '' if there is none. "host" and "service" count. */
void scope_put_label(struct buffer *sql, const char *key);
