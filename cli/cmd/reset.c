#include "cli/cmd/command.h"
#include "cli/query/moment.h"
#include "cli/source/daemon.h"
#include "cli/source/open.h"
#include "common/base/log.h"
#include "common/proto/protocol.h"

#include <unistd.h>

/* Whether what was typed can only have meant all of this recording. */
static bool names_the_whole(const struct selector *selector, const struct recording *recording)
{
	size_t processes = recording->processes.len;
	int32_t pid = daemon_selected_pid(selector);

	if (!pid)
		return selector->target || selector_is_service(selector);
	return processes == 1 || recording_is_all_of(recording, pid);
}

static bool confirm(const struct selector *selector, const struct recording *recording,
		    struct error *err)
{
	AUTO(mem_release) char *name = text_printable(recording->name);
	const char *scope = daemon_selected_pid(selector) ? " for all its processes" : "";
	char answer[16] = "";

	if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO))
		return fail(err, ERR_USAGE,
			    "this would delete the samples of %s%s, so name it; nothing was "
			    "changed. Use: profctl reset %s",
			    name, scope, name);
	fprintf(stderr, "Delete the samples of %s%s, %s since %s? [y/N] ", name, scope,
		units_bytes((double)recording->stored_bytes).text,
		moment_text(recording->start_ns).text);
	if (fgets(answer, sizeof(answer), stdin))
		answer[strcspn(answer, " \r\n")] = '\0';
	return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0 ||
	       fail(err, ERR_DENIED, "nothing was changed");
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(source_deinit) struct source source = SOURCE_INIT;
	AUTO(daemon_reply_deinit) struct daemon_reply reply = { 0 };
	struct selector selector;

	if (!options_selector(options, options_argument(options, 0), &selector, err))
		return false;
	if (selector.target && source_names_file(selector.target))
		return fail(err, ERR_USAGE,
			    "%s is a file, and reset is for the daemon's recordings; nothing was "
			    "changed. See: profctl status",
			    selector.target);
	if (!daemon_open(&source, &selector, err) ||
	    !(names_the_whole(&selector, source.recording) ||
	      confirm(&selector, source.recording, err)))
		return false;
	struct selector found = { .id = source.recording->id };

	if (!daemon_call(source.path, "Reset", daemon_parameters(&found), &reply, err))
		return false;
	log_line("forgot the samples of %s%s", source.recording->name,
		 recording_is_live(source.recording) ? "; recording goes on" : "");
	if (reply.purging)
		log_line("their space on the disk is not free yet. See: profctl status");
	return true;
}

const struct command reset_command = {
	.name = "reset",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_TARGET,
	.summary = "forget a recording's samples and start afresh",
	.description =
		"Deletes the samples of a recording, which goes on. Unless TARGET names the whole\n"
		"recording, it asks first on a terminal, and refuses elsewhere.\n",
	.examples = "  profctl export web -o before.profd && profctl reset web\n"
		    "  profctl reset web && ./load-test && profctl report\n",
	.run = run,
};
