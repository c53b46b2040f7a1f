#include "daemon/cmd/lone.h"

#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/supervisor/api/dispatch.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#define READ_STEP_BYTES 4096

static bool read_request(struct buffer *input, struct error *err)
{
	AUTO(request_deinit) struct request request = { 0 };

	while (!input->len || !memchr(input->data, 0, input->len)) {
		size_t before = input->len;
		ssize_t got =
			read(STDIN_FILENO, buffer_extend(input, READ_STEP_BYTES), READ_STEP_BYTES);

		buffer_truncate(input, before + (size_t)MAX(got, 0));
		if (got <= 0 || input->len > REQUEST_MAX_BYTES)
			return fail(err, ERR_USAGE, "no request came");
	}
	return request_parse(input->data, strlen(input->data), &request, err) &&
	       (request.method == METHOD_SNAPSHOT ||
		fail(err, ERR_UNSUPPORTED, "that needs a daemon"));
}

static bool serve(struct call *call, const char *frame, struct error *err)
{
	struct registry *registry = call->registry;
	struct round round = round_begin();

	dispatch_begin(call, frame, strlen(frame), &round);
	for (;;) {
		if (!io_write_all(STDIN_FILENO, call->output->data, call->output->len, err))
			return false;
		buffer_deinit(call->output);
		if (!call->step)
			return true;
		errno = -sd_event_run(registry->loop, round_timeout_us(&round));
		if (errno > 0)
			return fail_errno(err, "waiting for events");
		round = round_begin();
		registry_step(registry, &round);
		dispatch_continue(call, &round);
	}
}

int lone_main(void)
{
	AUTO(buffer_deinit) struct buffer input = { 0 };
	AUTO(buffer_deinit) struct buffer output = { 0 };
	AUTO(peer_deinit) struct peer peer = { 0 };
	struct registry registry = { .config.group = NO_GROUP };
	struct call call = { .registry = &registry, .peer = &peer, .output = &output };
	struct error err;
	sigset_t blocked;

	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGCHLD);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	errno = -sd_event_new(&registry.loop);
	bool ok = (registry.loop || fail_errno(&err, "making the event loop")) &&
		  peer_init(&peer, STDIN_FILENO, &err) && read_request(&input, &err) &&
		  serve(&call, input.data, &err);

	if (!ok)
		log_line("%s", err.message);
	call_end(&call);
	registry_deinit(&registry);
	sd_event_unref(registry.loop);
	return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
