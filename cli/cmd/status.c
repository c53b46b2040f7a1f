#include "cli/cmd/command.h"
#include "cli/export/envelope.h"
#include "cli/inquiry/inquiry.h"
#include "cli/source/daemon.h"
#include "cli/view/recording.h"
#include "common/base/log.h"
#include "common/proto/protocol.h"

static bool list(const struct options *options, json_t **out_list, struct error *err)
{
	AUTO(inquiry_deinit) struct inquiry inquiry = INQUIRY_INIT;

	if (!options->arguments.len && !(options->given & FLAGS_TARGET))
		return daemon_list(options->selector.socket, out_list, err);
	if (!inquiry_open(&inquiry, options, options_argument(options, 0), err))
		return false;
	// The daemon's own notes, such as a full disk, bear on every recording.
	if (inquiry.source.fd >= 0)
		*out_list = json_pack("{s:[]}", "notes");
	else if (!daemon_list(options->selector.socket, out_list, err))
		return false;
	json_object_set_new(*out_list, "recordings",
			    json_pack("[O]", inquiry.source.recording->json));
	return true;
}

static void print_text(const json_t *recordings)
{
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);
	json_t *description;
	size_t index;

	json_array_foreach(recordings, index, description) {
		AUTO(recording_release)
		struct recording *recording = recording_adopt(json_incref(description));

		if (index)
			canvas_line(&canvas, BAR_NONE);
		recording_draw(&canvas, recording);
	}
	canvas_print(&canvas, stdout);
	fflush(stdout);
	if (!json_array_size(recordings))
		log_line("there are no recordings that you may see. Start one with: sudo profd "
			 "attach PID");
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(json_release) json_t *reply = NULL;
	size_t index;
	json_t *note;

	if (!list(options, &reply, err))
		return false;
	if (options->given & FLAG(JSON)) {
		json_t *document = json_pack("{s:i}", "format", ENVELOPE_FORMAT);

		json_object_update(document, reply);
		envelope_print(stdout, document);
		return true;
	}
	print_text(json_object_get(reply, "recordings"));
	json_array_foreach(json_object_get(reply, "notes"), index, note)
		if (json_is_string(note))
			log_line("%s", json_string_value(note));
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
