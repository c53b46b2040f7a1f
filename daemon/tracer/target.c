#include "daemon/tracer/target.h"

#include "common/base/io.h"
#include "common/base/text.h"
#include "daemon/tracer/heap.h"
#include "daemon/tracer/heap_log.h"
#include "daemon/tracer/image.h"
#include "daemon/tracer/poll.h"
#include "daemon/tracer/seize.h"
#include "daemon/tracer/stops.h"
#include "daemon/tracer/windows.h"

#include <bsd/string.h>
#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>

/* Only the kernel's reclaim changes a process that does not run. */
#define IDLE_REVIEWS_PER_LOOK 8

static enum trigger trigger_of(const struct target *target)
{
	if (!target->traced)
		return TRIGGER_NONBLOCKING;
	return target->perf_errno ? TRIGGER_TIMER : TRIGGER_CPU_CLOCK;
}

void target_report(struct recording *rec, struct target *target, enum process_state state)
{
	struct control message = {
		.type = CONTROL_PROCESS,
		.process = { .start_ticks = target->start_ticks,
			     .pid = target->pid,
			     .uid = target->uid,
			     .state = state,
			     .trigger = trigger_of(target) },
	};

	strlcpy(message.process.python, target->python, sizeof(message.process.python));
	// The heap's comes first: it is why something that was asked for is missing.
	strlcpy(message.process.note, target->heap_note, sizeof(message.process.note));
	if (target->heap_note[0] && target->note[0])
		strlcat(message.process.note, "; ", sizeof(message.process.note));
	strlcat(message.process.note, target->note, sizeof(message.process.note));
	recording_tell(rec, &message);
	target->announced = true;
	target->owes_answer = target->must_be_python = false;
}

void target_report_change(struct recording *rec, struct target *target)
{
	if (target->sampling && target->recorded)
		target_report(rec, target, PROCESS_SAMPLING);
}

void target_report_refusal(struct recording *rec, pid_t pid, uint64_t start_ticks,
			   const struct error *why)
{
	AUTO(fd_release) int dir = -1;
	char program[NOTE_BYTES / 2] = "";
	struct control message = {
		.type = CONTROL_PROCESS,
		.process = { .start_ticks = start_ticks,
			     .pid = pid,
			     .state = PROCESS_REFUSED,
			     .error_kind = why->kind },
	};

	if (procfs_open(pid, &dir, NULL))
		procfs_link(dir, "exe", program, sizeof(program));
	AUTO(mem_release)
	char *note = xasprintf("%d%s%s%s %s; nothing was touched. See: %s", pid,
			       *program ? " (" : "", program, *program ? ")" : "", why->message,
			       why->kind == ERR_UNSUPPORTED || why->kind == ERR_NOT_FOUND
				       ? "profctl ps"
				       : "profd doctor");

	strlcpy(message.process.note, note, sizeof(message.process.note));
	recording_tell(rec, &message);
}

static struct target *create(struct recording *rec, pid_t pid, struct error *err)
{
	AUTO(fd_release) int dir = -1;
	struct proc_stat stat;

	if (rec->targets.len >= RECORDING_MAX_PROCESSES) {
		error_set(err, ERR_LIMIT,
			  "would be one more than the %d processes that a recording holds",
			  RECORDING_MAX_PROCESSES);
		return NULL;
	}
	if (!procfs_open(pid, &dir, NULL) || !procfs_stat(dir, &stat, NULL)) {
		error_set(err, ERR_NOT_FOUND, "has exited");
		return NULL;
	}
	struct target *target = xcalloc(1, sizeof(*target));

	*target = (struct target){
		.pid = pid,
		.parent_pid = stat.parent_pid,
		.start_ticks = stat.start_ticks,
		.dir = fd_take(&dir),
		.changed_ns = rec->now_ns,
		.mem_fd = -1,
		.statm_fd = -1,
	};
	map_put(&rec->targets, (uint64_t)pid, target);
	target_look_after(rec, target, 0);
	return target;
}

void target_add(struct recording *rec, const struct control_add *add)
{
	struct target *target = map_get(&rec->targets, (uint64_t)add->pid);
	struct error err;

	if (!target && !(target = create(rec, add->pid, &err))) {
		target_report_refusal(rec, add->pid, add->start_ticks, &err);
		return;
	}
	if (target->start_ticks != add->start_ticks) {
		error_set(&err, ERR_NOT_FOUND,
			  "is not the process that was asked for, which has exited");
		target_report_refusal(rec, add->pid, add->start_ticks, &err);
		if (!target->announced && !target->image)
			target_destroy(rec, target);
		return;
	}
	if (target->sampling) {
		target_report(rec, target, PROCESS_SAMPLING);
		return;
	}
	target->owes_answer = true;
	target->must_be_python = add->mode == ADD_PYTHON && !target->announced;
	target->next_probe_ns = 0;
	target_look_after(rec, target, 0);
}

struct target *target_adopt(struct recording *rec, pid_t pid, pid_t parent_pid)
{
	struct target *target =
		map_get(&rec->targets, (uint64_t)pid) ? NULL : create(rec, pid, NULL);

	if (target)
		target->parent_pid = parent_pid;
	return target;
}

static void record_event(struct target *target, enum life_event kind, int value)
{
	struct record_event record = { .header = { .type = RECORD_EVENT, .tid = target->pid },
				       .time_ns = clock_wall_ns(),
				       .kind = kind,
				       .value = value };

	if (target->recorded && target->link)
		link_write(target->link, &record.header, sizeof(record));
}

