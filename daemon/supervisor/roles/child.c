#include "daemon/supervisor/roles/child.h"

#include "common/base/io.h"
#include "daemon/sys/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

bool child_connect(struct child *child, sd_event *loop, const struct child_order *order,
		   int *out_theirs, struct error *err)
{
	int ends[2];

	child->fd = -1;
	if (socketpair(AF_UNIX, order->socket_type | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "making a socket");
	AUTO(fd_release) int ours = ends[0];

	*out_theirs = ends[1];
	fcntl(ours, F_SETFL, O_NONBLOCK);
	errno = -sd_event_add_io(loop, &child->socket, ours, EPOLLIN, order->on_socket, child);
	if (!child->socket)
		return fail_errno(err, "watching a socket");
	child->fd = fd_take(&ours);
	return true;
}

bool child_watch(struct child *child, sd_event *loop, const struct child_order *order,
		 struct error *err)
{
	errno = -sd_event_add_child(loop, &child->life, child->pid, WEXITED | WSTOPPED,
				    order->on_change, child);
	if (!child->life) {
		error_set_errno(err, "watching a process");
		// It has been asked nothing yet, so it cannot be stuck in a driver.
		kill(child->pid, SIGKILL);
		waitpid(child->pid, NULL, 0);
		return false;
	}
	// Every child is watched alike: sd-event leaks when the kinds are mixed.
	sd_event_source_set_enabled(child->life, SD_EVENT_ON);
	sd_event_source_set_priority(child->life, SD_EVENT_PRIORITY_IMPORTANT);
	return true;
}

bool child_start(struct child *child, sd_event *loop, const struct child_order *order,
		 struct error *err)
{
	AUTO(fd_release) int theirs = -1;

	if (!child_connect(child, loop, order, &theirs, err))
		return false;
	struct spawn spawn = { .arguments = (const char *[]){ "profd", order->role_flag, NULL },
			       .fds = { theirs, order->extra_fd },
			       .fd_count = order->extra_fd < 0 ? 1 : 2,
			       .log_fd = STDERR_FILENO };

	return spawn_self(&spawn, &child->pid, err) && child_watch(child, loop, order, err);
}

void child_hang_up(struct child *child)
{
	if (!child->socket)
		return;
	child->socket = sd_event_source_disable_unref(child->socket);
	fd_release(&child->fd);
}

void child_kill(struct child *child)
{
	if (child->life)
		kill(child->pid, SIGKILL);
}

void child_bury(struct child *child)
{
	child->life = sd_event_source_disable_unref(child->life);
}

void child_deinit(struct child *child)
{
	child_kill(child);
	if (child->life)
		waitpid(child->pid, NULL, WNOHANG);
	child_bury(child);
	child_hang_up(child);
}
