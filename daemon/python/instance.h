/* The attributes that an object holds itself, wherever its version of CPython keeps them. */
#pragma once

#include "daemon/python/container.h"

/* Either may be 0. The keys of `values` are those that its class shares. */
struct instance_storage {
	raddr_t dict, values;
};

/* False if it can hold no attributes but slots. */
MUST_CHECK bool instance_storage(const struct objects *objects, raddr_t instance,
				 struct instance_storage *out);

#define MEMBER_NAME_BYTES 64

/* A slot, or a member of a C type that holds an object. */
struct type_member {
	raddr_t name; /* a C string */
	uint64_t offset;
};

typedef VEC(struct type_member) type_member_vec;

/* Appends those of the type, and then those of its bases. */
void type_members(const struct objects *objects, raddr_t type, type_member_vec *out);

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
