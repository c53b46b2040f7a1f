#include "daemon/sys/pidfd.h"

#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's struct pidfd_info, which older headers lack. */
struct exit_info {
	uint64_t mask, cgroup;
	uint32_t ids[11];
	int32_t wait_status;
};

#define GET_INFO _IOWR(0xff, 11, struct exit_info)
#define INFO_EXIT (1 << 3)

int pidfd_create(pid_t pid)
{
	return (int)syscall(SYS_pidfd_open, pid, 0);
}

int pidfd_wait_status(int fd)
{
	struct exit_info info = { .mask = INFO_EXIT };

	return ioctl(fd, GET_INFO, &info) == 0 && info.mask & INFO_EXIT ? info.wait_status : -1;
}
