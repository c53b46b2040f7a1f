#include "daemon/collect/changes.h"

#include "common/base/io.h"

#include <errno.h>
#include <sys/sysinfo.h>

#define LOG_PAGES 16
/* Each thread needs an event for each CPU, and the kernel copies them all at every birth. */
#define MOST_EVENTS 2048
#define MOST_GATHERED 65536

static void open_logs(struct changes *changes)
{
	for (int cpu = 0, count = get_nprocs_conf(); cpu < count; cpu++) {
		struct cpu_log log = { cpu, .fd = perf_open_family_log(0, cpu, false) };

		if (log.fd >= 0 && perf_ring_map(&log.ring, log.fd, LOG_PAGES)) {
			vec_push(&changes->logs, log);
			continue;
		}
		if (log.fd < 0 && errno == ENODEV)
			continue;
		// With one CPU's log missing, the others would tell only part of the story.
		fd_release(&log.fd);
		VEC_EACH(opened, &changes->logs) {
			perf_ring_deinit(&opened->ring);
			fd_release(&opened->fd);
		}
		changes->logs.len = 0;
		return;
	}
}

void changes_init(struct changes *changes, struct sampling *sampling, struct kernel_capture *kernel)
{
	*changes = (struct changes){ sampling, .kernel = kernel };
	if (!kernel && sampling->hold.has_clocks)
		open_logs(changes);
}

static void close_events_from(struct changes *changes, size_t first)
{
	for (; changes->event_fds.len > first; changes->sampling->spare_fds++)
		fd_release(&changes->event_fds.items[--changes->event_fds.len]);
}

/* An event hangs up once its thread, and all that inherited it, have ended. */
static void close_ended_events(struct changes *changes)
{
	for (size_t i = changes->event_fds.len; i-- > 0;) {
		struct pollfd event = { .fd = changes->event_fds.items[i] };

		if (poll(&event, 1, 0) != 1 || !(event.revents & POLLHUP))
			continue;
		close(event.fd);
		vec_swap_remove(&changes->event_fds, i);
		changes->sampling->spare_fds++;
	}
}

static bool log_thread(struct changes *changes, pid_t tid)
{
	struct sampling *sampling = changes->sampling;

	VEC_EACH(log, &changes->logs) {
		int fd = perf_open_family_log(tid, log->cpu, sampling->settings.children);

		if (fd < 0)
			return errno == ESRCH;
		perf_share_ring(fd, log->fd);
		vec_push(&changes->event_fds, fd);
		sampling->spare_fds--;
	}
	hold_keep_up(&sampling->hold);
	return true;
}

static bool log_process(struct changes *changes, const struct process *process)
{
	if (changes->sampling->now_ns >= changes->next_closing_ns) {
		close_ended_events(changes);
		changes->next_closing_ns = changes->sampling->now_ns + NS_PER_S;
	}
	size_t first = changes->event_fds.len;
	pid_vec tids = { 0 };
	bool is_logged = changes->logs.len &&
			 procfs_list(process->target.dir, "task", &tids, NULL) &&
			 first + tids.len * changes->logs.len <=
				 MIN(MOST_EVENTS, changes->sampling->spare_fds / 4);

	VEC_EACH(tid, &tids)
		is_logged = is_logged && log_thread(changes, *tid);
	if (!is_logged)
		close_events_from(changes, first);
	vec_deinit(&tids);
	return is_logged;
}

void changes_follow(struct changes *changes, struct process *process)
{
	if (!process->is_followed)
		process->is_followed = changes->kernel
					       ? seat_follow(kernel_capture_seat(changes->kernel),
							     process->target.pid)
					       : log_process(changes, process);
}

void changes_unfollow(struct changes *changes, const struct process *process)
{
	if (changes->kernel)
		seat_unfollow(kernel_capture_seat(changes->kernel), process->target.pid);
}

static void take_record(struct changes *changes, const struct perf_record *record)
{
	size_t words = (record->header.size - sizeof(record->header)) / sizeof(uint64_t);
	// A birth or an exit begins with the process and its parent, and then the thread and its
	// own.
	pid_t pid = (pid_t)record->words[0], second = (pid_t)(record->words[0] >> 32),
	      tid = (pid_t)record->words[1];
	struct change change = { (int64_t)record->words[MIN(words, ARRAY_LEN(record->words)) - 1],
				 .pid = pid, .id = tid };

	changes->has_lost |= record->header.type == PERF_RECORD_LOST;
	if (record->header.type == PERF_RECORD_FORK && pid != second) {
		if (!changes->sampling->settings.children)
			return;
		change.kind = CHANGE_CHILD_BORN;
		change.pid = second;
	} else if (record->header.type == PERF_RECORD_FORK) {
		change.kind = CHANGE_THREAD_BORN;
	} else if (record->header.type == PERF_RECORD_EXIT) {
		change.kind = CHANGE_THREAD_ENDED;
	} else if (record->header.type == PERF_RECORD_COMM &&
		   record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
		change.kind = CHANGE_EXEC;
		change.id = pid;
	} else {
		return;
	}
	vec_push(&changes->gathered, change);
}

static int compare_times(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

void changes_gather(struct changes *changes)
{
	struct perf_record record;

	if (changes->kernel) {
		kernel_capture_drain(changes->kernel);
		changes->has_lost |=
			kernel_capture_take_changes(changes->kernel, &changes->gathered);
		return;
	}
	VEC_EACH(log, &changes->logs)
		while (changes->gathered.len < MOST_GATHERED && perf_ring_next(&log->ring, &record))
			take_record(changes, &record);
	if (changes->gathered.len > 1)
		qsort(changes->gathered.items, changes->gathered.len, sizeof(struct change),
		      compare_times);
}

void changes_ask_for_wake_up(struct changes *changes)
{
	if (changes->kernel)
		kernel_capture_seat(changes->kernel)->shared->wakes_for_change = true;
	VEC_EACH(log, &changes->logs)
		vec_push(&changes->wakers, (struct pollfd){ log->fd, .events = POLLIN });
}
