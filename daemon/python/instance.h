/* The attributes that an object holds itself, wherever its version of CPython keeps them. */
#pragma once

#include "daemon/python/container.h"

/* Appends what vars() would give, without making a dict. False if it can hold none. */
MUST_CHECK bool instance_items(const struct objects *objects, raddr_t instance, size_t limit,
			       dict_item_vec *out);
/*
 * One of those, a slot, or a member that a C type declares; 0 if there is none. A module's globals
 * and a class's own attributes are found too. Properties and inherited attributes are not.
 */
raddr_t instance_attribute(const struct objects *objects, raddr_t instance, const char *name);

/* What a weak reference points to; 0 once that has gone. */
raddr_t weak_reference_target(const struct objects *objects, raddr_t reference);
