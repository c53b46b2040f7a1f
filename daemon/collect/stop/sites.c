#include "daemon/collect/stop/sites.h"

#include "common/base/io.h"

#include <errno.h>

void sites_deinit(struct sites *sites)
{
	for (size_t i = 0; i < SITES_MAX; i++)
		fd_release(&sites->slots[i].fd);
}

struct site *sites_at(struct sites *sites, uint64_t address)
{
	for (size_t i = 0; i < SITES_MAX; i++)
		if (sites->slots[i].armed && sites->slots[i].owed.address == address)
			return &sites->slots[i];
	return NULL;
}

struct site *sites_with_fd(struct sites *sites, int fd)
{
	for (size_t i = 0; i < SITES_MAX; i++)
		if (sites->slots[i].fd == fd)
			return &sites->slots[i];
	return NULL;
}

struct site *sites_least_needed(struct sites *sites)
{
	struct site *oldest = sites->slots;

	for (struct site *site = sites->slots; site < sites->slots + SITES_MAX; site++) {
		if (!site->armed)
			return site;
		if (site->owed.since_ns < oldest->owed.since_ns)
			oldest = site;
	}
	return oldest;
}

bool sites_arm(struct sites *sites, struct site *site, pid_t tid, struct owed owed)
{
	if (site->fd < 0) {
		site->fd = perf_open_breakpoint(tid, owed.address);
		sites->refused = site->fd < 0 && errno != EINVAL;
		if (site->fd < 0)
			return false;
		perf_route_to_thread(site->fd, tid);
	}
	site->armed = perf_move_breakpoint(site->fd, owed.address);
	site->owed = owed;
	return site->armed;
}

struct owed site_disarm(struct site *site)
{
	if (!site->armed)
		return (struct owed){ 0 };
	perf_disable(site->fd);
	site->armed = false;
	return site->owed;
}
