#include "cli/cmd/command.h"
#include "cli/cmd/inquiry.h"

static bool run(const struct options *options, struct error *err)
{
	AUTO(inquiry_deinit) struct inquiry inquiry = INQUIRY_INIT;

	if (!inquiry_open(&inquiry, options, options_argument(options, 0), err) ||
	    !inquiry_load(&inquiry, &options->query, err))
		return false;
	envelope_write(stdout, &inquiry.answer);
	inquiry_print_notes(&inquiry);
	return true;
}

const struct command report_command = {
	.name = "report",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_QUERY | FLAG(JSON),
	.summary = "print where time and memory went",
	.description = "Prints where time and memory went.\n",
	.examples = "  profctl report --json\n",
	.run = run,
};
