/*
 * A process that is looked into, and its *image*: the one address space that its user's reader has
 * been given. An exec or a change of user ends the image, and the next has a new number.
 */
#pragma once

#include "daemon/sys/procfs.h"
#include "daemon/target/peers.h"

struct target {
	pid_t pid, parent_pid;
	uint64_t start_ticks;
	int dir; /* in /proc */
	/* Whoever saw its birth may set these. Otherwise /proc is asked when they are needed. */
	struct ancestors ancestors;

	/* The rest describes the image. */
	uint32_t image; /* 0 while none is open */
	uid_t uid;	/* whose reader has it; see procfs_owner */

	int64_t opened_ns; /* monotonic */
	struct link *link;
	int mem_fd;
	bool in_pid_namespace;
};

/* Here and below, an error reads on from the pid. */
MUST_CHECK bool target_init(struct target *target, pid_t pid, struct error *err);

/* The same for a process that the supervisor names, which fails if its pid has been used again. */
MUST_CHECK bool target_init_added(struct target *target, const struct control_add *add,
				  struct error *err);
void target_deinit(struct target *target);

/* The ancestors of a child of `pid`, which has those. */
struct ancestors target_ancestors_below(pid_t pid, const struct ancestors *those);

/* Whose it is now. False if `only_uid` is not ANY_UID and it is not theirs. */
MUST_CHECK bool target_check_owner(const struct target *target, const struct proc_status *status,
				   uid_t only_uid, uid_t *out_uid, struct error *err);

/*
 * Passes the memory to the reader at the other end of `link`. An image that is `forked_from`
 * another is taken for its copy; for any other the reader sends a verdict.
 */
MUST_CHECK bool target_open_image(struct target *target, struct peers *peers, struct link *link,
				  uint32_t forked_from, struct error *err);
void target_close_image(struct target *target);

/* Whether the process still has the image's memory and user. */
bool target_is_unchanged(const struct target *target, uid_t only_uid);

/* A quicker test of the user alone, for every sample. Root's reader may see anybody's. */
bool target_keeps_user(const struct target *target, pid_t tid);

/* Whether it is a child of vfork that runs in its parent's memory. */
bool target_borrows_memory(const struct target *target);

/* Whether it has exited. `out_wait_status` is -1 when its parent has taken that already. */
bool target_has_ended(const struct target *target, int *out_wait_status);

/* The folder of a thread that still has memory, or -1: the main one may have exited first. */
int target_open_live_dir(const struct target *target, struct proc_status *out_status);

/* The name and pid of the tracer that has it, as a phrase. False if there is none. */
bool target_describe_tracer(const struct target *target, char *out, size_t out_bytes);

/* The same, unless that is one of profd's, which soon lets go. */
bool target_describe_other_tracer(const struct target *target, char *out, size_t out_bytes);
