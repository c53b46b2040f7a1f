#include "daemon/gpu/nvml.h"

#include "common/base/clock.h"

#include <dlfcn.h>
#include <string.h>

#define LIBRARY "libnvidia-ml.so.1"
#define MAX_DEVICES 64
#define MAX_ENTRIES 4096
#define SHORTEST_PERIOD_NS (NS_PER_S / 6)
#define MEMORY_UNKNOWN UINT64_MAX

enum nvml_code {
	NVML_SUCCESS = 0,
	NVML_NOT_SUPPORTED = 3,
	NVML_NO_PERMISSION = 4,
	NVML_NOT_FOUND = 6,
	NVML_FUNCTION_NOT_FOUND = 13,
};

struct nvml_process {
	uint32_t pid;
	uint64_t memory_bytes;
	uint32_t gpu_instance, compute_instance;
};

struct nvml_sample {
	uint32_t pid;
	uint64_t time_us;
	uint32_t compute_percent, memory_percent, encoder_percent, decoder_percent;
};

struct nvml_rates {
	uint32_t compute_percent, memory_percent;
};

struct nvml_memory {
	uint64_t total_bytes, free_bytes, used_bytes;
};

typedef int list_fn(void *device, uint32_t *count, struct nvml_process *out);

struct device {
	void *handle;
	uint64_t bit;
	int64_t read_ns;    /* when it last had users */
	uint64_t newest_us; /* of the samples that it has given */
	int64_t period_ns;  /* the shortest time between two of them; 0 until it is known */
	bool was_fresh;	    /* the last reading brought new ones */
};

/* A user on the device that is being read. */
struct tenant {
	struct gpu_user *user;
	uint64_t memory_bytes;
	uint64_t percent_sum, samples;
};

struct nvml {
	list_fn *lists[3]; /* any of the functions may be NULL */
	int (*samples)(void *device, struct nvml_sample *out, uint32_t *count, uint64_t after_us);
	int (*rates)(void *device, struct nvml_rates *out);
	int (*memory)(void *device, struct nvml_memory *out);

	struct device devices[MAX_DEVICES];
	size_t device_count;
	VEC(struct tenant) tenants;
	// Twice the room that is declared: some drivers write longer entries.
	struct nvml_process process_buffer[2 * MAX_ENTRIES];
	struct nvml_sample sample_buffer[2 * MAX_ENTRIES];
};

/* Not _v3, whose entries have 24 bytes or 32, depending on the driver. */
static list_fn *find_list(void *library, const char *kind)
{
	AUTO(mem_release) char *name = xasprintf("nvmlDeviceGet%sRunningProcesses_v2", kind);

	return dlsym(library, name);
}

bool nvml_open(struct nvml **out, struct error *err)
{
	void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);

	if (!library)
		return fail(err, ERR_NOT_FOUND, "%s", dlerror());
	int (*init)(void) = dlsym(library, "nvmlInit_v2");
	int (*count_devices)(uint32_t *) = dlsym(library, "nvmlDeviceGetCount_v2");
	int (*find_device)(uint32_t, void **) = dlsym(library, "nvmlDeviceGetHandleByIndex_v2");
	const char *(*describe)(int) = dlsym(library, "nvmlErrorString");
	uint32_t count = 0;

	if (!init || !count_devices || !find_device || !describe)
		return fail(err, ERR_UNSUPPORTED, LIBRARY " lacks functions that profd needs");
	int code = init();

	if (code != NVML_SUCCESS || (code = count_devices(&count)) != NVML_SUCCESS)
		return fail(err, ERR_UNAVAILABLE, LIBRARY ": %s", describe(code));
	struct nvml *nvml = xcalloc(1, sizeof(*nvml));

	nvml->lists[0] = find_list(library, "Compute");
	nvml->lists[1] = find_list(library, "Graphics");
	nvml->lists[2] = find_list(library, "MPSCompute");
	nvml->samples = dlsym(library, "nvmlDeviceGetProcessUtilization");
	nvml->rates = dlsym(library, "nvmlDeviceGetUtilizationRates");
	nvml->memory = dlsym(library, "nvmlDeviceGetMemoryInfo");
	for (uint32_t index = 0; index < MIN(count, MAX_DEVICES); index++) {
		struct device *device = &nvml->devices[nvml->device_count];

		device->bit = UINT64_C(1) << index;
		nvml->device_count += find_device(index, &device->handle) == NVML_SUCCESS;
	}
	*out = nvml;
	return true;
}

