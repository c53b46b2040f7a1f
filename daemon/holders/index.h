/*
 * Numbers objects as they come, and translates between addresses and numbers. Objects that come in
 * order of address cost one bit each: a number is that of the page's first, plus the bits before.
 */
#pragma once

#include "common/base/map.h"
#include "common/base/vec.h"
#include "daemon/remote/remote.h"

#define NO_NODE UINT32_MAX
#define INDEX_PAGE_WORDS 4
#define INDEX_RECENT_SPANS 64

struct index_page {
	raddr_t address;
	uint64_t starts[INDEX_PAGE_WORDS]; /* a bit for each 16 bytes */
	uint32_t first;
	uint16_t count;
	bool has_strays;
};

/* All zeroes is an empty one. */
struct node_index {
	uint32_t count;
	VEC(struct index_page) pages;
	struct map spans; /* for each 4 MiB, an array of the numbers of its pages, plus one */
	struct map_slot recent[INDEX_RECENT_SPANS];
	struct map stray_nodes, stray_addresses; /* those that came out of order */
};

/* If the address has a number already, lookups find the new one from now on. */
uint32_t index_add(struct node_index *index, raddr_t address);
uint32_t index_find(struct node_index *index, raddr_t address);
raddr_t index_address(const struct node_index *index, uint32_t node);
void index_deinit(struct node_index *index);
