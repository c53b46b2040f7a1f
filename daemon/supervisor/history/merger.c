#include "daemon/supervisor/history/merger.h"

#include "common/base/io.h"
#include "daemon/ipc/rollup.h"
#include "daemon/sys/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define PATIENCE_NS (120 * NS_PER_S)
/* A sum keeps about this many points of each process's memory. */
#define MEMORY_STEPS 60
#define MEMORY_STEP_MIN_NS (5 * NS_PER_S)

struct merger {
	pid_t pid;
	sd_event_source *life; /* NULL once the child has been waited for */
	int output;
	int status; /* of its exit; -1 after a signal */
	int64_t kill_ns;
};

static bool write_input(int fd, struct store *store, const struct run *run, struct error *err)
{
	int64_t step_ns = MAX(level_lengths_ns[run->sum.level] / MEMORY_STEPS, MEMORY_STEP_MIN_NS);
	AUTO(buffer_deinit) struct buffer chunk = { 0 };

	if (!io_write_all(fd, &step_ns, sizeof(step_ns), err))
		return false;
	VEC_EACH(id, &run->ids) {
		buffer_truncate(&chunk, 0);
		if (!store_read_chunk(store, *id, &chunk, err))
			return false;
		uint64_t bytes = chunk.len;

		if (!io_write_all(fd, &bytes, sizeof(bytes), err) ||
		    !io_write_all(fd, chunk.data, chunk.len, err))
			return false;
	}
	return lseek(fd, 0, SEEK_SET) == 0 || fail_errno(err, "rewinding the input");
}

static int on_change(sd_event_source *source, const siginfo_t *info, void *context)
{
	struct merger *merger = context;

	(void)source;
	if (info->si_code == CLD_STOPPED || info->si_code == CLD_TRAPPED) {
		kill(merger->pid, SIGKILL);
		return 0;
	}
	merger->status = info->si_code == CLD_EXITED ? info->si_status : -1;
	merger->life = sd_event_source_disable_unref(merger->life);
	return 0;
}

bool merger_start(sd_event *loop, struct store *store, const struct run *run, struct merger **out,
		  struct error *err)
{
	AUTO(fd_release) int input = memfd_create("chunks", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	AUTO(fd_release) int output = memfd_create("sum", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	struct spawn spawn = { .arguments = (const char *[]){ "profd", ROLE_FLAG_ROLLUP, NULL },
			       .fds = { input, output },
			       .fd_count = 2,
			       .log_fd = STDERR_FILENO };
	pid_t pid;

	if (input < 0 || output < 0)
		return fail_errno(err, "making a file in memory");
	if (!write_input(input, store, run, err))
		return false;
	// Sealed, neither file lets the child take memory beyond its limit.
	if (ftruncate(output, sizeof(uint64_t) + ROLLUP_OUTPUT_MAX_BYTES) < 0 ||
	    fcntl(input, F_ADD_SEALS, F_SEAL_GROW) < 0 ||
	    fcntl(output, F_ADD_SEALS, F_SEAL_GROW) < 0)
		return fail_errno(err, "sealing a file in memory");
	if (!spawn_self(&spawn, &pid, err))
		return false;
	struct merger *merger = xcalloc(1, sizeof(*merger));

	errno = -sd_event_add_child(loop, &merger->life, pid, WEXITED | WSTOPPED, on_change,
				    merger);
	if (!merger->life) {
		error_set_errno(err, "watching a process");
		kill(pid, SIGKILL);
		waitpid(pid, NULL, 0);
		free(merger);
		return false;
	}
	// Like a pipeline's children in every way: sd-event leaks when the kinds are mixed.
	sd_event_source_set_enabled(merger->life, SD_EVENT_ON);
	sd_event_source_set_priority(merger->life, SD_EVENT_PRIORITY_IMPORTANT);
	merger->pid = pid;
	merger->output = fd_take(&output);
	merger->kill_ns = clock_monotonic_ns() + PATIENCE_NS;
	*out = merger;
	return true;
}

bool merger_step(struct merger *merger, struct round *round)
{
	if (merger->life && round_reached(round, merger->kill_ns))
		kill(merger->pid, SIGKILL);
	return !merger->life;
}

bool merger_result(const struct merger *merger, struct buffer *out, struct error *err)
{
	uint64_t bytes = 0;

	if (merger->status == ROLLUP_EXIT_REFUSED)
		return fail(err, ERR_INVALID, "the chunks cannot be merged");
	if (merger->status != 0)
		return fail(err, ERR_SYSTEM, "the roll-up %s",
			    merger->status < 0 ? "was killed" : "failed");
	if (pread(merger->output, &bytes, sizeof(bytes), 0) < 0 || !bytes ||
	    bytes > ROLLUP_OUTPUT_MAX_BYTES ||
	    pread(merger->output, buffer_extend(out, bytes), bytes, sizeof(bytes)) !=
		    (ssize_t)bytes)
		return fail(err, ERR_SYSTEM, "the roll-up left no chunk");
	return true;
}

void merger_destroy(struct merger *merger)
{
	if (!merger)
		return;
	if (merger->life) {
		sd_event_source_disable_unref(merger->life);
		kill(merger->pid, SIGKILL);
		waitpid(merger->pid, NULL, 0);
	}
	fd_release(&merger->output);
	free(merger);
}