static bool is_refusal(int code)
{
	return code == NVML_NOT_SUPPORTED || code == NVML_NO_PERMISSION ||
	       code == NVML_FUNCTION_NOT_FOUND;
}

static struct tenant *find_tenant(struct nvml *nvml, const struct gpu_user *user)
{
	VEC_EACH(tenant, &nvml->tenants)
		if (tenant->user == user)
			return tenant;
	return NULL;
}

/* A process that both computes and draws is in two lists, with the same memory. */
static void add_tenant(struct nvml *nvml, struct gpu_user *user, uint64_t memory_bytes)
{
	if (user && user->has_nvidia_open && !find_tenant(nvml, user))
		vec_push(&nvml->tenants, (struct tenant){ user, .memory_bytes = memory_bytes });
}

/* Where the lists are refused, whoever has the driver open may be on the device. */
static bool list_tenants(struct nvml *nvml, const struct device *device, const struct map *users)
{
	nvml->tenants.len = 0;
	for (size_t i = 0; i < ARRAY_LEN(nvml->lists); i++) {
		uint32_t count = MAX_ENTRIES;
		int code = nvml->lists[i]
				   ? nvml->lists[i](device->handle, &count, nvml->process_buffer)
				   : NVML_FUNCTION_NOT_FOUND;

		if (i == 0 && is_refusal(code)) {
			MAP_EACH(slot, users)
				add_tenant(nvml, slot->value, MEMORY_UNKNOWN);
			return true;
		}
		if (i == 0 && code != NVML_SUCCESS)
			return false;
		for (size_t at = 0; code == NVML_SUCCESS && at < MIN(count, MAX_ENTRIES); at++)
			add_tenant(nvml, map_get(users, nvml->process_buffer[at].pid),
				   nvml->process_buffer[at].memory_bytes);
	}
	return true;
}

static bool read_memory(struct nvml *nvml, const struct device *device)
{
	struct nvml_memory whole;

	VEC_EACH(tenant, &nvml->tenants) {
		if (tenant->memory_bytes != MEMORY_UNKNOWN) {
			user_add_memory(tenant->user, tenant->memory_bytes);
			continue;
		}
		int code = nvml->memory ? nvml->memory(device->handle, &whole)
					: NVML_FUNCTION_NOT_FOUND;

		if (code != NVML_SUCCESS && !is_refusal(code))
			return false;
		if (code == NVML_SUCCESS) {
			user_add_memory(tenant->user, whole.used_bytes);
			tenant->user->reading.flags |= GPU_DEVICE_WIDE;
		}
	}
	return true;
}

/*
 * How long a stretch the new samples stand for. An idle device gives none, so after a silence the
 * gap since the last one says nothing, and the device's period stands in for it.
 */
static int64_t sampled_span_ns(struct device *device, uint64_t newest_us)
{
	uint64_t gap_us = newest_us - device->newest_us;

	if (gap_us > GPU_LONGEST_PERIOD_NS / NS_PER_US)
		return device->period_ns ? device->period_ns : SHORTEST_PERIOD_NS;
	int64_t gap_ns = (int64_t)gap_us * NS_PER_US;

	device->period_ns = MIN(device->period_ns ? device->period_ns : gap_ns, gap_ns);
	device->period_ns = MAX(device->period_ns, SHORTEST_PERIOD_NS);
	return device->was_fresh ? gap_ns : MIN(gap_ns, device->period_ns);
}

/* Returns the time of the newest. `periods` is the most samples that any one process has. */
static uint64_t sum_samples(struct nvml *nvml, const struct device *device, const struct map *users,
			    size_t count, uint64_t *out_periods)
{
	const struct nvml_sample *samples = nvml->sample_buffer;
	uint64_t newest_us = device->newest_us;

	*out_periods = 1;
	for (size_t i = 0; i < count; i++) {
		struct tenant *tenant = find_tenant(nvml, map_get(users, samples[i].pid));

		if (samples[i].time_us <= device->newest_us || samples[i].compute_percent > 100)
			continue;
		newest_us = MAX(newest_us, samples[i].time_us);
		if (tenant) {
			tenant->percent_sum += samples[i].compute_percent;
			tenant->samples++;
			*out_periods = MAX(*out_periods, tenant->samples);
		}
	}
	return newest_us;
}

