#include "daemon/collect/ways.h"

#include "common/base/log.h"
#include "daemon/collect/stop/trigger.h"
#include "daemon/collect/threads.h"
#include "daemon/collect/timer.h"
#include "daemon/sys/kernel.h"
#include "daemon/sys/perf.h"

#include <bsd/string.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* The kernel sends these by itself, and wakes a traced thread even if they are ignored. */
#define SELF_COMING_SIGNALS                                                                       \
	(SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGALRM) | SIGNAL_BIT(SIGVTALRM) | SIGNAL_BIT(SIGPROF) | \
	 SIGNAL_BIT(SIGIO) | SIGNAL_BIT(SIGXCPU))
/* What a signal or a new thread costs a held process and its tracer, and how many come free. */
#define USUAL_STOP_NS (60 * NS_PER_US)
#define FREE_STOPS 400

#define OVER_THE_CAP "stops would cost more than the cap"

void ways_prepare(void *context)
{
	struct ways *ways = context;

	if (kernel_allows_perf_clock(true) && !programs_load(&ways->programs, &ways->no_kernel))
		log_debug("%s", ways->no_kernel.message);
}

void ways_init(struct ways *ways, struct sampling *sampling)
{
	enum trigger_choice choice = sampling->settings.trigger_choice;

	ways->sampling = sampling;
	ways->has_clocks = choice != CHOOSE_TIMER && kernel_allows_perf_clock(true);
	if (!ways->has_clocks)
		error_set(&ways->no_kernel, ERR_DENIED,
			  "BPF needs perf events, which are refused (%s)", strerror(errno));
	sampling->hold.has_clocks &= choice != CHOOSE_TIMER;
	if (ways->has_clocks && choice != CHOOSE_PTRACE && ways->programs.board)
		ways->kernel = kernel_capture_create(sampling, &ways->programs, &ways->no_kernel);
}

bool ways_check(const struct ways *ways, struct error *err)
{
	return ways->kernel || ways->sampling->settings.trigger_choice != CHOOSE_KERNEL ||
	       fail(err, ERR_DENIED, "cannot have kernel capture: %s", ways->no_kernel.message);
}

static bool has_children(const struct process *process)
{
	pid_vec tids = { 0 }, children = { 0 };
	bool is_known = procfs_list(process->target.dir, "task", &tids, NULL) &&
			access("/proc/thread-self/children", F_OK) == 0;

	VEC_EACH(tid, &tids)
		procfs_list_children(process->target.dir, *tid, &children);
	bool has = !is_known || children.len;

	vec_deinit(&tids);
	vec_deinit(&children);
	return has;
}

/* What a process can come to do without a stop that would tell of it. */
static const char *find_quiet_obstacle(const struct proc_stat *stat,
				       const struct proc_status *status)
{
	if (stat->is_in_foreground)
		return "it is in the foreground of a terminal";
	if (status->ignored_signals & SELF_COMING_SIGNALS)
		return "it ignores a signal that may come by itself, as under nohup";
	return status->caught_signals & SIGNAL_BIT(STOP_SIGNAL)
		       ? "it handles SIGURG, the signal that would stop it"
		       : NULL;
}

/* Why the process may not be held, or NULL. */
static const char *find_obstacle(const struct ways *ways, const struct process *process,
				 char text[TRIGGER_REASON_BYTES])
{
	const struct sampling *sampling = ways->sampling;
	char tracer[TRIGGER_REASON_BYTES - sizeof("it is ")];
	struct proc_status status;

	if (ways->reason[0])
		return ways->reason;
	if (!sampling->settings.may_hold)
		return "only profd attach holds a process";
	if (geteuid() != 0)
		return "without root, a setuid program that it ran would lose its rights";
	if (has_children(process))
		return "it has a child";
	if (sampling->processes.len > 1)
		return "the recording has more than one process";
	if (!procfs_status(process->target.dir, &status, NULL) || process->totals.stat.state == 'T')
		return "it is stopped";
	if (!target_describe_tracer(&process->target, tracer, sizeof(tracer)))
		return find_quiet_obstacle(&process->totals.stat, &status);
	snprintf(text, TRIGGER_REASON_BYTES, "it is %s", tracer);
	return text;
}

static void use(struct process *process, enum way way, const struct trigger_ops *trigger)
{
	process->way = way;
	process->trigger = trigger;
}

static void start_stops(struct process *process, enum way way)
{
	use(process, way, &stop_trigger);
	stop_trigger.start_process(process, NULL);
}

static bool start_kernel(const struct ways *ways, struct process *process)
{
	process->trigger_state = ways->kernel;
	if (!ways->kernel || !kernel_trigger.start_process(process, NULL))
		return false;
	use(process, WAY_KERNEL, &kernel_trigger);
	return true;
}

static enum way way_without_kernel(const struct ways *ways, struct process *process)
{
	char tracer[NOTE_BYTES / 2];
	struct error err;

	if (ways->sampling->settings.nonblocking)
		return WAY_UNSTOPPED;
	if (target_describe_other_tracer(&process->target, tracer, sizeof(tracer)))
		snprintf(process->note, sizeof(process->note), "%d is %s; sampling without stops",
			 process->target.pid, tracer);
	else if (!hold_is_allowed(&err))
		snprintf(process->note, sizeof(process->note), "%.200s; sampling %d without stops",
			 err.message, process->target.pid);
	else
		return WAY_BRIEF;
	return WAY_UNSTOPPED;
}

