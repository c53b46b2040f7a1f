#include "daemon/collect/members.h"

#include "daemon/collect/deaths.h"
#include "daemon/collect/heaps.h"
#include "daemon/collect/memory.h"
#include "daemon/collect/threads.h"
#include "daemon/collect/throttling.h"
#include "daemon/collect/totals.h"
#include "daemon/collect/windows.h"

#include <sched.h>

/* No interpreter starts faster than this, and many a command has ended by then. */
#define FIRST_PROBE_AFTER_NS (2 * NS_PER_MS)
/* A child that the supervisor finds first, by a rule, is at most this old by then. */
#define NEW_CHILD_NS (3 * NS_PER_S)

void members_init(struct members *members, struct sampling *sampling)
{
	members->sampling = sampling;
	members->next_look_ns = INT64_MAX;
	ways_init(&members->ways, sampling);
	changes_init(&members->changes, sampling, members->ways.kernel);
}

void members_look_after(struct members *members, struct process *process, int64_t delay_ns)
{
	process->next_look_ns = MIN(process->next_look_ns, members->sampling->now_ns + delay_ns);
	members->next_look_ns = MIN(members->next_look_ns, process->next_look_ns);
}

static void discover_after(struct members *members, struct process *process, int64_t delay_ns)
{
	discovery_restart(&process->discovery, members->sampling->now_ns, delay_ns);
	members_look_after(members, process, delay_ns);
}

static bool has_room(const struct members *members, struct error *err)
{
	return members->sampling->processes.len < RECORDING_MAX_PROCESSES ||
	       fail(err, ERR_LIMIT,
		    "would be one more than the %d processes that a recording holds",
		    RECORDING_MAX_PROCESSES);
}

static struct process *create(struct members *members, const struct target *target,
			      int64_t probe_after_ns)
{
	struct process *process = xcalloc(1, sizeof(*process));

	process->target = *target;
	process->next_look_ns = INT64_MAX;
	process->death.pidfd = -1;
	// A clock that cannot be had stays invalid, and reads as 0.
	if (clock_getcpuclockid(target->pid, &process->cpu_clock) != 0)
		process->cpu_clock = INT32_MAX;
	map_put(&members->sampling->processes, (uint64_t)target->pid, process);
	discover_after(members, process, probe_after_ns);
	return process;
}

void members_add(struct members *members, const struct control_add *add)
{
	struct sampling *sampling = members->sampling;
	struct process *process = map_get(&sampling->processes, (uint64_t)add->pid);
	struct target target;
	struct error why;

	// A member that had this pid before has ended, though no look has seen that yet.
	if (process && process->target.start_ticks < add->start_ticks) {
		members_on_exit(members, process, -1, NULL);
		process = NULL;
	}
	if (!process || process->target.start_ticks != add->start_ticks) {
		if (!ways_check(&members->ways, &why) || !has_room(members, &why) ||
		    !target_init_added(&target, add, &why)) {
			peers_tell_refusal(&sampling->peers, add, &why);
			return;
		}
		ways_leave_hold(&members->ways, "the recording has more than one process");
		process = create(members, &target, 0);
	}
	if (process->is_sampled) {
		process_report(sampling, process, PROCESS_SAMPLING);
		return;
	}
	process->owes_answer = true;
	process->must_be_python = add->mode == ADD_PYTHON && !process->is_announced;
	process->discovery.next_probe_ns = 0;
	members_look_after(members, process, 0);
}

struct process *members_adopt(struct members *members, pid_t pid)
{
	struct target target;

	if (map_get(&members->sampling->processes, (uint64_t)pid) || !has_room(members, NULL) ||
	    !target_init(&target, pid, NULL))
		return NULL;
	ways_leave_hold(&members->ways, "it started a child");
	return create(members, &target, FIRST_PROBE_AFTER_NS);
}

static void announce_start(const struct process *process)
{
	struct record_start record = { { .type = RECORD_START, .image = process->target.image },
				       clock_wall_ns(),
				       .sees_faults = process->sees_faults };
	cpu_set_t cores;

	if (sched_getaffinity(process->target.pid, sizeof(cores), &cores) == 0)
		record.cores = (uint32_t)CPU_COUNT(&cores);
	link_write(process->target.link, &record.header, sizeof(record));
}

