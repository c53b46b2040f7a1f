#include "daemon/ipc/template.h"

#include "common/base/io.h"
#include "daemon/ipc/packet.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAME_BYTES 16

/*
 * Returns 0 in the copy. That is a grandchild, and has passed to the supervisor, which adopts
 * orphans, by the time the template has its pid.
 */
static pid_t fork_orphan(void)
{
	int ends[2];

	if (pipe(ends) < 0)
		return -errno;
	AUTO(fd_release) int from_child = ends[0];
	AUTO(fd_release) int to_template = ends[1];
	pid_t child = fork(), copy = -ECHILD;

	if (child < 0)
		return -errno;
	if (child == 0) {
		copy = fork();
		if (copy == 0)
			return 0;
		copy = copy < 0 ? -errno : copy;
		_exit(!io_write_all(to_template, &copy, sizeof(copy), NULL));
	}
	fd_release(&to_template);
	TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	return io_read_exactly(from_child, &copy, sizeof(copy), NULL) ? copy : -ECHILD;
}

static void become_role(const char *name, int fds[TEMPLATE_MAX_FDS])
{
	static const char role[] = { '-', '-', 'r', 'o', 'l', 'e' };

	for (int i = 0; i < TEMPLATE_MAX_FDS; i++) {
		if (fds[i] < 0)
			close(TEMPLATE_FD + i);
		else if (dup2(fds[i], TEMPLATE_FD + i) < 0)
			_exit(EXIT_FAILURE);
		fd_release(&fds[i]);
	}
	setpgid(0, 0);
	prctl(PR_SET_NAME, name);
	// The flag follows the program's name in the memory from which ps reads.
	memcpy(program_invocation_name + strlen(program_invocation_name) + 1, role, sizeof(role));
}

void template_serve(void (*prepare)(void *context), void *context)
{
	struct template_request request;
	int fds[TEMPLATE_MAX_FDS];
	char name[NAME_BYTES] = "";

	prctl(PR_GET_NAME, name);
	prctl(PR_SET_NAME, "profd-template");
	// Nothing else may be given the numbers that a copy's descriptors will have.
	for (int i = 1; i < TEMPLATE_MAX_FDS; i++)
		dup2(STDIN_FILENO, TEMPLATE_FD + i);
	while (packet_receive(TEMPLATE_FD, &request, sizeof(request), fds, TEMPLATE_MAX_FDS) ==
	       PACKET_OK) {
		if (prepare && request.wants_preparation) {
			prepare(context);
			prepare = NULL;
		}
		pid_t copy = fork_orphan();

		if (copy == 0) {
			become_role(name, fds);
			return;
		}
		for (int i = 0; i < TEMPLATE_MAX_FDS; i++)
			fd_release(&fds[i]);
		packet_send(TEMPLATE_FD, &copy, sizeof(copy), NULL, 0);
	}
	_exit(EXIT_SUCCESS);
}
