#include "daemon/collect/ancestor.h"

#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/collect/tracer.h"
#include "daemon/ipc/control.h"
#include "daemon/ipc/packet.h"
#include "daemon/sys/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>

/* What a stand-in sends. The tracer's exit status comes back on the lifeline. */
enum {
	SENT_CONTROL,
	SENT_LIFELINE,
	SENT_COUNT
};

int stand_in_main(void)
{
	int lifeline[2];
	char status;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, lifeline) < 0)
		return EXIT_FAILURE;
	int sent[SENT_COUNT] = { [SENT_CONTROL] = CONTROL_FD, [SENT_LIFELINE] = lifeline[1] };
	bool handed_over = packet_send(ANCESTOR_FD, "", 1, sent, SENT_COUNT) == PACKET_OK;

	close(lifeline[1]);
	if (!handed_over) {
		prctl(PR_SET_NAME, "profd-tracer");
		_exit(tracer_run());
	}
	return packet_receive(lifeline[0], &status, 1, NULL, 0) == PACKET_OK ? status
									     : EXIT_FAILURE;
}

/* The kernel sends the signal, so it ends even a tracer that is stuck or stopped. */
static bool die_at_hang_up(int socket)
{
	return fcntl(socket, F_SETOWN, getpid()) == 0 && fcntl(socket, F_SETSIG, SIGKILL) == 0 &&
	       fcntl(socket, F_SETFL, O_ASYNC) == 0;
}

int ancestor_main(void)
{
	int sent[SENT_COUNT];
	char status;

	if (packet_receive(ANCESTOR_FD, &status, 1, sent, SENT_COUNT) != PACKET_OK)
		return EXIT_SUCCESS;
	if (dup2(sent[SENT_CONTROL], CONTROL_FD) < 0 || !die_at_hang_up(sent[SENT_LIFELINE]))
		return EXIT_FAILURE;
	close(sent[SENT_CONTROL]);
	status = (char)tracer_run();
	fcntl(sent[SENT_LIFELINE], F_SETFL, 0);
	packet_send(sent[SENT_LIFELINE], &status, 1, NULL, 0);
	// An exec frees all that the tracer had, and keeps the place in the family tree. Signals
	// stay blocked, since its timers and sockets may have raised some that would kill.
	dup2(ANCESTOR_FD, CONTROL_FD);
	closefrom(ANCESTOR_FD + 1);
	execve(SPAWN_SELF, (char *[]){ "profd", ROLE_FLAG_ANCESTOR, NULL }, environ);
	return EXIT_FAILURE;
}
