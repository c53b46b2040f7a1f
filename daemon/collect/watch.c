#include "daemon/collect/watch.h"

#include "common/base/io.h"
#include "daemon/collect/memory.h"
#include "daemon/collect/threads.h"
#include "daemon/collect/totals.h"
#include "daemon/sys/kernel.h"

#include <stdio.h>

#define SHORTEST_LOOK_NS (2 * NS_PER_MS)
#define LONGEST_LOOK_NS (200 * NS_PER_MS)
/* For a process that is followed, a look is only a second line of defence. */
#define FOLLOWED_LOOK_NS (8 * NS_PER_S)
#define STEP_NS NS_PER_MS
/* Only the kernel's reclaim changes a process that does not run. */
#define IDLE_REVIEWS_PER_READING 8

static void find_children(struct family *family, struct process *process)
{
	changes_follow(&family->members->changes, process);
	family_find_children(family, process, process->has_found_children || process->born_ns);
	process->has_found_children = true;
}

static void answer_watching(struct family *family, struct process *process)
{
	// The user's program may be started as soon as this answer arrives.
	find_children(family, process);
	process_report(family->members->sampling, process, PROCESS_WATCHING);
}

static void start(struct family *family, struct process *process)
{
	struct sampling *sampling = family->members->sampling;
	int64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	members_start(family->members, process, NULL);
	if (process == family->members->ways.held)
		process->has_found_children = true;
	else
		find_children(family, process);
	if (!process->born_ns)
		sampling->governor.excused_ns +=
			clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
}

/* False if the process has been refused, and is gone from the recording. */
static bool act_on(struct family *family, struct process *process, enum finding finding,
		   const struct error *why)
{
	struct members *members = family->members;
	const struct target *target = &process->target;

	// Watching would be in vain: Yama will guard whatever the process becomes or starts.
	if (finding == FINDING_DENIED && why->kind == ERR_DENIED && process->owes_answer &&
	    kernel_yama_forbids())
		process->must_be_python = true;
	if (finding == FINDING_PYTHON) {
		start(family, process);
	} else if (finding == FINDING_CHANGED) {
		members_watch_again(members, process);
	} else if (finding == FINDING_STARTING && process->must_be_python) {
		snprintf(process->note, sizeof(process->note),
			 "%d %.200s; sampling begins when it does", target->pid, why->message);
		answer_watching(family, process);
	} else if (finding != FINDING_NONE && process->must_be_python) {
		peers_tell_refusal(&members->sampling->peers,
				   &(struct control_add){ target->start_ticks, .pid = target->pid },
				   why);
		members_remove(members, process);
		return false;
	} else if (finding == FINDING_UNSUPPORTED && !process->note[0]) {
		snprintf(process->note, sizeof(process->note), "%d %.200s", target->pid,
			 why->message);
		answer_watching(family, process);
	} else if (process->owes_answer && !process->must_be_python &&
		   (finding != FINDING_NONE || target->image)) {
		answer_watching(family, process);
	}
	// What another program has spent is no part of the profile, should this one exec Python.
	if (finding == FINDING_NOT_PYTHON || finding == FINDING_UNSUPPORTED ||
	    finding == FINDING_DENIED) {
		process->is_foreign = true;
		totals_read(process);
		totals_begin(process);
	}
	return true;
}

void watch_on_verdict(struct family *family, struct process *process,
		      const struct link_verdict *verdict)
{
	struct sampling *sampling = family->members->sampling;
	struct error why;

	if (process->is_sampled || !process->discovery.awaits_verdict)
		return;
	enum finding finding = discovery_judge(&process->discovery, &process->target, verdict,
					       sampling->settings.only_uid, sampling->now_ns, &why);

	process->is_foreign = verdict->kind == VERDICT_NOT_PYTHON && finding != FINDING_CHANGED;
	if (act_on(family, process, finding, &why) && !process->is_sampled)
		members_look_after(family->members, process,
				   process->discovery.next_probe_ns - sampling->now_ns);
}

static bool has_new_memory(const struct process *process)
{
	struct proc_status status;
	AUTO(fd_release) int dir = target_open_live_dir(&process->target, &status);

	return dir >= 0;
}

static void look(struct family *family, struct process *process)
{
	struct members *members = family->members;
	struct sampling *sampling = members->sampling;
	struct target *target = &process->target;
	bool has_same_memory = target->image && remote_file_alive(target->mem_fd);
	int64_t age_ns = sampling->now_ns - process->discovery.since_ns;
	struct error why;
	int wait_status;

	process->next_look_ns = INT64_MAX;
	if (!has_same_memory && target_has_ended(target, &wait_status)) {
		members_on_exit(members, process, wait_status, NULL);
		return;
	}
	if (process->has_new_user && has_same_memory) {
		members_watch_again(members, process);
		return;
	}
	// The memory goes a moment before the process does, and a new one means an exec.
	if (!has_same_memory && target->image) {
		if (has_new_memory(process))
			members_on_exec(members, process);
		members_look_after(members, process, SHORTEST_LOOK_NS);
		return;
	}
	if (!process->must_be_python && process != members->ways.held &&
	    (!process->is_followed || !process->born_ns || age_ns > NS_PER_S))
		find_children(family, process);
	if (process->is_sampled)
		threads_find(sampling, process, sampling->now_ns);
	members_look_after(members, process,
			   process->is_followed
				   ? FOLLOWED_LOOK_NS
				   : CLAMP(age_ns / 8, SHORTEST_LOOK_NS, LONGEST_LOOK_NS));
	if (process->is_sampled)
		return;
	if (sampling->now_ns >= discovery_due_ns(&process->discovery) &&
	    !act_on(family, process,
		    discovery_probe(&process->discovery, target, &sampling->peers,
				    sampling->settings.only_uid, sampling->now_ns, &why),
		    &why))
		return;
	if (!process->discovery.awaits_verdict)
		members_look_after(members, process,
				   process->discovery.next_probe_ns - sampling->now_ns);
}

