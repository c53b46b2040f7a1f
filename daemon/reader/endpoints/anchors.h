/*
 * Marks the code objects that lead to a request, as samples show them, and tells the tracer. A
 * process in which no known framework runs gets none, and costs nothing more.
 */
#pragma once

#include "daemon/reader/endpoints/frameworks.h"
#include "daemon/reader/model/image.h"

struct anchors {
	struct chase_table table;
	const struct anchor_site *sites[CHASE_ANCHORS];
	size_t count;
	framework_set seen;
	bool has_changed;   /* since the tracer was told */
	int64_t changed_ns; /* when it last was, by the wall clock */
};

/* Looks through a stack's frames, which are leaf first. */
void anchors_study(struct image *image, const struct located_frame *frames, size_t count);
/* NULL unless the code is an anchor. */
const struct anchor_site *anchors_site(const struct image *image, raddr_t code);
/* Whether the frame at that address, among these, is a SITE_POOL. */
bool anchors_is_pool(const struct image *image, const struct captured_frame *frames, size_t count,
		     raddr_t address);
/* Says where an asyncio task has its coroutine, which only a live one shows. */
void anchors_set_task_member(struct image *image, uint32_t offset);
/* After each batch. */
void anchors_publish(struct image *image);
