/*
 * The few fields of the kernel's structures that the programs read. libbpf finds their offsets in
 * the running kernel. A name with three underscores is another shape of the same structure.
 */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
	unsigned int val;
} kuid_t;

typedef struct {
	int counter;
} atomic_t;

typedef struct {
	long long counter;
} atomic64_t;

typedef atomic64_t atomic_long_t;

struct cred {
	kuid_t uid, euid, suid, fsuid;
};

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct signal_struct {
	atomic_t live;
	int group_exit_code;
	unsigned long long sum_sched_runtime, cutime, cstime;
	unsigned long maxrss;
	struct mm_struct *oom_mm;
};

struct kernel_siginfo {
	int si_code;
};

struct sigaction {
	void (*sa_handler)(int);
};

struct k_sigaction {
	struct sigaction sa;
};

struct sighand_struct {
	struct k_sigaction action[1];
};

enum cgroup_subsys_id {
	memory_cgrp_id
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
};

struct page_counter {
	atomic_long_t usage;
	unsigned long max;
	struct page_counter *parent;
};

/* It begins with its cgroup_subsys_state. */
struct mem_cgroup {
	struct page_counter memory;
};

struct percpu_counter {
	long long count;
};

struct mm_struct {
	unsigned long flags;
	struct percpu_counter rss_stat[4];
};

/* Before Linux 6.2. */
struct mm_rss_stat {
	atomic64_t count[4];
};

struct mm_struct___atomic {
	struct mm_rss_stat rss_stat;
};

/* From Linux 6.18. */
typedef struct {
	unsigned long __mm_flags[1];
} mm_flags_t;

struct mm_struct___bitmap {
	mm_flags_t flags;
};

enum task_dumpable {
	TASK_DUMPABLE_OWNER = 1
};

/* Where a kernel has this, it has taken the place of the flag in `struct mm_struct`. */
struct task_exec_state {
	enum task_dumpable dumpable;
};

struct sched_entity {
	unsigned long long sum_exec_runtime;
};

struct sched_info {
	unsigned long long run_delay;
};

struct thread_struct {
	unsigned long fsbase;
};

struct sock_fprog_kern {
	unsigned short len;
	void *filter;
};

struct bpf_prog {
	struct sock_fprog_kern *orig_prog;
};

struct seccomp_filter {
	struct seccomp_filter *prev;
	struct bpf_prog *prog;
};

struct seccomp {
	atomic_t filter_count;
	struct seccomp_filter *filter;
};

struct task_struct {
	struct sched_entity se;
	struct sched_info sched_info;
	struct mm_struct *mm;
	struct task_exec_state *exec_state;
	int exit_code;
	unsigned int in_execve : 1;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	unsigned long min_flt;
	const struct cred *cred;
	struct signal_struct *signal;
	struct sighand_struct *sighand;
	struct css_set *cgroups;
	char comm[16];
	struct seccomp seccomp;
	struct thread_struct thread;
};

struct bpf_iter__task {
	struct task_struct *task;
};

#pragma clang attribute pop

/* Indexes into the registers, which begin alike in a task's and in an event's. */
#ifdef MACHINE_x86_64
enum {
	REGISTER_FP = 4,
	REGISTER_SPARE = 5,
	REGISTER_PC = 16,
	REGISTER_SP = 19,
	REGISTER_COUNT
};
#define task_pthread(task) ((task)->thread.fsbase)
#else
enum {
	REGISTER_FP = 29,
	REGISTER_SPARE,
	REGISTER_SP,
	REGISTER_PC,
	REGISTER_COUNT
};
#define task_pthread(task) 0
#endif

struct event_context {
	uint64_t registers[REGISTER_COUNT];
};
