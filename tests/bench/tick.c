/*
 * The least that any sampler on a thread's CPU clock can cost: the interrupt, with nothing done in
 * it. Runs until it is killed.
 *
 * usage: tick PID HZ
 */
#include <err.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	pid_t pid = argc == 3 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
	unsigned long rate_hz = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;

	if (pid <= 0 || !rate_hz)
		errx(2, "usage: tick PID HZ");
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = 1000000000 / rate_hz,
	};

	if (syscall(SYS_perf_event_open, &attr, pid, -1, -1, 0) < 0)
		err(1, "starting the clock");
	for (;;)
		pause();
}
