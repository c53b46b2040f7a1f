#include "daemon/gpu/drm.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "daemon/gpu/fdinfo.h"

#include <stdio.h>

#define FDINFO_MAX_BYTES 16384

/* One opening of a device. Several descriptors may stand for it. */
struct drm_client {
	struct fdinfo info;
	int64_t read_ns; /* monotonic */
	bool seen;
};

static bool read_info(const struct gpu_user *user, int fd, struct fdinfo *out)
{
	AUTO(buffer_deinit) struct buffer text = { 0 };
	char path[32];

	snprintf(path, sizeof(path), "fdinfo/%d", fd);
	return io_read_file(user->dir, path, FDINFO_MAX_BYTES, &text, NULL) && text.len &&
	       fdinfo_parse(text.data, out);
}

static struct drm_client *find_client(struct gpu_user *user, const struct fdinfo *info)
{
	VEC_EACH(known, &user->drm_clients)
		if ((*known)->info.client_id == info->client_id &&
		    text_equal((*known)->info.device, info->device))
			return *known;
	struct drm_client *client = xcalloc(1, sizeof(*client));

	*client = (struct drm_client){ .info = *info, .read_ns = clock_monotonic_ns() };
	vec_push(&user->drm_clients, client);
	return client;
}

static void read_client(struct gpu_user *user, struct fdinfo *info)
{
	struct drm_client *client = find_client(user, info);
	int64_t now_ns = clock_monotonic_ns(), elapsed_ns = now_ns - client->read_ns;
	int64_t end_ns = user->reading.time_ns;

	if (client->seen)
		return;
	uint64_t busy_ns = fdinfo_busy_ns(&client->info, info, elapsed_ns);

	// A driver may book a job only once it has ended, so the work can be older than the
	// interval.
	if (info->engine_count)
		user_add_time(user, end_ns - MAX(elapsed_ns, (int64_t)busy_ns), end_ns, busy_ns);
	if (info->has_memory)
		user_add_memory(user, info->memory_bytes);
	*client = (struct drm_client){ .info = *info, .read_ns = now_ns, .seen = true };
}

void drm_read(struct gpu_user *user)
{
	struct fdinfo info;

	VEC_EACH(client, &user->drm_clients)
		(*client)->seen = false;
	VEC_EACH(fd, &user->drm_fds)
		if (read_info(user, *fd, &info))
			read_client(user, &info);
	for (size_t i = user->drm_clients.len; i-- > 0;) {
		if (!user->drm_clients.items[i]->seen) {
			free(user->drm_clients.items[i]);
			vec_swap_remove(&user->drm_clients, i);
		}
	}
}

void drm_forget(struct gpu_user *user)
{
	VEC_EACH(client, &user->drm_clients)
		free(*client);
	vec_deinit(&user->drm_clients);
	vec_deinit(&user->drm_fds);
}