static void start_timer(const struct ways *ways, struct process *process)
{
	use(process, WAY_TIMER, &timer_trigger);
	if (ways->sampling->settings.trigger_choice != CHOOSE_TIMER)
		strlcpy(process->note,
			"perf events are refused, so a timer takes the samples and touched pages "
			"are not measured. See: profd doctor",
			sizeof(process->note));
}

static void begin_hold(struct ways *ways, struct process *process)
{
	struct sampling *sampling = ways->sampling;
	struct error err;

	ways->held = process;
	if (!hold_begin_lasting(&sampling->hold, process->target.pid, process->target.dir, &err))
		ways_leave_hold(ways, err.message);
	// Where children are followed, the birth of one is reported anyway.
	else if (!(process->is_followed && sampling->settings.children) && has_children(process))
		ways_leave_hold(ways, "it started a child");
	else
		threads_find(sampling, process, sampling->now_ns);
	ways_step(ways);
}

void ways_start(struct ways *ways, struct process *process, int64_t born_ns)
{
	const struct control_settings *settings = &ways->sampling->settings;
	bool is_chosen = settings->nonblocking || settings->trigger_choice == CHOOSE_KERNEL ||
			 !ways->has_clocks;
	char text[TRIGGER_REASON_BYTES];
	const char *obstacle = is_chosen ? "" : find_obstacle(ways, process, text);

	strlcpy(process->way_reason, obstacle ?: "", sizeof(process->way_reason));
	process->obstacle = NULL;
	if (!ways->has_clocks)
		start_timer(ways, process);
	else if (!obstacle)
		start_stops(process, WAY_HELD);
	else if (!start_kernel(ways, process))
		start_stops(process, way_without_kernel(ways, process));
	if (obstacle && !ways->reason[0])
		strlcpy(ways->reason, obstacle, sizeof(ways->reason));
	// The threads come before the hold, since a held one that stopped would have to wait for
	// that.
	threads_find(ways->sampling, process, born_ns);
	if (process->way == WAY_HELD)
		begin_hold(ways, process);
}

void ways_stop(struct ways *ways, struct process *process)
{
	if (ways->held == process) {
		ways_leave_hold(ways, "it has changed");
		ways->held = NULL;
	}
	threads_remove_all(ways->sampling, process);
	if (process->trigger->stop_process)
		process->trigger->stop_process(process);
}

void ways_leave_hold(struct ways *ways, const char *reason)
{
	struct process *process = ways->held;

	if (!process || process->way != WAY_HELD)
		return;
	strlcpy(ways->reason, reason, sizeof(ways->reason));
	process->way = WAY_BRIEF;
	MAP_EACH(slot, &process->threads)
		stop_trigger_release(ways->sampling, slot->value);
	hold_end(&ways->sampling->hold, ways->sampling->now_ns);
}

static void move_to_kernel(struct ways *ways, struct process *process)
{
	struct governor *governor = &ways->sampling->governor;

	threads_stop_triggers(ways->sampling, process);
	stop_trigger.stop_process(process);
	if (!start_kernel(ways, process))
		start_stops(process, WAY_BRIEF);
	// The rate that stops could afford says nothing about kernel capture.
	governor_configure(governor, governor->asked_hz, governor->cap_ppm);
	threads_start_triggers(ways->sampling, process);
}

void ways_step(struct ways *ways)
{
	struct process *process = ways->held;

	if (process && process->obstacle)
		ways_leave_hold(ways, process->obstacle);
	if (!process || process->way == WAY_HELD || ways->sampling->hold.lasting_pid)
		return;
	ways->held = NULL;
	if (ways->kernel)
		move_to_kernel(ways, process);
	else
		process->way = way_without_kernel(ways, process);
	memcpy(process->way_reason, ways->reason, sizeof(ways->reason));
	if (process->is_sampled)
		process_report(ways->sampling, process, PROCESS_SAMPLING);
}

void ways_review(struct ways *ways, const struct process *process, const struct proc_status *status)
{
	const char *obstacle =
		process == ways->held ? find_quiet_obstacle(&process->totals.stat, status) : NULL;

	if (obstacle)
		ways_leave_hold(ways, obstacle);
}

void ways_count_stop(struct ways *ways)
{
	struct sampling *sampling = ways->sampling;
	uint32_t cap_ppm = sampling->governor.cap_ppm;
	// Such stops may take half of the cap, and samples the other.
	int64_t price_ns = cap_ppm ? USUAL_STOP_NS * 2 * 1000000 / cap_ppm : 0;

	governor_hold_fixed(&sampling->governor, USUAL_STOP_NS / 2);
	ways->stops_paid_ns = MAX(ways->stops_paid_ns, sampling->now_ns) + price_ns;
	if (ways->stops_paid_ns - sampling->now_ns > FREE_STOPS * price_ns)
		ways_leave_hold(ways, OVER_THE_CAP);
}

void ways_review_rate(struct ways *ways)
{
	const struct governor *governor = &ways->sampling->governor;

	// Brief stops cost more than held ones, so without BPF a lower rate is all that helps.
	if (ways->kernel && governor->rate_hz < governor->asked_hz)
		ways_leave_hold(ways, OVER_THE_CAP);
}
