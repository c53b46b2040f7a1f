/* The binaries that a reader has open, shared by all processes that map the same file. */
#pragma once

#include "common/base/map.h"
#include "daemon/native/binary.h"

/* Gets a descriptor for a module's file, or -1. */
struct file_source {
	int (*open)(void *context, const struct module *module);
	void *context;
};

struct shelf {
	struct map entries;
};

/* Stands for the module's file in a map. */
uint64_t shelf_key(const struct module *module);

/* NULL if the file cannot be had or is not ELF. Valid until the next call. */
struct binary *shelf_get(struct shelf *shelf, const struct module *module,
			 const struct file_source *source);
/* Closes a file that is of no further use. */
void shelf_drop(struct shelf *shelf, const struct module *module);
void shelf_deinit(struct shelf *shelf);