static int read_process_time(struct nvml *nvml, struct device *device, const struct map *users,
			     int64_t now_ns)
{
	uint32_t count = MAX_ENTRIES;
	uint64_t periods;
	int code = nvml->samples ? nvml->samples(device->handle, nvml->sample_buffer, &count,
						 device->newest_us)
				 : NVML_FUNCTION_NOT_FOUND;

	if (code != NVML_SUCCESS && code != NVML_NOT_FOUND)
		return code;
	uint64_t newest_us = sum_samples(
		nvml, device, users, code == NVML_SUCCESS ? MIN(count, MAX_ENTRIES) : 0, &periods);
	bool fresh = newest_us > device->newest_us;
	int64_t span_ns = fresh ? sampled_span_ns(device, newest_us) : 0;
	int64_t end_ns = (int64_t)MIN(newest_us, (uint64_t)(now_ns / NS_PER_US)) * NS_PER_US;

	VEC_EACH(tenant, &nvml->tenants)
		user_add_time(tenant->user, end_ns - span_ns, end_ns,
			      (uint64_t)span_ns * tenant->percent_sum / (100 * periods));
	device->was_fresh = fresh;
	device->newest_us = newest_us;
	return NVML_SUCCESS;
}

/* Shared out evenly, so that processes never add up to more than the device did. */
static int read_device_time(struct nvml *nvml, const struct device *device, int64_t now_ns)
{
	struct nvml_rates rates;
	int code = nvml->rates ? nvml->rates(device->handle, &rates) : NVML_FUNCTION_NOT_FOUND;

	if (code != NVML_SUCCESS)
		return code;
	VEC_EACH(tenant, &nvml->tenants) {
		user_add_time(tenant->user, device->read_ns, now_ns,
			      (uint64_t)(now_ns - device->read_ns) *
				      MIN(rates.compute_percent, 100) / (100 * nvml->tenants.len));
		tenant->user->reading.flags |= GPU_DEVICE_WIDE;
	}
	return NVML_SUCCESS;
}

static bool read_device(struct nvml *nvml, struct device *device, const struct map *users,
			int64_t now_ns)
{
	if (!list_tenants(nvml, device, users))
		return false;
	MAP_EACH(slot, users)
		((struct gpu_user *)slot->value)->nvidia_devices &= ~device->bit;
	VEC_EACH(tenant, &nvml->tenants)
		tenant->user->nvidia_devices |= device->bit;
	if (!nvml->tenants.len)
		return true;
	// After a pause, or a step of the clock, what the driver has kept has no samples to go
	// with.
	if (now_ns - device->read_ns > GPU_LONGEST_PERIOD_NS || now_ns < device->read_ns) {
		device->read_ns = now_ns;
		device->newest_us = (uint64_t)(now_ns / NS_PER_US);
		device->was_fresh = true;
	}
	int code = read_process_time(nvml, device, users, now_ns);

	if (is_refusal(code))
		code = read_device_time(nvml, device, now_ns);
	if (code != NVML_SUCCESS && !is_refusal(code))
		return false;
	device->read_ns = now_ns;
	return read_memory(nvml, device);
}

void nvml_read(struct nvml *nvml, const struct map *users, int64_t now_ns)
{
	bool failed = false;

	for (size_t i = 0; i < nvml->device_count; i++) {
		if (read_device(nvml, &nvml->devices[i], users, now_ns))
			continue;
		MAP_EACH(slot, users) {
			struct gpu_user *user = slot->value;

			user->unreadable |= (user->nvidia_devices & nvml->devices[i].bit) != 0;
		}
		failed = true;
	}
	// One that was found nowhere may be on the device that failed.
	MAP_EACH(slot, users) {
		struct gpu_user *user = slot->value;

		user->unreadable |= failed && user->has_nvidia_open && !user->reading.flags;
	}
}
