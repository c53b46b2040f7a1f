#include "daemon/supervisor/roles/templates.h"

#include "common/base/io.h"
#include "daemon/ipc/packet.h"
#include "daemon/ipc/template.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* An emulated processor takes many seconds to check the BPF programs. */
#define PATIENCE_MS 60000

static void dismiss(struct child *template)
{
	child_kill(template);
	if (template->life)
		TEMP_FAILURE_RETRY(waitpid(template->pid, NULL, 0));
	child_bury(template);
	child_hang_up(template);
}

/* A template says nothing unasked, so this is its end. */
static int on_socket(sd_event_source *source, int fd, uint32_t events, void *template)
{
	(void)source, (void)fd, (void)events;
	child_kill(template);
	child_hang_up(template);
	return 0;
}

static int on_change(sd_event_source *source, const siginfo_t *info, void *template)
{
	(void)source;
	if (info->si_code == CLD_STOPPED || info->si_code == CLD_TRAPPED)
		child_kill(template);
	else
		child_bury(template);
	child_hang_up(template);
	return 0;
}

static bool start(struct child *template, sd_event *loop, const char *flag, struct error *err)
{
	struct child_order order = { flag, SOCK_SEQPACKET, -1, on_socket, on_change };

	dismiss(template);
	if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
		return fail_errno(err, "preparing to adopt processes");
	return child_start(template, loop, &order, err);
}

static bool ask(const struct child *template, struct template_request request, const int *fds,
		pid_t *out_pid, struct error *err)
{
	struct pollfd answer = { template->fd, .events = POLLIN };

	if (packet_send(template->fd, &request, sizeof(request), fds, fds[1] < 0 ? 1 : 2) !=
		    PACKET_OK ||
	    TEMP_FAILURE_RETRY(poll(&answer, 1, PATIENCE_MS)) != 1 ||
	    packet_receive(template->fd, out_pid, sizeof(*out_pid), NULL, 0) != PACKET_OK)
		return fail(err, ERR_SYSTEM, "its template does not answer");
	errno = -*out_pid;
	return *out_pid > 0 || fail_errno(err, "starting a process");
}

bool templates_copy(struct child *template, bool wants_preparation, struct child *child,
		    sd_event *loop, const struct child_order *order, struct error *err)
{
	AUTO(fd_release) int theirs = -1;

	if (!child_connect(child, loop, order, &theirs, err))
		return false;
	if (((template->life && template->socket) ||
	     start(template, loop, order->role_flag, err)) &&
	    ask(template, (struct template_request){ wants_preparation },
		(int[]){ theirs, order->extra_fd }, &child->pid, err))
		return child_watch(child, loop, order, err);
	dismiss(template);
	return false;
}

void templates_dismiss(struct templates *templates)
{
	dismiss(&templates->tracer);
	dismiss(&templates->reader);
}