void target_stop_sampling(struct recording *rec, struct target *target)
{
	pid_vec tids = { 0 };

	heap_end(rec, target);
	MAP_EACH(slot, &target->threads)
		vec_push(&tids, ((struct thread *)slot->value)->tid);
	VEC_EACH(tid, &tids) {
		stops_keep_up(rec);
		struct thread *thread = map_get(&rec->threads, (uint64_t)*tid);

		if (thread) {
			poll_charge_dormant(rec, thread);
			thread_remove(rec, thread);
		}
	}
	vec_deinit(&tids);
	image_close(rec, target);
	target->sampling = false;
}

void target_destroy(struct recording *rec, struct target *target)
{
	target_stop_sampling(rec, target);
	map_remove(&rec->targets, (uint64_t)target->pid);
	map_deinit(&target->threads);
	fd_release(&target->dir);
	free(target);
}

void target_on_exec(struct recording *rec, struct target *target)
{
	bool was_sampling = target->sampling;

	target->traced = false;
	target_watch_again(rec, target);
	if (was_sampling) {
		record_event(target, LIFE_EXEC, 0);
		target_report(rec, target, PROCESS_WATCHING);
	}
}

void target_on_exit(struct recording *rec, struct target *target, int wait_status)
{
	if (wait_status >= 0 && WIFSIGNALED(wait_status))
		record_event(target, LIFE_KILL, WTERMSIG(wait_status));
	else
		record_event(target, LIFE_EXIT, wait_status < 0 ? -1 : WEXITSTATUS(wait_status));
	target->note[0] = '\0';
	if (target->announced || target->owes_answer)
		target_report(rec, target, PROCESS_GONE);
	target_destroy(rec, target);
}

void target_lose_thread(struct recording *rec, struct thread *thread)
{
	struct target *target = thread->target;

	thread_remove(rec, thread);
	if (!target->threads.len)
		target_look_after(rec, target, 0);
}

void target_note_thread_limit(struct recording *rec, struct target *target)
{
	if (target->note[0])
		return;
	snprintf(target->note, sizeof(target->note),
		 "some threads of %d are not sampled: this recording has room for %zu", target->pid,
		 rec->threads.len);
	if (target->recorded)
		target_report(rec, target, PROCESS_SAMPLING);
}

void target_start_sampling(struct recording *rec, struct target *target, enum thread_origin origin)
{
	target->sampling = true;
	windows_catch_up(rec, target);
	target->perf_errno = rec->settings.trigger_choice == CHOOSE_TIMER ? ECANCELED : 0;
	if (origin != THREAD_FOUND)
		thread_add(rec, target, target->pid, origin);
	// A child may have made threads of its own before it was adopted.
	seize_find_threads(rec, target, true);
	image_start(target);
	if (target->perf_errno && rec->settings.trigger_choice != CHOOSE_TIMER && !target->note[0])
		snprintf(target->note, sizeof(target->note),
			 "perf events are refused (%s), so a timer takes the samples and touched "
			 "pages are "
			 "not measured. See: profd doctor",
			 strerror(target->perf_errno));
	if (!target->recorded) {
		target->recorded = true;
		if (map_get(&rec->targets, (uint64_t)target->parent_pid))
			record_event(target, LIFE_START, target->parent_pid);
	}
	target_report(rec, target, PROCESS_SAMPLING);
}

void target_inherit(struct recording *rec, struct target *target, const struct target *parent,
		    bool blocks)
{
	target->traced = true;
	target->uid = parent->uid;
	target->link = parent->link;
	target->plan = parent->plan;
	memcpy(target->python, parent->python, sizeof(target->python));
	if (!image_open(rec, target, parent->image, NULL))
		return;
	target_start_sampling(rec, target, blocks ? THREAD_BORN_BLOCKING : THREAD_BORN);
	heap_inherit(rec, target, parent);
	heap_follow_settings(rec, target);
}

bool target_check_owner(const struct recording *rec, const struct target *target,
			const struct proc_status *status, uid_t *out_uid, struct error *err)
{
	*out_uid = procfs_owner(target->dir, status);
	if (rec->settings.only_uid != ANY_UID && *out_uid != rec->settings.only_uid)
		return fail(err, ERR_DENIED, "is not yours, or holds more privilege than you do");
	return true;
}

bool target_is_unchanged(const struct recording *rec, const struct target *target)
{
	struct proc_status status;
	uid_t uid;

	return procfs_status(target->dir, &status, NULL) &&
	       target_check_owner(rec, target, &status, &uid, NULL) && uid == target->uid &&
	       remote_file_alive(target->mem_fd);
}

void target_review(struct recording *rec, struct target *target)
{
	struct proc_status status;
	uid_t uid;

	bool idle = !target->has_run && !target->clockless_threads && target->traced;

	target->has_run = target->awake_threads;
	heap_drain(rec, target);
	if (target->sampling && idle && ++target->idle_reviews % IDLE_REVIEWS_PER_LOOK) {
		image_repeat_memory(target);
		return;
	}
	if (!target->sampling || !image_record_memory(target, &status))
		return;
	heap_review(rec, target, &status);
	// A process without memory is on its way out, and its files have passed to root.
	if (!target_check_owner(rec, target, &status, &uid, NULL) || uid != target->uid)
		if (procfs_status(target->dir, &status, NULL) && status.rss_bytes)
			target_watch_again(rec, target);
}
