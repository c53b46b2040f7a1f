/* The programs and libraries in an address space, from /proc/PID/maps. */
#pragma once

#include "common/base/error.h"
#include "common/base/vec.h"
#include "daemon/remote/remote.h"

struct address_range {
	raddr_t start, end;
};

static inline bool range_holds(struct address_range range, raddr_t address)
{
	return address >= range.start && address < range.end;
}

struct maps_entry {
	struct address_range range;
	bool readable, writable, executable, shared;
	uint64_t offset, device, inode;
	const char *path;
};

/* The mapping is only lent. */
typedef void maps_entry_fn(void *context, const struct maps_entry *map);

/* Gives the mappings in order of address, and none overlaps another. */
MUST_CHECK bool maps_each(int maps_fd, maps_entry_fn *on_mapping, void *context, struct error *err);

/* One load of a file that has code in it, or a stretch of code that comes from no file. */
struct module {
	struct address_range first; /* the mapping of the file's first page */
	struct address_range code;
	struct address_range data; /* writable, with the anonymous pages behind it */
	uint64_t device, inode;	   /* 0 without a file */
	char *path;		   /* may end in " (deleted)"; "[vdso]"; or empty */
};

/* In order of address. */
typedef VEC(struct module) module_vec;

/* Replaces the list; on failure it is untouched. */
MUST_CHECK bool maps_read(int maps_fd, module_vec *modules, struct error *err);
void maps_copy(module_vec *into, const module_vec *from);
void maps_deinit(module_vec *modules);

enum region_kind {
	REGION_OTHER,
	REGION_ANONYMOUS, /* private and writable, as every allocator's memory is */
	REGION_BREAK,	  /* the [heap] */
};

/* Mappings of one kind with no gap between them. */
struct region {
	struct address_range range;
	enum region_kind kind;
};

/* In order of address. */
typedef VEC(struct region) region_vec;

/* Appends all of the address space. */
MUST_CHECK bool regions_read(int maps_fd, region_vec *regions, struct error *err);
/* NULL where nothing is mapped. */
const struct region *regions_find(const region_vec *regions, raddr_t address);

/* The module whose code holds the address, or NULL. */
const struct module *maps_find_code(const module_vec *modules, raddr_t address);