static void list_pids(const struct sampling *sampling, int64_t due_by_ns, pid_vec *out)
{
	MAP_EACH(slot, &sampling->processes)
		if (((struct process *)slot->value)->next_look_ns <= due_by_ns)
			vec_push(out, (pid_t)slot->key);
}

void watch_step(struct family *family)
{
	struct members *members = family->members;
	struct sampling *sampling = members->sampling;
	int64_t start_ns = sampling->now_ns;
	pid_vec due = { 0 };

	if (start_ns < members->next_look_ns)
		return;
	list_pids(sampling, start_ns, &due);
	for (size_t i = 0; i < due.len && sampling->now_ns - start_ns < STEP_NS; i++) {
		look(family, map_get(&sampling->processes, (uint64_t)due.items[i]));
		sampling->now_ns = clock_monotonic_ns();
	}
	vec_deinit(&due);
	members->next_look_ns = INT64_MAX;
	MAP_EACH(slot, &sampling->processes)
		members->next_look_ns =
			MIN(members->next_look_ns, ((struct process *)slot->value)->next_look_ns);
	sampling->governor.fixed_ns += sampling->now_ns - start_ns;
}

void watch_find_births(struct family *family)
{
	struct sampling *sampling = family->members->sampling;
	pid_vec parents = { 0 };

	MAP_EACH(slot, &sampling->processes) {
		struct process *process = slot->value;

		if (!process->is_sampled || process->is_followed || process->way == WAY_HELD ||
		    !process->awake_threads || !threads_are_worth_finding(process))
			continue;
		threads_find(sampling, process, sampling->poll.last_ns);
		// Only a thread that has run can have made a child.
		if (process->explained_cpu_ns != process->searched_cpu_ns)
			vec_push(&parents, process->target.pid);
		process->searched_cpu_ns = process->explained_cpu_ns;
	}
	VEC_EACH(pid, &parents)
		family_find_children(family, map_get(&sampling->processes, (uint64_t)*pid), true);
	vec_deinit(&parents);
}

void watch_find_exits(struct family *family)
{
	struct sampling *sampling = family->members->sampling;
	pid_vec all = { 0 };
	int wait_status;

	family_step(family);
	list_pids(sampling, INT64_MAX, &all);
	VEC_EACH(pid, &all) {
		struct process *process = map_get(&sampling->processes, (uint64_t)*pid);

		if (target_has_ended(&process->target, &wait_status))
			members_on_exit(family->members, process, wait_status, NULL);
	}
	vec_deinit(&all);
}

static bool needs_reading(struct process *process)
{
	bool is_idle = !process->has_run && !process->clockless_threads;

	process->has_run = process->awake_threads;
	return !is_idle || ++process->idle_reviews % IDLE_REVIEWS_PER_READING == 0;
}

static void review(struct family *family, struct process *process)
{
	struct members *members = family->members;
	struct sampling *sampling = members->sampling;
	struct proc_status status;
	uid_t uid;

	totals_settle(sampling, process, false);
	if (!memory_record(process, &status)) {
		look(family, process);
		return;
	}
	ways_review(&members->ways, process, &status);
	if (target_check_owner(&process->target, &status, sampling->settings.only_uid, &uid,
			       NULL) &&
	    uid == process->target.uid)
		return;
	// A process without memory is on its way out, and its files have passed to root.
	if (procfs_status(process->target.dir, &status, NULL) && status.rss_bytes) {
		if (members->ways.held == process)
			ways_leave_hold(&members->ways, "it changed its user");
		// Looks wait until a hold has let go, and closing the events of many threads takes
		// long.
		process->has_new_user = true;
		members_look_after(members, process, 0);
	}
}

void watch_review(struct family *family)
{
	struct sampling *sampling = family->members->sampling;
	pid_vec read = { 0 };

	MAP_EACH(slot, &sampling->processes) {
		struct process *process = slot->value;

		if (process->is_sampled && needs_reading(process)) {
			totals_read(process);
			vec_push(&read, process->target.pid);
		} else if (process->is_sampled) {
			memory_record_unchanged(process, 0, clock_wall_ns());
		}
		hold_keep_up(&sampling->hold);
	}
	// Every child that those readings count as ended must be known to have ended.
	family_step(family);
	MAP_EACH(slot, &sampling->processes) {
		struct process *child = slot->value;
		struct process *parent =
			map_get(&sampling->processes, (uint64_t)child->target.parent_pid);

		if (parent &&
		    parent->totals.counted_children_ns > parent->totals.explained_children_ns &&
		    target_has_ended(&child->target, &(int){ 0 }))
			parent->totals.counted_children_ns = parent->totals.explained_children_ns;
	}
	VEC_EACH(pid, &read) {
		struct process *process = map_get(&sampling->processes, (uint64_t)*pid);

		if (process && process->is_sampled)
			review(family, process);
		hold_keep_up(&sampling->hold);
	}
	vec_deinit(&read);
}
