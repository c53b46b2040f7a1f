/*
 * One look at a process's tasks, which run on meanwhile. Up to FOLLOWED_MAX tasks are *followed*
 * from look to look. Any more are a crowd, of which each look picks a different few.
 */
#pragma once

#include "daemon/python/asyncio.h"
#include "daemon/reader/model/image.h"

#define FOLLOWED_MAX 256
/* Tasks that stand out of a crowd are followed beyond that. */
#define FOLLOWED_NOTABLE_MAX 64
#define PICKED_PER_LOOK 128

struct seen_task {
	raddr_t entry;
	struct task task;
	struct captured_frame root; /* zeroes for a coroutine with no frame */
	char *name;
	bool is_named;
	struct claim claim;
	struct place_request request; /* see task_requests.h */
	bool awaits_for_request;
};

/* What the timeline has been told of a task; see task_steps.h. */
struct task_track {
	uint32_t stack; /* of its coroutines, in the catalogue; NO_STACK before its first step */
	int32_t tid;
	const char *kind;
	uint32_t running_stack; /* the same as of its last sample, for when its thread moves on */
	bool is_running;
	uint64_t written;
	int64_t written_ns;
};

struct followed_task {
	struct seen_task seen;
	uint64_t id;
	bool is_gone;
	struct task_track track;
};

/* All zeroes is one that has seen nothing. */
struct task_look {
	struct asyncio asyncio;
	VEC(struct followed_task) followed; /* oldest first */
	VEC(struct seen_task) picked;
	chain_vec chains; /* of the tasks in both that have not gone */
	address_vec crowd;
	size_t picked_count; /* with those that proved to have finished */
	size_t stride, phase;
	uint64_t last_id;
};

/* False, and nothing changes, if the tasks could not be listed. */
MUST_CHECK bool task_look_take(struct task_look *look, struct image *image,
			       struct remote_cache *cache);
/* Picks the next few of the same crowd. After `stride` picks, each has been picked once. */
void task_look_pick_more(struct task_look *look, struct image *image, struct remote_cache *cache);
/* Follows a picked task from the next look on, if there is room. It takes over the name. */
void task_look_follow(struct task_look *look, struct seen_task *picked, bool is_notable);
void task_look_forget_gone(struct task_look *look);
void task_look_deinit(struct task_look *look);

/* The latest task with this frame at its root, or NULL. */
struct followed_task *task_look_find_root(const struct task_look *look,
					  const struct captured_frame *root);
struct followed_task *task_look_find_id(const struct task_look *look, uint64_t id);
