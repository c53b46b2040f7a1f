/* The templates that tracers and their readers are copied from. See daemon/ipc/template.h. */
#pragma once

#include "daemon/supervisor/roles/child.h"

/* All zeroes is a pair that has not been started. Each starts when it is first needed. */
struct templates {
	struct child tracer, reader;
};

/*
 * Does what child_start does, with a copy of `template`, whose flag is the order's. It waits for
 * the template, which takes a tenth of a second when that has to prepare itself, and else a
 * millisecond.
 */
MUST_CHECK bool templates_copy(struct child *template, bool wants_preparation, struct child *child,
			       sd_event *loop, const struct child_order *order, struct error *err);

/* Ends both, and with them what they have prepared. Their copies do not need them. */
void templates_dismiss(struct templates *templates);
