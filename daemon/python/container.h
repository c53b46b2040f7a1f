/*
 * What is in a dict, set, list or tuple, or in a subclass of one. Nothing is locked, so a container
 * that changes meanwhile may give stale addresses: check what they lead to.
 */
#pragma once

#include "common/base/vec.h"
#include "daemon/python/object.h"

struct dict_item {
	raddr_t key, value;
};

typedef VEC(raddr_t) address_vec;
typedef VEC(struct dict_item) dict_item_vec;

/* A dict's keys object, which the instances of a class may share. */
struct dict_keys {
	raddr_t entries;
	uint64_t entry_count, entry_bytes;
	uint64_t slots, capacity; /* the most entries that it can come to hold */
	uint64_t bytes;		  /* of the whole allocation */
};

/*
 * These append the first `limit` items. False if the object is of another type or unreadable, when
 * some may have been appended.
 */
MUST_CHECK bool container_items(const struct objects *objects, raddr_t set_list_or_tuple,
				size_t limit, address_vec *out);
MUST_CHECK bool dict_items(const struct objects *objects, raddr_t dict, size_t limit,
			   dict_item_vec *out);
/* With the values in an array of their own, at `values`, unless that is 0. */
MUST_CHECK bool dict_keys_items(const struct objects *objects, raddr_t keys, raddr_t values,
				size_t limit, dict_item_vec *out);
MUST_CHECK bool dict_keys_read(const struct objects *objects, raddr_t keys, struct dict_keys *out);

/* The value of an ASCII key, or 0. It costs a read for each key that comes before. */
raddr_t dict_find(const struct objects *objects, raddr_t dict, const char *key);
raddr_t dict_items_find(const struct objects *objects, const dict_item_vec *items, const char *key);
