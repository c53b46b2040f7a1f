#include "daemon/sys/perf.h"

#include "daemon/arch/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int open_event(struct perf_event_attr attr, pid_t tid)
{
	return (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

int perf_open(pid_t tid, struct perf_request request)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = request.what,
		.sample_period = request.period,
		.sample_type = request.sample_type,
		.sample_regs_user =
			request.sample_type & PERF_SAMPLE_REGS_USER ? MACHINE_PERF_REGISTERS : 0,
		.disabled = request.disabled,
		.remove_on_exec = request.ends_at_exec,
		.exclude_user = !(request.sides & PERF_USER),
		.exclude_kernel = !(request.sides & PERF_KERNEL),
		.exclude_hv = 1,
	};

	return open_event(attr, tid);
}

static struct perf_event_attr breakpoint_at(uint64_t address, bool disabled)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_BREAKPOINT,
		.bp_type = HW_BREAKPOINT_X,
		.bp_addr = address,
		.bp_len = MACHINE_BREAKPOINT_BYTES,
		.sample_period = 1,
		.disabled = disabled,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
}

int perf_open_breakpoint(pid_t tid, uint64_t address)
{
	errno = EOPNOTSUPP;
	return MACHINE_BREAKPOINT_BYTES ? open_event(breakpoint_at(address, true), tid) : -1;
}

bool perf_move_breakpoint(int fd, uint64_t address)
{
	struct perf_event_attr attr = breakpoint_at(address, false);

	return ioctl(fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attr) == 0;
}

int perf_open_family_log(pid_t tid, int cpu, bool with_children)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.inherit = tid != 0,
		.inherit_thread = tid != 0 && !with_children,
		.task = tid != 0,
		.comm = tid != 0,
		.comm_exec = tid != 0,
		.watermark = 1,
		.wakeup_watermark = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};

	return (int)syscall(SYS_perf_event_open, &attr, tid ? tid : getpid(), cpu, -1,
			    PERF_FLAG_FD_CLOEXEC);
}

void perf_enable(int fd)
{
	ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
}

uint64_t perf_count(int fd)
{
	uint64_t count;

	return read(fd, &count, sizeof(count)) == sizeof(count) ? count : 0;
}

void perf_disable(int fd)
{
	ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
}

void perf_share_ring(int fd, int owner_fd)
{
	ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, owner_fd);
}

static void route(int fd, struct f_owner_ex owner, int signal)
{
	// Silent while the two change, so that neither signal can reach the other's owner.
	fcntl(fd, F_SETFL, 0);
	if (fcntl(fd, F_SETSIG, signal) == 0 && fcntl(fd, F_SETOWN_EX, &owner) == 0)
		fcntl(fd, F_SETFL, O_ASYNC);
}

void perf_route_to_thread(int fd, pid_t tid)
{
	route(fd, (struct f_owner_ex){ F_OWNER_TID, tid }, STOP_SIGNAL);
}

void perf_route_to_tracer(int fd)
{
	// To the process, where it queues behind SIGCHLD: a stopped thread comes first.
	route(fd, (struct f_owner_ex){ F_OWNER_PID, getpid() }, NOTICE_SIGNAL);
}

void perf_set_period(int fd, uint64_t period)
{
	ioctl(fd, PERF_EVENT_IOC_PERIOD, &period);
}

void perf_arm_once(int fd)
{
	ioctl(fd, PERF_EVENT_IOC_REFRESH, 1);
}

bool perf_ring_map(struct perf_ring *ring, int fd, size_t pages)
{
	size_t page_bytes = (size_t)getpagesize();
	void *mapped =
		mmap(NULL, (pages + 1) * page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (mapped == MAP_FAILED)
		return false;
	*ring = (struct perf_ring){ .page = mapped, .data_bytes = pages * page_bytes };
	return true;
}

void perf_ring_deinit(struct perf_ring *ring)
{
	if (ring->page)
		munmap(ring->page, ring->data_bytes + (size_t)getpagesize());
	ring->page = NULL;
}

static void copy_word(const struct perf_ring *ring, uint64_t position, void *out)
{
	const char *data = (const char *)ring->page + ring->page->data_offset;

	memcpy(out, data + (position & (ring->data_bytes - 1)), sizeof(uint64_t));
}

bool perf_ring_next(struct perf_ring *ring, struct perf_record *out)
{
	if (!ring->page)
		return false;
	if (ring->tail == ring->head) {
		__atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
		ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
		if (ring->tail == ring->head)
			return false;
	}
	copy_word(ring, ring->tail, &out->header);
	for (size_t i = 0; i < ARRAY_LEN(out->words); i++)
		copy_word(ring, ring->tail + sizeof(out->header) + i * sizeof(uint64_t),
			  &out->words[i]);
	ring->tail += out->header.size;
	return true;
}
