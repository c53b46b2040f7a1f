#include "daemon/sys/kernel.h"

#include "common/base/io.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define SETTING_MAX_BYTES 64

static long setting(const char *path)
{
	AUTO(buffer_deinit) struct buffer text = { 0 };

	if (!io_read_file(AT_FDCWD, path, SETTING_MAX_BYTES, &text, NULL) || !text.len)
		return KERNEL_SETTING_ABSENT;
	return strtol(text.data, NULL, 10);
}

static bool is_capable(cap_value_t capability)
{
	cap_t ours = cap_get_proc();
	cap_flag_value_t value = CAP_CLEAR;

	if (ours)
		cap_get_flag(ours, capability, CAP_EFFECTIVE, &value);
	cap_free(ours);
	return value == CAP_SET;
}

long kernel_perf_paranoid(void)
{
	return setting("/proc/sys/kernel/perf_event_paranoid");
}

long kernel_yama_scope(void)
{
	return setting("/proc/sys/kernel/yama/ptrace_scope");
}

bool kernel_allows_perf_clock(bool with_kernel)
{
	struct perf_event_attr attributes = { .size = sizeof(attributes),
					      .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_TASK_CLOCK,
					      .disabled = 1,
					      .exclude_kernel = !with_kernel };
	AUTO(fd_release)
	int fd = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return fd >= 0;
}

bool kernel_wants_admin_for_perf(void)
{
	return kernel_perf_paranoid() > 2 && !is_capable(CAP_SYS_ADMIN) &&
	       !kernel_allows_perf_clock(false);
}

const char *kernel_lacks_to_read(uid_t owner)
{
	if (geteuid() != 0)
		return NULL;
	if (!is_capable(CAP_SYS_PTRACE))
		return "SYS_PTRACE";
	// The files in /proc belong to the process's user, and nobody else has the right to read
	// them.
	return owner == 0 || is_capable(CAP_DAC_READ_SEARCH) || is_capable(CAP_DAC_OVERRIDE)
		       ? NULL
		       : "DAC_READ_SEARCH";
}

bool kernel_yama_forbids(void)
{
	long scope = kernel_yama_scope();

	return scope >= 3 || (scope > 0 && !is_capable(CAP_SYS_PTRACE));
}

bool kernel_yama_allows_only_ancestors(void)
{
	return kernel_yama_scope() == 1 && kernel_yama_forbids();
}

bool kernel_shows_filters_by_ptrace(void)
{
	return is_capable(CAP_SYS_ADMIN) && prctl(PR_GET_SECCOMP) == 0;
}
