#include "cli/args/naming.h"
#include "cli/cmd/command.h"
#include "cli/query/moment.h"
#include "cli/source/daemon.h"
#include "common/base/log.h"
#include "common/proto/protocol.h"

static bool run(const struct options *options, struct error *err)
{
	AUTO(daemon_reply_deinit) struct daemon_reply reply = { 0 };
	const char *socket;
	json_t *parameters;

	if (!naming_parameters(options, options->arguments.items, options->arguments.len,
			       "mark [TARGET] NAME", &socket, &parameters, err) ||
	    !daemon_call(socket, "Mark", parameters, &reply, err))
		return false;
	log_line("marked \"%s\" in %s at %s", reply.mark.name, reply.recording.name,
		 moment_text(reply.mark.time_ns).text);
	return true;
}

const struct command mark_command = {
	.name = "mark",
	.arguments = "[TARGET] NAME",
	.max_arguments = 2,
	.flags = FLAGS_TARGET,
	.summary = "note a moment, such as a deploy",
	.description =
		"Names the present moment in a live recording. History is never merged across a\n"
		"mark, so its two sides can be compared for as long as they are kept.\n",
	.examples = "  profctl mark web deploy-42\n"
		    "  profctl diff web --mark deploy-42\n",
	.run = run,
};
