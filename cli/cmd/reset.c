#include "cli/cmd/command.h"
#include "cli/query/facts.h"
#include "cli/source/daemon.h"
#include "cli/source/open.h"
#include "common/base/log.h"

static bool run(const struct options *options, struct error *err)
{
	struct selector selector;
	json_t *recording;

	if (!options_selector(options, options_argument(options, 0), &selector, err))
		return false;
	if (selector.target && source_names_file(selector.target))
		return fail(err, ERR_USAGE,
			    "%s is a file, and reset is for the daemon's recordings; nothing was "
			    "changed. See: profctl status",
			    selector.target);
	if (!daemon_reset(&selector, &recording, err))
		return false;
	log_line("forgot the samples of %s%s", fact_text(recording, "name"),
		 fact_is_live(recording) ? "; recording goes on" : "");
	json_decref(recording);
	return true;
}

const struct command reset_command = {
	.name = "reset",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_TARGET,
	.summary = "forget a recording's samples and start afresh",
	.description = "Deletes the samples of a recording, which goes on.\n",
	.examples = "  profctl export web -o before.profd && profctl reset web\n"
		    "  profctl reset && ./load-test && profctl report\n",
	.run = run,
};
