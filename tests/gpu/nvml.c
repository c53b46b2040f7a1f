/*
 * Stands in for NVIDIA's libnvidia-ml.so.1, with one device. /dev/nvidia0 is a plain file here, to
 * which targets and tests add lines: "job PID START_NS END_NS", "hold PID BYTES 0", "mode N 0 0".
 * Like the driver, it knows only whole percentages of periods that have ended.
 */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define PERIOD_US INT64_C(166667)
#define MAX_PROCESSES 8

enum {
	SUCCESS,
	NOT_SUPPORTED = 3,
	NO_PERMISSION,
	NOT_FOUND = 6,
	DRIVER_NOT_LOADED = 9
};

enum mode {
	WORKS,
	REFUSES_PROCESSES,
	HANGS,
	CRASHES,
	NO_DRIVER,
	PARTITIONED
};

struct state {
	enum mode mode;
	size_t count;
	struct process {
		int64_t pid, bytes, busy_us;
	} processes[MAX_PROCESSES];
};

static int64_t last_period_end_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (now.tv_sec * 1000000 + now.tv_nsec / 1000) / PERIOD_US * PERIOD_US;
}

static struct process *find(struct state *state, int64_t pid)
{
	size_t at = 0;

	while (at < state->count && state->processes[at].pid != pid)
		at++;
	state->count += at == state->count;
	state->processes[at].pid = pid;
	return &state->processes[at];
}

static struct state read_state(int64_t period_end_us)
{
	FILE *file = fopen("/dev/nvidia0", "r");
	struct state state = { 0 };
	char line[128];

	while (fgets(line, sizeof(line), file) && strchr(line, '\n')) {
		char *at = strchr(line, ' ');
		int64_t who = strtoll(at, &at, 10), first = strtoll(at, &at, 10);
		int64_t start_us = first / 1000, end_us = strtoll(at, &at, 10) / 1000;

		start_us =
			start_us > period_end_us - PERIOD_US ? start_us : period_end_us - PERIOD_US;
		end_us = end_us < period_end_us ? end_us : period_end_us;
		if (line[0] == 'm')
			state.mode = (enum mode)who;
		else if (line[0] == 'h')
			find(&state, who)->bytes = first;
		else if (end_us > start_us)
			find(&state, who)->busy_us += end_us - start_us;
	}
	fclose(file);
	if (state.mode == CRASHES)
		raise(SIGKILL);
	while (state.mode == HANGS)
		pause();
	return state;
}

static uint32_t percent(int64_t busy_us)
{
	return (uint32_t)((busy_us * 100 + PERIOD_US / 2) / PERIOD_US);
}

/* Entries are written at the offsets that nvml.h gives them, not through profd's declarations. */
static void put(void *entries, size_t offset, int64_t value, size_t bytes)
{
	memcpy((char *)entries + offset, &value, bytes);
}

int nvmlInit_v2(void)
{
	return read_state(0).mode == NO_DRIVER ? DRIVER_NOT_LOADED : SUCCESS;
}

const char *nvmlErrorString(int code)
{
	return code == DRIVER_NOT_LOADED ? "Driver Not Loaded" : "Unknown Error";
}

int nvmlDeviceGetCount_v2(uint32_t *count)
{
	*count = 1;
	return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(uint32_t index, void **device)
{
	(void)index;
	*device = device;
	return SUCCESS;
}

/* A stranger comes first, so that a wrong idea of the size of an entry loses the others. */
static int list_processes(uint32_t *count, void *entries, size_t entry_bytes)
{
	struct state state = read_state(0);

	if (state.mode == REFUSES_PROCESSES)
		return NO_PERMISSION;
	memset(entries, 0, (state.count + 1) * entry_bytes);
	put(entries, 0, INT32_MAX, 4);
	for (*count = 1; *count <= state.count; ++*count) {
		put(entries, *count * entry_bytes, state.processes[*count - 1].pid, 4);
		put(entries, *count * entry_bytes + 8, state.processes[*count - 1].bytes, 8);
	}
	return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v2(void *device, uint32_t *count, void *entries)
{
	(void)device;
	return list_processes(count, entries, 24);
}

int nvmlDeviceGetGraphicsRunningProcesses_v2(void *device, uint32_t *count, void *entries)
{
	return nvmlDeviceGetComputeRunningProcesses_v2(device, count, entries);
}

/* As drivers 535.43 to 535.86 have it. */
int nvmlDeviceGetComputeRunningProcesses_v3(void *device, uint32_t *count, void *entries)
{
	(void)device;
	return list_processes(count, entries, 32);
}

int nvmlDeviceGetProcessUtilization(void *device, void *entries, uint32_t *count, uint64_t seen_us)
{
	int64_t end_us = last_period_end_us();
	enum mode mode = read_state(0).mode;

	(void)device;
	if (mode == REFUSES_PROCESSES || mode == PARTITIONED)
		return NOT_SUPPORTED;
	*count = 0;
	for (int64_t at_us = end_us - 10 * PERIOD_US; at_us <= end_us; at_us += PERIOD_US) {
		struct state state = read_state(at_us);

		for (size_t i = 0; i < state.count && at_us > (int64_t)seen_us; i++) {
			if (!percent(state.processes[i].busy_us))
				continue;
			put(entries, *count * 32, state.processes[i].pid, 4);
			put(entries, *count * 32 + 8, at_us, 8);
			put(entries, *count * 32 + 16, percent(state.processes[i].busy_us), 4);
			++*count;
		}
	}
	return *count ? SUCCESS : NOT_FOUND;
}

int nvmlDeviceGetUtilizationRates(void *device, void *rates)
{
	struct state state = read_state(last_period_end_us());
	int64_t busy_us = 0;

	(void)device;
	for (size_t i = 0; i < state.count; i++)
		busy_us += state.processes[i].busy_us;
	put(rates, 0, percent(busy_us), 4);
	return state.mode == PARTITIONED ? NOT_SUPPORTED : SUCCESS;
}

int nvmlDeviceGetMemoryInfo(void *device, void *memory)
{
	struct state state = read_state(0);
	int64_t used_bytes = 0;

	(void)device;
	for (size_t i = 0; i < state.count; i++)
		used_bytes += state.processes[i].bytes;
	put(memory, 16, used_bytes, 8);
	return SUCCESS;
}
