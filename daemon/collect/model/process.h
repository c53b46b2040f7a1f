/*
 * A process in the recording. It is *watched*, from outside and untouched, until its reader finds
 * an interpreter in it. Then it is *sampled* until it execs, when it is watched again.
 */
#pragma once

#include "daemon/collect/model/sampling.h"
#include "daemon/collect/model/trigger.h"
#include "daemon/remote/pss.h"
#include "daemon/target/discovery.h"

enum way {
	WAY_HELD,      /* it stays seized, and its own clocks stop it */
	WAY_KERNEL,    /* a BPF program copies its frames */
	WAY_BRIEF,     /* a thread is seized for one sample at a time */
	WAY_UNSTOPPED, /* its frames are read while it runs on */
	WAY_TIMER,     /* it has no perf clocks */
};

/* What the kernel has counted of a process, against what has been charged. See totals.h. */
struct process_totals {
	int64_t start_cpu_ns, charged_cpu_ns;
	int64_t counted_cpu_ns; /* at the last reading */
	int64_t counted_children_ns, explained_children_ns;
	bool has_unexplained_child; /* one that is no part of the profile has ended unmeasured */
	bool has_had_threads;
	uint64_t start_user_ticks, start_system_ticks;
	bool is_fresh; /* the last reading succeeded */
	bool was_read_exiting;
	struct proc_stat stat; /* at the last reading */
};

/* See memory.h. */
struct process_memory {
	int statm_fd;
	uint64_t rss_bytes;	    /* in the last record */
	uint64_t peak_bytes;	    /* seen since that record */
	uint64_t kernel_peak_bytes; /* VmHWM at that time */
	struct pss pss;		    /* the reading that is in effect */
	struct pss next_pss;	    /* that of the round under way, until the round ends */
	bool awaits_reading;
};

/* See deaths.h. Only a tracer without BPF needs this. */
struct process_death {
	int pidfd;
	char *cgroups;	    /* those that it was in at that count, or NULL */
	uint64_t oom_kills; /* in its cgroup, that it has outlived */
};

struct process {
	struct target target;
	struct discovery discovery;
	int64_t next_look_ns;
	int64_t born_ns; /* monotonic; 0 for one that is older than the recording's knowledge of it
			  */

	bool owes_answer;	 /* to the supervisor's ADD */
	bool must_be_python;	 /* until that answer */
	bool is_announced;	 /* the supervisor knows of it */
	bool is_followed;	 /* its births, execs and exits are reported without a look */
	bool is_foreign;	 /* the last verdict found no Python in it */
	bool has_found_children; /* /proc has been searched for them once */
	bool is_sampled, was_sampled;
	char note[NOTE_BYTES], heap_note[NOTE_BYTES];

	/* The rest describes a process that is sampled. */
	enum way way;
	const struct trigger_ops *trigger;
	void *trigger_state;
	char way_reason[TRIGGER_REASON_BYTES]; /* why it is not held */
	const char *obstacle;		       /* set by whoever sees that the hold must end */

	struct map threads;	     /* by inner tid */
	struct map settled;	     /* the addresses of code objects that need no copy */
	struct chase_table *anchors; /* NULL until the reader has marked one */
	size_t awake_threads, clockless_threads, fragile_sleepers;
	clockid_t cpu_clock;
	int64_t polled_cpu_ns, explained_cpu_ns; /* its clock, and the sum of its threads' */
	int64_t searched_cpu_ns; /* that sum, when /proc was last searched for children */
	bool has_run;		 /* since the last review */
	uint32_t idle_reviews;
	bool sees_faults, uses_gpu, has_new_user;

	struct process_totals totals;
	struct process_memory memory;
	char *cgroups;		/* from cgroup_list, or NULL */
	int64_t cgroups_cpu_ns; /* its CPU time when they were read */
	struct process_death death;
	struct heap_sampler *heap; /* NULL without --heap */
	int64_t heap_due_ns, heap_ask_ns, heap_seen_cpu_ns, heap_unstopped_cpu_ns;
	bool heap_saw_awake;
};

/* Tells the supervisor its state, trigger and notes. */
void process_report(struct sampling *sampling, struct process *process, enum process_state state);
/* Adds to the recording's list of starts, execs and exits. */
void process_record_event(const struct process *process, enum life_event kind, int value,
			  int64_t wall_ns);
/* Tells the user, once, that some of its threads are left out. */
void process_note_thread_limit(struct sampling *sampling, struct process *process);
void process_set_anchor(struct process *process, const struct link_anchor *anchor);
/* Takes a LINK_SETTLE or a LINK_UNSETTLE. */
void process_settle_codes(struct process *process, const struct link_codes *codes, bool settle);
