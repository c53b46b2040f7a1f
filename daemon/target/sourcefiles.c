#include "daemon/target/sourcefiles.h"

#include "common/base/io.h"
#include "daemon/ipc/packet.h"
#include "daemon/remote/remote.h"
#include "daemon/sys/sandbox.h"
#include "daemon/target/foreign.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

/* The thread owns this, and its descriptors. */
struct opening {
	struct link *link; /* only its socket and its flag are used, and they last */
	struct proc_status status;
	int root;
	uint32_t image;
	char path[LINK_PATH_BYTES];
};

static bool is_same_file(int a, int b)
{
	struct stat first, second;

	return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

/* Whether nobody in particular finds the same file at that path on the host, and may read it. */
static bool is_public(int fd, const char *path)
{
	static const struct proc_status nobody = { .uids[FILESYSTEM_ID] = SANDBOX_ID,
						   .gids[FILESYSTEM_ID] = SANDBOX_ID };
	struct stat file;

	if (fstat(fd, &file) < 0 || (file.st_mode & (S_IRGRP | S_IROTH)) != (S_IRGRP | S_IROTH))
		return false;
	AUTO(fd_release) int host = open("/", O_PATH | O_CLOEXEC);
	AUTO(fd_release) int found = foreign_open(host, &nobody, path);

	return is_same_file(fd, found);
}

static void *open_and_answer(void *argument)
{
	AUTO(mem_release) struct opening *opening = argument;
	AUTO(fd_release) int root = opening->root;
	int64_t linked_ns = 0;
	AUTO(fd_release)
	int fd = foreign_open_dated(root, &opening->status, opening->path, &linked_ns);
	struct to_reader answer = { is_public(fd, opening->path) ? LINK_PUBLIC_FILE : LINK_FILE,
				    opening->image, linked_ns };
	struct pollfd socket = { .fd = opening->link->socket, .events = POLLOUT };

	atomic_store(&opening->link->is_opening, false);
	while (packet_send(socket.fd, &answer, sizeof(answer), &fd, fd >= 0) == PACKET_AGAIN)
		poll(&socket, 1, -1);
	return NULL;
}

static bool begin(struct link *link, const struct target *target, const struct to_tracer *request)
{
	struct opening opening = { .link = link, .image = request->image };
	AUTO(fd_release) int dir = target_open_live_dir(target, &opening.status);
	AUTO(fd_release) int root = dir < 0 ? -1 : openat(dir, "root", O_PATH | O_CLOEXEC);
	pthread_t thread;

	// After an exec, the root and the rights are another program's.
	if (root < 0 || !remote_file_alive(target->mem_fd) ||
	    (target->uid && procfs_owner(dir, &opening.status) != target->uid))
		return false;
	// An honest reader waits for each answer, so this refuses only one that would flood us.
	if (atomic_exchange(&link->is_opening, true))
		return false;
	opening.root = root;
	memcpy(opening.path, request->path, sizeof(opening.path) - 1);
	struct opening *copy = xmemdup(&opening, sizeof(opening));

	if (pthread_create(&thread, NULL, open_and_answer, copy) != 0) {
		atomic_store(&link->is_opening, false);
		free(copy);
		return false;
	}
	pthread_detach(thread);
	fd_take(&root);
	return true;
}

void sourcefiles_answer(struct link *link, const struct target *target,
			const struct to_tracer *request)
{
	if (!target || !begin(link, target, request))
		link_send(link, (struct to_reader){ LINK_FILE, .image = request->image }, NULL, 0);
}
