/* Looks at targets from outside: for an interpreter, and for an exec or exit without a stop. */
#include "daemon/sys/kernel.h"
#include "daemon/tracer/family.h"
#include "daemon/tracer/glance.h"
#include "daemon/tracer/heap.h"
#include "daemon/tracer/image.h"
#include "daemon/tracer/seize.h"
#include "daemon/tracer/stops.h"
#include "daemon/tracer/target.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SHORTEST_LOOK_NS (2 * NS_PER_MS)
#define LONGEST_LOOK_NS (200 * NS_PER_MS)
#define LONGEST_PROBE_NS (2 * NS_PER_S)
/* A process this young may be a wrapper script that is about to exec Python. */
#define GRACE_NS (700 * NS_PER_MS)

void target_watch_again(struct recording *rec, struct target *target)
{
	target_stop_sampling(rec, target);
	target->changed_ns = rec->now_ns;
	target->next_probe_ns = 0;
	target->note[0] = '\0';
	// No interpreter starts faster than this, and many a command has ended by then.
	target_look_after(rec, target, 2 * SHORTEST_LOOK_NS);
}

/*
 * Gives up on a process that was asked for as Python; any other is just watched for longer. `why`
 * reads on from the pid.
 */
static void refuse(struct recording *rec, struct target *target, const struct error *why)
{
	if (!target->must_be_python) {
		if (target->owes_answer)
			target_report(rec, target, PROCESS_WATCHING);
		return;
	}
	target_report_refusal(rec, target->pid, target->start_ticks, why);
	target_destroy(rec, target);
}

static void on_python(struct recording *rec, struct target *target)
{
	int64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	target->note[0] = '\0';
	if (rec->settings.snapshot) {
		target->next_probe_ns = NEVER_PROBE_AGAIN;
		return;
	}
	if (rec->inspects) {
		if (rec->settings.heap)
			heap_foresee(target);
		target_report(rec, target, PROCESS_SAMPLING);
		target_destroy(rec, target);
		return;
	}
	// It is probed again, and a snapshot is soon over.
	if (target_is_unchanged(rec, target) && !rec->settings.nonblocking && !target->traced &&
	    !seize_process(rec, target) && glance_was_in_the_way(target))
		return;
	if (!target_is_unchanged(rec, target)) {
		target_watch_again(rec, target);
		return;
	}
	target_start_sampling(rec, target, THREAD_FOUND);
	heap_follow_settings(rec, target);
	family_scan(rec, target);
	rec->governor.excused_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
}

static void on_unsupported(struct recording *rec, struct target *target)
{
	struct error why;

	error_set(&why, ERR_UNSUPPORTED,
		  "runs CPython %s, and profd supports 3.8 to 3.15 and free-threaded 3.14",
		  target->python);
	if (target->must_be_python) {
		refuse(rec, target, &why);
	} else if (!target->note[0]) {
		snprintf(target->note, sizeof(target->note), "%d %.200s", target->pid, why.message);
		target_report(rec, target, PROCESS_WATCHING);
	}
}

static void on_no_interpreter(struct recording *rec, struct target *target, enum verdict kind)
{
	bool starting = kind == VERDICT_STARTING;
	int64_t age_ns = starting ? rec->now_ns - target->changed_ns
				  : clock_wall_ns() - procfs_start_ns(target->start_ticks);
	struct error why;

	if (!target->must_be_python || age_ns < GRACE_NS)
		return;
	if (starting)
		error_set(&why, ERR_UNAVAILABLE, "has not started its interpreter yet");
	else
		error_set(&why, ERR_UNSUPPORTED, "is not CPython");
	if (starting && !rec->inspects) {
		snprintf(target->note, sizeof(target->note),
			 "%d has not started its interpreter yet; sampling begins when it does",
			 target->pid);
		target_report(rec, target, PROCESS_WATCHING);
	} else {
		refuse(rec, target, &why);
	}
}

