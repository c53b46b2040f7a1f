#include "cli/query/host.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/procfs_stat.h"
#include "common/base/text.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#define PROC_FILE_MAX_BYTES ((size_t)64 << 20)
#define BUSY_MEASURE_NS (250 * NS_PER_MS)
/* Start times are worked out from the wall clock, which NTP moves a little. */
#define START_SLACK_NS (2 * NS_PER_S)

static int open_folder(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", pid);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static bool read_file(int dir, const char *name, struct buffer *out)
{
	return io_read_file(dir, name, PROC_FILE_MAX_BYTES, out, NULL) && out->len;
}

static uint64_t living_rss_pages(int dir)
{
	AUTO(fd_release) int living = procfs_open_living(dir);
	AUTO(fd_release) int fd = openat(living, "stat", O_RDONLY | O_CLOEXEC);
	struct proc_stat stat;

	return fd >= 0 && procfs_reread_stat(fd, &stat) ? stat.rss_pages : 0;
}

/* False for a process that has ended, even if nobody has waited for it yet. */
static bool read_stat(int dir, struct host_process *process)
{
	AUTO(fd_release) int fd = openat(dir, "stat", O_RDONLY | O_CLOEXEC);
	struct proc_stat stat;

	if (fd < 0 || !procfs_reread_stat(fd, &stat))
		return false;
	process->parent_pid = stat.parent_pid;
	process->threads = stat.threads;
	process->cpu_ns =
		(int64_t)(stat.user_ticks + stat.system_ticks) * (NS_PER_S / sysconf(_SC_CLK_TCK));
	process->rss_bytes = (stat.state == 'Z' ? living_rss_pages(dir) : stat.rss_pages) *
			     (uint64_t)sysconf(_SC_PAGESIZE);
	process->start_ns = procfs_start_ns(stat.start_ticks);
	return stat.state != 'Z' || stat.threads > 1;
}

static char *status_field(const struct buffer *status, const char *label)
{
	char *line = strstr(status->data, label);

	return line ? line + strlen(label) : NULL;
}

bool host_process_user(int dir, struct host_user *out)
{
	AUTO(buffer_deinit) struct buffer status = { 0 };

	if (!read_file(dir, "status", &status))
		return false;
	char *uid = status_field(&status, "\nUid:"), *gid = status_field(&status, "\nGid:");
	char *groups = status_field(&status, "\nGroups:");

	if (!uid || !gid || !groups)
		return false;
	out->uid = (uid_t)strtoul(uid, NULL, 10);
	out->gid = (gid_t)strtoul(gid, NULL, 10);
	out->group_count = 0;
	while (isdigit((uint8_t)groups[strspn(groups, " \t")]) &&
	       out->group_count < HOST_GROUPS_MAX)
		out->groups[out->group_count++] = (gid_t)strtoul(groups, &groups, 10);
	return true;
}

int host_open_process(pid_t pid, int64_t start_ns)
{
	AUTO(fd_release) int dir = open_folder(pid);
	struct host_process process;

	if (dir < 0 || !read_stat(dir, &process) || start_ns < process.start_ns - START_SLACK_NS ||
	    start_ns > process.start_ns + START_SLACK_NS)
		return -1;
	return procfs_open_living(dir);
}

/* mountinfo spells a space as \040. */
static void unescape(char *text)
{
	char *out = text;

	for (; *text; text++, out++) {
		*out = *text;
		if (*text == '\\' && strspn(text + 1, "01234567") >= 3) {
			*out = (char)((text[1] - '0') << 6 | (text[2] - '0') << 3 |
				      (text[3] - '0'));
			text += 3;
		}
	}
	*out = '\0';
}

/* "DEVICE PATH", where the path is within that file system; NULL if no mount holds it. */
static char *locate(int dir, const char *mountinfo, const char *path)
{
	AUTO(buffer_deinit) struct buffer text = { 0 };
	char *found = NULL, *rest = read_file(dir, mountinfo, &text) ? text.data : NULL;
	size_t longest = 0;

	for (char *line; (line = strsep(&rest, "\n"));) {
		char *fields[5] = { 0 };

		for (size_t i = 0; i < ARRAY_LEN(fields); i++)
			fields[i] = strsep(&line, " ");
		char *device = fields[2], *root = fields[3], *point = fields[4];

		if (!point)
			continue;
		unescape(root);
		unescape(point);
		size_t len = text_equal(point, "/") ? 0 : strlen(point);

		if (len < longest || strncmp(path, point, len) != 0 ||
		    (path[len] && path[len] != '/'))
			continue;
		longest = len;
		free(found);
		found = xasprintf("%s %s%s", device, text_equal(root, "/") ? "" : root, path + len);
	}
	return found;
}

bool host_shares_path(int dir, const char *path)
{
	AUTO(mem_release) char *theirs = locate(dir, "mountinfo", path);
	AUTO(mem_release) char *ours = locate(AT_FDCWD, "/proc/self/mountinfo", path);

	return theirs && ours && text_equal(theirs, ours);
}

/* "python", "python3", "python3.13t", but not "python-server". */
static bool is_interpreter_name(const char *name)
{
	return text_starts_with(name, "python") &&
	       (!name[strlen("python")] || isdigit((uint8_t)name[strlen("python")]));
}

/* Looks for `prefix` followed by a version, as in "/libpython3.11.so". */
static bool find_version(const char *text, const char *prefix, struct host_process *process)
{
	for (const char *at = text; (at = strstr(at, prefix));) {
		at += strlen(prefix);
		if (!isdigit((uint8_t)at[0]) || at[1] != '.' || !isdigit((uint8_t)at[2]))
			continue;
		int len = isdigit((uint8_t)at[3]) ? 4 : 3;

		snprintf(process->python, sizeof(process->python), "%.*s", len + (at[len] == 't'),
			 at);
		return true;
	}
	return false;
}

/* Another user's process shows only its name and its arguments. */
static bool is_python(int dir, const char *first_argument, struct host_process *process)
{
	AUTO(buffer_deinit) struct buffer text = { 0 };
	char link[PATH_MAX] = "";
	const char *program =
		readlinkat(dir, "exe", link, sizeof(link) - 1) > 0 ? link : first_argument;
	bool named = is_interpreter_name(text_basename(program));

	if (named && find_version(text_basename(program), "python", process))
		return true;
	if (read_file(dir, "maps", &text)) {
		// An embedded interpreter has the library, and a renamed one its extension modules.
		bool runs = named || strstr(text.data, "/lib-dynload/");

		return find_version(text.data, "/libpython", process) ||
		       (runs && find_version(text.data, "/python", process)) || runs;
	}
	return named || (read_file(dir, "comm", &text) && is_interpreter_name(text.data));
}

static void add_if_python(struct host_list *list, pid_t pid, bool wanted)
{
	AUTO(fd_release) int dir = open_folder(pid);
	AUTO(fd_release) int living = dir < 0 ? -1 : procfs_open_living(dir);
	AUTO(buffer_deinit) struct buffer command = { 0 };
	struct host_process process = { .pid = pid };
	const struct container *container;
	struct host_user user;

	if (living < 0 || !read_file(living, "cmdline", &command) ||
	    !(is_python(living, command.data, &process) || wanted) || !read_stat(dir, &process) ||
	    !host_process_user(living, &user))
		return;
	while (command.len && !command.data[command.len - 1])
		command.len--;
	for (size_t i = 0; i < command.len; i++)
		if (!command.data[i])
			command.data[i] = ' ';
	process.uid = user.uid;
	process.command = buffer_take(&command);
	process.containment = container_find(&list->finder, dir, false, &container);
	if (container)
		process.container = container_copy(container);
	vec_push(&list->processes, process);
}

static void measure_utilization(struct host_list *list)
{
	struct timespec pause = clock_timespec(BUSY_MEASURE_NS);
	int64_t began_ns = 0;

	for (int round = 0; round < 2 && list->processes.len; round++) {
		if (round)
			nanosleep(&pause, NULL);
		int64_t now_ns = clock_monotonic_ns();

		VEC_EACH(process, &list->processes) {
			AUTO(fd_release) int dir = open_folder(process->pid);
			int64_t before_ns = process->cpu_ns;

			if (dir >= 0 && read_stat(dir, process) && round)
				process->utilization = (double)MAX(process->cpu_ns - before_ns, 0) /
						       (double)(now_ns - began_ns);
		}
		began_ns = now_ns;
	}
}

bool host_list_init(struct host_list *list, host_wanted_fn *wanted, const void *context,
		    struct error *err)
{
	DIR *proc = opendir("/proc");

	*list = (struct host_list){ 0 };
	if (!proc)
		return fail_errno(err, "listing /proc");
	for (struct dirent *entry; (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0)
			add_if_python(list, pid, wanted(context, pid));
	}
	closedir(proc);
	measure_utilization(list);
	return true;
}

void host_list_deinit(struct host_list *list)
{
	VEC_EACH(process, &list->processes) {
		free(process->command);
		container_deinit(&process->container);
	}
	container_finder_deinit(&list->finder);
	vec_deinit(&list->processes);
}
