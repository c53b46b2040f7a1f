#include "daemon/gpu/poller.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "daemon/gpu/drm.h"
#include "daemon/gpu/nvml.h"
#include "daemon/ipc/packet.h"
#include "daemon/sys/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>

#define SEARCH_EVERY_NS (900 * NS_PER_MS)
/* A process with very many descriptors is searched for at most one part in this many of the time.
 */
#define SEARCH_COST_DIVISOR 500
#define MAX_DRM_FDS 64
#define NVML_RETRY_NS (60 * NS_PER_S)

struct poller {
	struct map users; /* by pid */
	struct nvml *nvml;
	int64_t nvml_retry_ns;
};

static void user_destroy(struct gpu_user *user)
{
	drm_forget(user);
	fd_release(&user->dir);
	free(user);
}

static void follow_request(struct poller *poller, const struct gpu_request *request)
{
	struct map old = poller->users;

	poller->users = (struct map){ 0 };
	for (size_t i = 0; i < MIN(request->count, GPU_MAX_PROCESSES); i++) {
		uint64_t pid = (uint64_t)request->pids[i];
		struct gpu_user *user = map_remove(&old, pid);
		int dir;

		if (!user && !map_get(&poller->users, pid) && procfs_open((pid_t)pid, &dir, NULL)) {
			user = xcalloc(1, sizeof(*user));
			user->dir = dir;
		}
		if (user)
			map_put(&poller->users, pid, user);
	}
	MAP_EACH(slot, &old)
		user_destroy(slot->value);
	map_deinit(&old);
}

/* By the names of the links alone: a stat could hang on a dead file server. */
static void search_descriptors(struct gpu_user *user)
{
	int64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	AUTO(fd_release) int fd = openat(user->dir, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	user->has_nvidia_open = false;
	user->drm_fds.len = 0;
	if (!folder)
		return;
	fd_take(&fd);
	for (struct dirent *entry; (entry = readdir(folder));) {
		char path[32];

		procfs_link(dirfd(folder), entry->d_name, path, sizeof(path));
		user->has_nvidia_open |= text_starts_with(path, "/dev/nvidia");
		if (text_starts_with(path, "/dev/dri/") && user->drm_fds.len < MAX_DRM_FDS)
			vec_push(&user->drm_fds, (int)strtol(entry->d_name, NULL, 10));
	}
	closedir(folder);
	int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;

	user->next_search_ns =
		clock_monotonic_ns() + MAX(SEARCH_EVERY_NS, cost_ns * SEARCH_COST_DIVISOR);
}

/* Only once it is needed, since the library holds the devices open. */
static void load_nvml(struct poller *poller)
{
	struct error err;

	if (poller->nvml || clock_monotonic_ns() < poller->nvml_retry_ns ||
	    nvml_open(&poller->nvml, &err))
		return;
	if (!poller->nvml_retry_ns)
		log_line("NVIDIA GPUs are not measured: %s", err.message);
	poller->nvml_retry_ns = clock_monotonic_ns() + NVML_RETRY_NS;
}

static void take_readings(struct poller *poller)
{
	bool wants_nvml = false;

	MAP_EACH(slot, &poller->users) {
		struct gpu_user *user = slot->value;

		if (clock_monotonic_ns() >= user->next_search_ns)
			search_descriptors(user);
		wants_nvml |= user->has_nvidia_open;
	}
	if (wants_nvml)
		load_nvml(poller);
	int64_t now_ns = clock_wall_ns();

	MAP_EACH(slot, &poller->users) {
		struct gpu_user *user = slot->value;

		user->reading =
			(struct gpu_reading){ .pid = (int32_t)slot->key, .time_ns = now_ns };
		drm_read(user);
		user->unreadable = user->has_nvidia_open && !poller->nvml && !user->reading.flags;
	}
	if (wants_nvml && poller->nvml)
		nvml_read(poller->nvml, &poller->users, now_ns);
}

static void send_readings(const struct poller *poller)
{
	struct gpu_reading last = { 0 };

	MAP_EACH(slot, &poller->users) {
		struct gpu_user *user = slot->value;

		if (user->unreadable || (user->known_idle && !user->reading.flags))
			continue;
		user->known_idle = !user->reading.flags;
		packet_send(GPU_FD, &user->reading, sizeof(user->reading), NULL, 0);
	}
	packet_send(GPU_FD, &last, sizeof(last), NULL, 0);
}

int poller_main(void)
{
	struct poller poller = { 0 };
	struct gpu_request request;

	// Inside a driver, it would not see the socket close.
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (packet_receive(GPU_FD, &request, sizeof(request), NULL, 0) == PACKET_OK) {
		follow_request(&poller, &request);
		take_readings(&poller);
		send_readings(&poller);
	}
	// The library's exit handlers would enter the driver once more.
	_exit(EXIT_SUCCESS);
}
