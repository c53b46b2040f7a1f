#include "daemon/target/survey.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>

#define FILE_MAX_BYTES 16384
/* The rest of the descriptors are for the stops of a pause. */
#define OPEN_FILES_MAX ((size_t)sysconf(_SC_OPEN_MAX) / 3)

/* The scheduler has a clock for each CPU. This is how far each is behind the monotonic one. */
struct cpu_clocks {
	int64_t behind_ns[CPU_SETSIZE];
	cpu_set_t tried, known;
};

/* When a thread last ran, by the scheduler's clock of that CPU; 0 if the kernel does not say. */
static int64_t last_ran_ns(int dir, const char *path)
{
	AUTO(buffer_deinit) struct buffer text = { 0 };
	char *at = NULL;

	if (io_read_file(dir, path, FILE_MAX_BYTES, &text, NULL) && text.len)
		at = strstr(text.data, "-\nse.exec_start ");
	if (!at || !(at = strchr(at, ':')))
		return 0;
	int64_t ms = strtoll(at + 1, &at, 10);

	return *at == '.' ? ms * NS_PER_MS + strtoll(at + 1, NULL, 10) : 0;
}

/* The only way to read a CPU's clock is to run there. */
static void compare_clocks(struct cpu_clocks *clocks, size_t cpu)
{
	cpu_set_t usual, there;

	CPU_SET(cpu, &clocks->tried);
	CPU_ZERO(&there);
	CPU_SET(cpu, &there);
	if (sched_getaffinity(0, sizeof(usual), &usual) < 0 ||
	    sched_setaffinity(0, sizeof(there), &there) < 0)
		return;
	// Asking for its CPU time brings the scheduler's record of this thread up to date.
	clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	int64_t own_ns = last_ran_ns(AT_FDCWD, "/proc/thread-self/sched");

	clocks->behind_ns[cpu] = clock_monotonic_ns() - own_ns;
	if (own_ns)
		CPU_SET(cpu, &clocks->known);
	sched_setaffinity(0, sizeof(usual), &usual);
}

static int64_t off_cpu_ns(struct cpu_clocks *clocks, int dir)
{
	struct proc_stat stat;
	size_t cpu = procfs_stat(dir, &stat, NULL) ? stat.last_cpu : CPU_SETSIZE;
	int64_t ran_ns = cpu < CPU_SETSIZE ? last_ran_ns(dir, "sched") : 0;

	if (ran_ns && !CPU_ISSET(cpu, &clocks->tried))
		compare_clocks(clocks, cpu);
	if (!ran_ns || !CPU_ISSET(cpu, &clocks->known))
		return -1;
	int64_t elapsed_ns = clock_monotonic_ns() - clocks->behind_ns[cpu] - ran_ns;

	return MAX(elapsed_ns, 0);
}

static void read_call(int dir, struct thread_facts *facts)
{
	AUTO(fd_release) int fd = openat(dir, "syscall", O_RDONLY | O_CLOEXEC);
	struct proc_syscall entry;

	// Where the kernel will not tell, the thread sleeps all the same.
	errno = 0;
	if (!procfs_reread_syscall(fd, &entry)) {
		facts->call = errno ? CALL_NONE : CALL_RUNNING;
		return;
	}
	facts->call = MAX(entry.call, CALL_NONE);
	memcpy(facts->arguments, entry.arguments, sizeof(facts->arguments));
	facts->sp = entry.sp;
	facts->pc = entry.pc;
}

static bool study(const struct target *target, struct cpu_clocks *clocks, pid_t tid, int schedstat,
		  struct thread_facts *out)
{
	struct proc_schedstat sched;
	struct proc_status status = { .inner_pid = tid };
	struct proc_stat stat;
	char path[32];

	snprintf(path, sizeof(path), "task/%d", tid);
	AUTO(fd_release) int dir = openat(target->dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (!procfs_reread_schedstat(schedstat, &sched) || !procfs_stat(dir, &stat, NULL) ||
	    strchr("ZX", stat.state) ||
	    (target->in_pid_namespace && !procfs_status(dir, &status, NULL)))
		return false;
	*out = (struct thread_facts){ .tid = tid,
				      .inner_tid = status.inner_pid,
				      .slices = sched.slices,
				      .cpu_ns = sched.cpu_ns,
				      .call = CALL_RUNNING,
				      .state = (unsigned char)stat.state };
	memcpy(out->name, stat.name, sizeof(out->name));
	if (stat.state != 'R') {
		read_call(dir, out);
		out->off_cpu_ns = off_cpu_ns(clocks, dir);
	}
	// The kernel finishes a switch away from the thread before it shows the call.
	if (!procfs_reread_schedstat(schedstat, &sched))
		return false;
	if (out->call == CALL_RUNNING || sched.slices != out->slices) {
		out->state = 'R';
		out->call = CALL_RUNNING;
		out->off_cpu_ns = 0;
	}
	return true;
}

/* False if the thread has gone. */
static bool refresh(const struct target *target, struct cpu_clocks *clocks, pid_t tid,
		    struct surveyed *entry)
{
	struct thread_facts *facts = &entry->facts;
	int64_t now_ns = clock_monotonic_ns(), passed_ns = now_ns - entry->at_ns;
	struct proc_schedstat sched;
	char path[48];

	entry->at_ns = now_ns;
	snprintf(path, sizeof(path), "task/%d/schedstat", tid);
	if (entry->schedstat_fd < 0)
		entry->schedstat_fd = openat(target->dir, path, O_RDONLY | O_CLOEXEC);
	// A thread that a tracer has let go may not have been given a CPU yet.
	if (!facts->tid || facts->state == 'R' || facts->state == 't' ||
	    !procfs_reread_schedstat(entry->schedstat_fd, &sched) || sched.slices != facts->slices)
		return study(target, clocks, tid, entry->schedstat_fd, facts);
	if (facts->off_cpu_ns >= 0)
		facts->off_cpu_ns += passed_ns;
	return true;
}

static void forget(struct surveyed *entry)
{
	fd_release(&entry->schedstat_fd);
	free(entry);
}

bool survey_update(struct map *threads, const struct target *target)
{
	struct cpu_clocks clocks = { 0 };
	struct map present = { 0 };
	size_t most_open = OPEN_FILES_MAX;
	pid_vec tids = { 0 };
	bool listed = procfs_list(target->dir, "task", &tids, NULL);

	VEC_EACH(tid, &tids) {
		struct surveyed *entry = map_remove(threads, (uint64_t)*tid);

		if (!entry)
			entry = xmemdup(&(struct surveyed){ .schedstat_fd = -1 }, sizeof(*entry));
		bool alive = refresh(target, &clocks, *tid, entry);

		if (present.len >= most_open)
			fd_release(&entry->schedstat_fd);
		if (alive)
			map_put(&present, (uint64_t)*tid, entry);
		else
			forget(entry);
	}
	MAP_EACH(slot, threads)
		forget(slot->value);
	map_deinit(threads);
	*threads = present;
	vec_deinit(&tids);
	return listed;
}

int survey_write(struct map *threads, const struct target *target)
{
	AUTO(fd_release) int file = memfd_create("survey", MFD_CLOEXEC);
	AUTO(buffer_deinit) struct buffer all = { 0 };

	if (!survey_update(threads, target))
		return -1;
	MAP_EACH(slot, threads)
		buffer_append(&all, &((struct surveyed *)slot->value)->facts,
			      sizeof(struct thread_facts));
	if (!io_write_all(file, all.data, all.len, NULL) || lseek(file, 0, SEEK_SET) < 0)
		return -1;
	return fd_take(&file);
}
