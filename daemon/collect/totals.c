#include "daemon/collect/totals.h"

#include <math.h>
#include <unistd.h>

/* At the end, a difference counts unless it is less than one part in so many. */
#define NEGLIGIBLE_PARTS 100
#define MOST_OVERCHARGED_NS NS_PER_S
/* The kernel gives the time of children in steps, for user and system time each. */
#define CHILDREN_DOUBT_TICKS 3

static int64_t ticks_ns(uint64_t ticks)
{
	return (int64_t)ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

static int64_t children_ns(const struct proc_stat *stat)
{
	return ticks_ns(stat->children_user_ticks + stat->children_system_ticks);
}

void totals_read(struct process *process)
{
	struct process_totals *totals = &process->totals;
	int64_t cpu_ns = clock_read_ns(process->cpu_clock);

	// The clock goes by the pid, and the folder shows that the pid is still this process's.
	totals->is_fresh = procfs_stat(process->target.dir, &totals->stat, NULL) && cpu_ns;
	if (!totals->is_fresh)
		return;
	totals->was_read_exiting = false;
	process->target.parent_pid = totals->stat.parent_pid;
	totals->has_had_threads |= totals->stat.threads > 1;
	totals->counted_cpu_ns = cpu_ns;
	totals->counted_children_ns = children_ns(&totals->stat);
}

void totals_read_exiting(struct process *process)
{
	totals_read(process);
	process->totals.was_read_exiting = process->totals.is_fresh;
}

void totals_begin(struct process *process)
{
	struct process_totals *totals = &process->totals;

	totals->start_cpu_ns = totals->charged_cpu_ns = totals->counted_cpu_ns;
	totals->explained_children_ns = totals->counted_children_ns;
	totals->start_user_ticks = totals->stat.user_ticks;
	totals->start_system_ticks = totals->stat.system_ticks;
}

/* The time is split as the kernel splits all of that kind, which is the best that is known. */
static bool charge_no_line(struct sampling *sampling, const struct process *process, pid_t tid,
			   int64_t cpu_ns, uint64_t user_ticks, uint64_t system_ticks)
{
	uint64_t system_ns = (uint64_t)((double)cpu_ns * (double)system_ticks /
					(double)MAX(user_ticks + system_ticks, 1));
	struct record_again again = {
		{ .type = RECORD_AGAIN, .image = process->target.image, .tid = tid },
		{ (uint64_t)cpu_ns - system_ns, .system_ns = system_ns },
		MEMO_UNKNOWN
	};

	if (!link_offer(process->target.link, &again.header, sizeof(again)))
		return false;
	sampling->governor.sampled_ns += cpu_ns;
	return true;
}

/* Each thread's samples may be ahead of the count or behind it, by a period at most. */
static int64_t doubt_ns(const struct sampling *sampling, const struct process *process)
{
	return (int64_t)((double)(governor_period_ns(&sampling->governor) +
				  sampling->scheduler_tick_ns) *
			 (2 + sqrt((double)process->threads.len)));
}

/* A short process is charged too much as often as too little, and the one makes up for the other.
 */
static int64_t share_with_others(struct sampling *sampling, int64_t missing_ns)
{
	int64_t net_ns = missing_ns - sampling->overcharged_ns;

	sampling->overcharged_ns = CLAMP(-net_ns, 0, MOST_OVERCHARGED_NS);
	return net_ns;
}

static void settle_own(struct sampling *sampling, struct process *process, bool is_final)
{
	struct process_totals *totals = &process->totals;
	int64_t missing_ns = totals->counted_cpu_ns - totals->charged_cpu_ns;
	int64_t least_ns =
		is_final ? (totals->counted_cpu_ns - totals->start_cpu_ns) / NEGLIGIBLE_PARTS
			 : doubt_ns(sampling, process);

	if (is_final) {
		missing_ns = share_with_others(sampling, missing_ns);
		totals->charged_cpu_ns = totals->counted_cpu_ns;
	}
	if (missing_ns > least_ns &&
	    charge_no_line(sampling, process,
			   totals->has_had_threads ? TID_OF_ANY_THREAD : process->target.pid,
			   missing_ns, totals->stat.user_ticks - totals->start_user_ticks,
			   totals->stat.system_ticks - totals->start_system_ticks))
		totals->charged_cpu_ns = totals->counted_cpu_ns;
}

static void settle_children(struct sampling *sampling, struct process *process)
{
	struct process_totals *totals = &process->totals;
	int64_t missing_ns = totals->counted_children_ns - totals->explained_children_ns;

	if (!sampling->settings.children || missing_ns <= ticks_ns(CHILDREN_DOUBT_TICKS))
		return;
	if (!totals->has_unexplained_child)
		missing_ns = share_with_others(sampling, missing_ns);
	if (totals->has_unexplained_child || missing_ns <= 0 ||
	    charge_no_line(sampling, process, TID_OF_CHILDREN, missing_ns,
			   totals->stat.children_user_ticks, totals->stat.children_system_ticks))
		totals->explained_children_ns = totals->counted_children_ns;
	totals->has_unexplained_child = false;
}

void totals_settle(struct sampling *sampling, struct process *process, bool is_final)
{
	if (!process->totals.is_fresh)
		return;
	settle_own(sampling, process, is_final);
	settle_children(sampling, process);
}

void totals_read_end(struct process *process, const struct change *end)
{
	struct process_totals *totals = &process->totals;

	totals_read(process);
	totals->is_fresh |= end || totals->was_read_exiting;
	if (!end)
		return;
	totals->counted_cpu_ns = MAX(totals->counted_cpu_ns, end->cpu_ns);
	totals->counted_children_ns = end->children_cpu_ns;
}

void totals_leave_to_parent(struct sampling *sampling, const struct process *process)
{
	struct process *parent =
		map_get(&sampling->processes, (uint64_t)process->target.parent_pid);
	const struct process_totals *totals = &process->totals;
	int64_t *explained_ns = parent ? &parent->totals.explained_children_ns : NULL;

	if (!parent)
		return;
	if (process->was_sampled && !process->is_foreign) {
		*explained_ns += totals->charged_cpu_ns + totals->explained_children_ns;
	} else if (process->is_foreign || !process->born_ns) {
		*explained_ns += totals->counted_cpu_ns + totals->counted_children_ns;
		parent->totals.has_unexplained_child |= !totals->is_fresh;
	} else {
		*explained_ns += totals->explained_children_ns;
	}
}

void totals_excuse_zombie(struct process *parent, const struct proc_stat *child)
{
	parent->totals.explained_children_ns +=
		ticks_ns(child->user_ticks + child->system_ticks) + children_ns(child);
}
