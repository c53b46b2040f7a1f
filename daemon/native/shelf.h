/* The binaries that a reader has open, shared by all processes that map the same file. */
#pragma once

#include "common/base/map.h"
#include "daemon/native/atlas.h"

struct shelf {
	struct map entries;
	uint64_t debug_budget_bytes;
	int64_t study_cpu_ns; /* spent on naming code for the first time */
};

/* Stands for the module's file in a map. */
uint64_t shelf_key(const struct module *module);

/* NULL if the file cannot be had or is not ELF. Valid until the next call. */
struct binary *shelf_get(struct shelf *shelf, const struct module *module,
			 const struct file_source *source);
/*
 * Names an address of the process, in that module. NULL if the file cannot be had. The site is
 * valid until the next call, and its texts until a call for another module.
 */
const struct source_site *shelf_name(struct shelf *shelf, const struct module *module,
				     raddr_t address, const struct file_source *source);
/* Closes a file that is of no further use. */
void shelf_drop(struct shelf *shelf, const struct module *module);
