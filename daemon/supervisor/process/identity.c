#include "daemon/supervisor/process/identity.h"

#include "common/base/io.h"
#include "common/base/units.h"
#include "daemon/supervisor/process/naming.h"
#include "daemon/sys/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#define ARGUMENTS_BYTES 4096
#define MAPS_MAX_BYTES ((size_t)16 << 20)

static bool open_process(pid_t pid, int *out_dir, struct proc_stat *stat)
{
	return procfs_open(pid, out_dir, NULL) && procfs_stat(*out_dir, stat, NULL);
}

/* A main thread that exits before the others is a zombie in a living process. */
static bool has_exited(const struct proc_stat *stat)
{
	return (stat->state == 'Z' || stat->state == 'X') && stat->threads <= 1;
}

bool identity_parse_pid(const char *text, pid_t *out, struct error *err)
{
	// A recording may have a name such as 0x10.
	if (strpbrk(text, "xX"))
		return fail(err, ERR_USAGE, "\"%s\" is not a pid. See: profctl ps", text);
	return units_parse_pid(text, out, err);
}

bool identity_inspect(pid_t pid, struct process_facts *out, struct error *err)
{
	AUTO(fd_release) int dir = -1;
	struct proc_status status;
	struct proc_stat stat;
	AUTO(fd_release) int living = open_process(pid, &dir, &stat) ? procfs_open_living(dir) : -1;

	if (living < 0 || !procfs_status(living, &status, NULL))
		return fail(err, ERR_NOT_FOUND,
			    "there is no process %d; nothing was touched. See: profctl ps", pid);
	if (status.tgid != pid)
		return fail(err, ERR_UNSUPPORTED,
			    "%d is a thread of process %d; nothing was touched. For all its "
			    "threads: profd attach %d",
			    pid, status.tgid, status.tgid);
	if (has_exited(&stat))
		return fail(err, ERR_NOT_FOUND,
			    "%d (%s) has exited, and is a zombie until its parent %d collects it; "
			    "nothing was touched. See: profctl ps",
			    pid, stat.name, stat.parent_pid);
	if (stat.is_kernel_thread)
		return fail(err, ERR_UNSUPPORTED,
			    "%d (%s) is a kernel thread, not CPython; nothing was touched. See: "
			    "profctl ps",
			    pid, stat.name);
	if (pid == getpid() || stat.parent_pid == getpid())
		return fail(
			err, ERR_UNSUPPORTED,
			"%d is a part of profd, not CPython; nothing was touched. See: profctl ps",
			pid);
	*out = (struct process_facts){ .id = { pid, stat.start_ticks },
				       .owner = procfs_owner(living, &status),
				       .real_uid = status.uids[0] };
	return true;
}

bool identity_is_alive(struct identity id)
{
	AUTO(fd_release) int dir = -1;
	struct proc_stat stat;

	return open_process(id.pid, &dir, &stat) && stat.start_ticks == id.start_ticks &&
	       !has_exited(&stat);
}

bool identity_to_parent(struct identity *id)
{
	AUTO(fd_release) int dir = -1;
	AUTO(fd_release) int parent_dir = -1;
	struct proc_stat stat, parent;

	if (!open_process(id->pid, &dir, &stat) || stat.start_ticks != id->start_ticks ||
	    !open_process(stat.parent_pid, &parent_dir, &parent) ||
	    parent.start_ticks > stat.start_ticks)
		return false;
	*id = (struct identity){ stat.parent_pid, parent.start_ticks };
	return true;
}

static bool descends_from(struct identity process, struct identity ancestor)
{
	while (process.start_ticks >= ancestor.start_ticks && identity_to_parent(&process))
		if (process.pid == ancestor.pid)
			return true;
	return false;
}

void identity_descendants(struct identity id, size_t limit, identity_vec *out)
{
	pid_vec pids = { 0 };

	if (!procfs_list(AT_FDCWD, "/proc", &pids, NULL))
		return;
	VEC_EACH(pid, &pids) {
		struct process_facts other;

		if (out->len < limit && identity_inspect(*pid, &other, NULL) &&
		    descends_from(other.id, id))
			vec_push(out, other.id);
	}
	vec_deinit(&pids);
}

int identity_open(struct identity id)
{
	AUTO(fd_release) int dir = -1;
	struct proc_stat stat;

	return open_process(id.pid, &dir, &stat) && stat.start_ticks == id.start_ticks
		       ? procfs_open_living(dir)
		       : -1;
}

bool identity_hints_at_python(struct identity id)
{
	AUTO(fd_release) int dir = identity_open(id);
	AUTO(buffer_deinit) struct buffer maps = { 0 };
	char program[PATH_MAX];

	procfs_link(dir, "exe", program, sizeof(program));
	if (strstr(program, "python"))
		return true;
	return io_read_file(dir, "maps", MAPS_MAX_BYTES, &maps, NULL) && maps.len &&
	       strstr(maps.data, "python");
}

void identity_command(struct identity id, char out[COMMAND_BYTES])
{
	AUTO(fd_release) int dir = identity_open(id);

	procfs_command(dir, out, COMMAND_BYTES);
}

char *identity_default_name(struct identity id)
{
	char arguments[ARGUMENTS_BYTES] = "";
	AUTO(fd_release) int dir = identity_open(id);
	AUTO(fd_release) int fd = openat(dir, "cmdline", O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? 0 : read(fd, arguments, sizeof(arguments) - 1);

	return naming_from_arguments(arguments, (size_t)MAX(got, 0));
}