void target_on_verdict(struct recording *rec, struct target *target, struct link_verdict *verdict)
{
	if (!target->awaits_verdict)
		return;
	target->awaits_verdict = false;
	verdict->python[sizeof(verdict->python) - 1] = '\0';
	memcpy(target->python, verdict->python, sizeof(target->python));
	target->plan = verdict->plan;
	if (verdict->kind == VERDICT_PYTHON)
		on_python(rec, target);
	else if (!remote_file_alive(target->mem_fd))
		target_watch_again(rec, target);
	else if (verdict->kind == VERDICT_UNSUPPORTED)
		on_unsupported(rec, target);
	else
		on_no_interpreter(rec, target, verdict->kind);
}

/* Hands the process's memory to its user's reader, for a verdict. */
static void probe(struct recording *rec, struct target *target)
{
	struct proc_status status;
	struct error err;
	uid_t uid;

	// A child of vfork is still ours, and has its parent's memory, until it execs.
	if (!procfs_status(target->dir, &status, &err) ||
	    (status.tracer_pid == getpid() && !target->traced))
		return;
	image_close(rec, target);
	target->next_probe_ns =
		rec->now_ns + MIN((rec->now_ns - target->changed_ns) / 4, LONGEST_PROBE_NS);
	if (!target_check_owner(rec, target, &status, &uid, &err)) {
		refuse(rec, target, &err);
		return;
	}
	struct link *link = recording_link(rec, uid);

	if (!link) {
		error_set(&err, ERR_LIMIT, "belongs to a user for whom no reader could be started");
		refuse(rec, target, &err);
		return;
	}
	if (link->state != LINK_READY) {
		target->next_probe_ns = 0;
		return;
	}
	target->uid = uid;
	target->link = link;
	if (!image_open(rec, target, 0, &err)) {
		// Watching is in vain: Yama will guard whatever the process becomes or starts.
		if (err.kind == ERR_DENIED && target->owes_answer && kernel_yama_forbids())
			target->must_be_python = true;
		if (err.kind != ERR_NOT_FOUND)
			refuse(rec, target, &err);
		return;
	}
	if (target->owes_answer && !target->must_be_python)
		target_report(rec, target, PROCESS_WATCHING);
}

static void look(struct recording *rec, struct target *target)
{
	struct proc_stat stat;
	bool same_memory = target->image && remote_file_alive(target->mem_fd);

	rec->turn_is_fixed |= !target->sampling;

	if (!same_memory && !target->traced) {
		bool readable = procfs_stat(target->dir, &stat, NULL);

		if (!readable || (strchr("ZX", stat.state) && stat.threads <= 1)) {
			target_on_exit(rec, target, readable ? stat.exit_status : -1);
			return;
		}
		// The memory goes a moment before the process does; a new one means an exec.
		if (target->image && image_has_successor(target))
			target_on_exec(rec, target);
	}
	int64_t age_ns = rec->now_ns - target->changed_ns;

	target->next_look_ns = rec->now_ns + CLAMP(age_ns / 8, SHORTEST_LOOK_NS, LONGEST_LOOK_NS);
	if (target->image && !same_memory)
		target->next_look_ns = rec->now_ns + 5 * SHORTEST_LOOK_NS;
	if (!target->traced)
		family_scan(rec, target);
	if (target->sampling && !target->traced && same_memory)
		seize_find_threads(rec, target, true);
	if (!target->sampling && !target->awaits_verdict && rec->now_ns >= target->next_probe_ns)
		probe(rec, target);
}

void target_look_after(struct recording *rec, struct target *target, int64_t delay_ns)
{
	target->next_look_ns = rec->now_ns + delay_ns;
	rec->next_look_ns = MIN(rec->next_look_ns, target->next_look_ns);
}

void targets_look(struct recording *rec)
{
	pid_vec due = { 0 };

	MAP_EACH(slot, &rec->targets)
		if (((struct target *)slot->value)->next_look_ns <= rec->now_ns)
			vec_push(&due, (pid_t)slot->key);
	VEC_EACH(pid, &due) {
		struct target *target = map_get(&rec->targets, (uint64_t)*pid);

		stops_keep_up(rec);
		// Its stops tell everything that a look would.
		if (target->sampling && target->traced)
			target->next_look_ns = INT64_MAX;
		else
			look(rec, target);
	}
	vec_deinit(&due);
	rec->next_look_ns = INT64_MAX;
	MAP_EACH(slot, &rec->targets)
		rec->next_look_ns =
			MIN(rec->next_look_ns, ((struct target *)slot->value)->next_look_ns);
}
