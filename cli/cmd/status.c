#include "cli/cmd/command.h"
#include "cli/export/envelope.h"
#include "cli/inquiry/exit_search.h"
#include "cli/inquiry/inquiry.h"
#include "cli/source/daemon.h"
#include "cli/view/recording.h"
#include "common/base/log.h"
#include "common/proto/protocol.h"

static bool list(const struct options *options, struct inquiry *inquiry, struct daemon_reply *out,
		 struct error *err)
{
	AUTO(daemon_reply_deinit) struct daemon_reply all = { 0 };

	if (!options->arguments.len && !(options->given & FLAGS_TARGET)) {
		daemon_wake(options->selector.socket);
		return daemon_list(options->selector.socket, 0, out, err);
	}
	// The daemon's own notes, such as a full disk, bear on every recording.
	if (!inquiry_open(inquiry, options, options_argument(options, 0), err) ||
	    (inquiry->source.fd < 0 && !daemon_list(inquiry->source.path, INT64_MAX, &all, err)))
		return false;
	json_t *one = all.json ? json_copy(all.json) : json_pack("{s:[]}", "notes");

	json_object_set_new(one, "recordings", json_pack("[O]", inquiry->source.recording->json));
	return daemon_reply_decode(one, out, err);
}

/* `source` is open if one recording was asked for. */
static void print_text(const struct daemon_reply *reply, const struct source *source,
		       const char *socket)
{
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);

	VEC_EACH(listed, &reply->recordings) {
		AUTO(recording_release)
		struct recording *recording = recording_adopt(json_incref(*listed));
		AUTO(mem_release)
		char *exits = source->kind ? exit_search_summary(source)
					   : exit_search_summary_of(socket, recording);

		if (listed != reply->recordings.items)
			canvas_line(&canvas, BAR_NONE);
		recording_draw(&canvas, recording, exits);
	}
	canvas_print(&canvas, stdout);
	fflush(stdout);
	if (!reply->recordings.len)
		log_line("there are no recordings that you may see. Start one with: sudo profd "
			 "attach PID");
	VEC_EACH(note, &reply->notes)
		log_line("%s", *note);
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(daemon_reply_deinit) struct daemon_reply reply = { 0 };
	AUTO(inquiry_deinit) struct inquiry inquiry = INQUIRY_INIT;

	if (!list(options, &inquiry, &reply, err))
		return false;
	if (options->given & FLAG(JSON)) {
		json_t *document = json_pack("{s:i}", "format", ENVELOPE_FORMAT);

		json_object_update(document, reply.json);
		envelope_print(stdout, document);
	} else {
		print_text(&reply, &inquiry.source, options->selector.socket);
	}
	return true;
}

const struct command status_command = {
	.name = "status",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_TARGET | FLAG(JSON),
	.summary = "list the recordings, with their cost and losses",
	.description =
		"Shows every recording that you may see, or one: how it is sampled, what that\n"
		"costs, and which samples were lost and why.\n",
	.examples = "  profctl status\n"
		    "  profctl status slow.profd\n"
		    "  profctl status --json | jq '.recordings[].cost'\n",
	.run = run,
};
