/*
 * A process in the recording. It is *watched*, from outside and untouched, until its reader finds
 * an interpreter in it; then it is *sampled* until it execs, when it is let go and watched again.
 */
#pragma once

#include "daemon/ipc/link.h"
#include "daemon/tracer/recording.h"
#include "daemon/tracer/sites.h"
#include "daemon/tracer/thread.h"

struct target {
	pid_t pid, parent_pid;
	uint64_t start_ticks;
	int dir; /* in /proc */
	uid_t uid;
	bool in_pid_namespace;

	bool owes_answer;    /* to the supervisor's ADD */
	bool must_be_python; /* until then */
	bool announced;	     /* the supervisor knows of it */
	bool recorded;	     /* it has been sampled at some time */
	char python[PYTHON_VERSION_BYTES];
	char note[NOTE_BYTES];
	int64_t changed_ns; /* when it was added or last exec'd; looks are frequent at first */
	int64_t next_look_ns, next_probe_ns;

	struct link *link;
	uint32_t image; /* 0 when none is open */
	int mem_fd;
	bool awaits_verdict;
	struct capture_plan plan;
	struct map settled;

	bool sampling, traced;
	bool sees_faults, uses_gpu;
	bool has_python_blocker; /* a thread with Python frames has slept with STOP_SIGNAL blocked
				  */
	int perf_errno;		 /* why it has no perf events, or 0 */
	struct map threads;	 /* by inner tid */
	size_t awake_threads, clockless_threads;
	struct owed bequests[SITES_MAX]; /* see kernel_bequeath */
	size_t bequest_count;
	uint64_t bequeathed_bytes; /* touched by threads that never raised a trigger */
	clockid_t cpu_clock;
	int64_t process_cpu_ns, explained_cpu_ns; /* the second sums what its threads showed */

	struct heap *heap; /* NULL without --heap */
	char heap_note[NOTE_BYTES / 2];

	bool has_run; /* since the last review */
	uint32_t idle_reviews;
	uint64_t rss_bytes; /* in the last memory record */
	int statm_fd;
	uint64_t peak_rss_bytes;    /* seen since the last memory record */
	uint64_t kernel_peak_bytes; /* VmHWM at that time */
};

/* Answers the supervisor's ADD, now or later. */
void target_add(struct recording *rec, const struct control_add *add);
/* Starts to watch a descendant. NULL if it has gone, is known already, or is past the limit. */
struct target *target_adopt(struct recording *rec, pid_t pid, pid_t parent_pid);
/* Samples a traced copy of `parent` without asking the reader. `blocks` as in struct thread. */
void target_inherit(struct recording *rec, struct target *target, const struct target *parent,
		    bool blocks);

/* Looks at every target that is due. Some may be gone afterwards. */
void targets_look(struct recording *rec);
void target_look_after(struct recording *rec, struct target *target, int64_t delay_ns);
/* About once a second: its memory, and whether it still belongs to the same user. */
void target_review(struct recording *rec, struct target *target);

void target_on_verdict(struct recording *rec, struct target *target, struct link_verdict *verdict);
/* Whether it is still the image and the user that the verdict was about. */
bool target_is_unchanged(const struct recording *rec, const struct target *target);
void target_on_exec(struct recording *rec, struct target *target);
/* `wait_status` is -1 when it is not known. Destroys the target. */
void target_on_exit(struct recording *rec, struct target *target, int wait_status);
/* For a thread of an untraced target that turns out to have gone. */
void target_lose_thread(struct recording *rec, struct thread *thread);
/* Tells the supervisor of a new note. */
void target_report_change(struct recording *rec, struct target *target);
/* Tells the user, once, that some of its threads are left out. */
void target_note_thread_limit(struct recording *rec, struct target *target);
void target_destroy(struct recording *rec, struct target *target);

/* Between target.c and target_watch.c. */
void target_report(struct recording *rec, struct target *target, enum process_state state);
/* `why` reads on from the pid. */
void target_report_refusal(struct recording *rec, pid_t pid, uint64_t start_ticks,
			   const struct error *why);
void target_start_sampling(struct recording *rec, struct target *target, enum thread_origin origin);
void target_stop_sampling(struct recording *rec, struct target *target);
void target_watch_again(struct recording *rec, struct target *target);
/* Whose it is now; false if that puts it out of bounds. */
bool target_check_owner(const struct recording *rec, const struct target *target,
			const struct proc_status *status, uid_t *out_uid, struct error *err);