/* A tracer that follows a pause or a restart finds the old workers again, and they are no news. */
static bool is_new_child(const struct sampling *sampling, const struct process *process)
{
	return process->born_ns ||
	       (map_get(&sampling->processes, (uint64_t)process->target.parent_pid) &&
		clock_wall_ns() - procfs_start_ns(process->target.start_ticks) < NEW_CHILD_NS);
}

void members_start(struct members *members, struct process *process, const struct process *parent)
{
	struct sampling *sampling = members->sampling;
	bool is_first = !process->was_sampled;

	changes_follow(&members->changes, process);
	totals_read(process);
	if (!process->born_ns && is_first)
		totals_begin(process);
	process->note[0] = '\0';
	process->is_foreign = process->sees_faults = false;
	windows_catch_up(sampling, process);
	// After an exec, its threads are as new as those of a child.
	ways_start(&members->ways, process,
		   is_first && !process->born_ns ? 0 : process->discovery.since_ns);
	announce_start(process);
	memory_begin(sampling, process);
	throttling_begin(sampling, process);
	deaths_begin(&members->ways, process);
	heaps_follow_settings(sampling, process, parent);
	windows_tell_heap(sampling, process);
	process->is_sampled = process->was_sampled = true;
	if (is_first && is_new_child(sampling, process))
		process_record_event(process, LIFE_START, process->target.parent_pid,
				     clock_wall_ns());
	process_report(sampling, process, PROCESS_SAMPLING);
}

/* Read the totals first. */
static void stop_sampling(struct members *members, struct process *process)
{
	if (process->is_sampled) {
		process->is_sampled = process->has_new_user = false;
		heaps_end(members->sampling, process);
		ways_stop(&members->ways, process);
		totals_settle(members->sampling, process, true);
		memory_end(process);
		throttling_end(members->sampling, process);
		map_deinit(&process->settled);
		free(process->anchors);
		process->anchors = NULL;
	}
	target_close_image(&process->target);
}

static void destroy(struct members *members, struct process *process)
{
	map_remove(&members->sampling->processes, (uint64_t)process->target.pid);
	deaths_forget(process);
	map_deinit(&process->threads);
	target_deinit(&process->target);
	free(process);
}

void members_remove(struct members *members, struct process *process)
{
	struct proc_status status;

	if (process->is_sampled)
		memory_record(process, &status);
	stop_sampling(members, process);
	changes_unfollow(&members->changes, process);
	destroy(members, process);
}

void members_watch_again(struct members *members, struct process *process)
{
	totals_read(process);
	stop_sampling(members, process);
	process->note[0] = '\0';
	discover_after(members, process, FIRST_PROBE_AFTER_NS);
}

void members_on_exec(struct members *members, struct process *process)
{
	bool was_sampled = process->is_sampled;

	if (members->ways.held == process)
		ways_leave_hold(&members->ways, "it ran another program");
	members_watch_again(members, process);
	if (!was_sampled)
		return;
	process_record_event(process, LIFE_EXEC, 0, clock_wall_ns());
	process_report(members->sampling, process, PROCESS_WATCHING);
}

void members_on_exit(struct members *members, struct process *process, int wait_status,
		     const struct change *end)
{
	struct sampling *sampling = members->sampling;

	deaths_record(&members->ways, process, wait_status, end);
	if (process->is_sampled && process->way != WAY_HELD)
		memory_record_unchanged(process,
					end ? end->max_rss_pages * (uint64_t)getpagesize() : 0,
					clock_wall_ns());
	totals_read_end(process, end);
	stop_sampling(members, process);
	totals_leave_to_parent(sampling, process);
	process->note[0] = '\0';
	if (process->is_announced || process->owes_answer)
		process_report(sampling, process, PROCESS_GONE);
	// It may have come to be followed only after its exit was past.
	if (!end)
		changes_unfollow(&members->changes, process);
	destroy(members, process);
}
