/* What may follow on profctl's command line, for the shells' completion. */
#include "cli/cmd/command.h"

#include "cli/query/census.h"
#include "common/base/text.h"
#include "common/complete/complete.h"

#include <glob.h>

static const struct command *command_of(const struct completion *completion)
{
	for (size_t i = 0; completion->command && commands[i]; i++)
		if (text_equal(completion->command, commands[i]->name))
			return commands[i];
	return NULL;
}

/* Its value is completed like that of the common flag of the same name. */
static struct completion_flag own_flag(const struct flag *own)
{
	struct completion_flag flag = { own->name, own->letter, own->value, own->help, FLAG_COUNT };

	for (enum flag_id id = 0; id < FLAG_COUNT && flag.value; id++)
		if (flags[id].value && text_equal(flags[id].name, own->name))
			flag.id = (int)id;
	return flag;
}

static void list_flags(struct completion *completion)
{
	const struct command *command = command_of(completion);

	if (command && command->own_flags.count) {
		for (size_t i = 0; i < command->own_flags.count; i++)
			vec_push(&completion->flags, own_flag(flag_at(command->own_flags, i)));
		return;
	}
	for (enum flag_id id = 0; id < FLAG_COUNT; id++) {
		const struct flag *flag = &flags[id];

		if (((command ? command->flags : 0) | FLAGS_ALWAYS) >> id & 1)
			vec_push(&completion->flags,
				 (struct completion_flag){ flag->name, flag->letter, flag->value,
							   flag->help, (int)id });
	}
	if (!completion->command)
		vec_push(&completion->flags,
			 (struct completion_flag){ .name = "version", .help = "show the version" });
}

static bool offer_values(struct completion *completion, const struct completion_flag *flag)
{
	switch (flag->id) {
	case FLAG_UNIT:
	case FLAG_CONTAINER:
	case FLAG_POD:
		completion_offer_recordings(completion, flag->name, false);
		return true;
	case FLAG_FORMAT:
		for (const struct exporter *exporter = exporters; exporter->name; exporter++)
			completion_offer(completion, exporter->name, exporter->help);
		return true;
	case FLAG_BY:
		for (enum grouping by = 0; grouping_names[by]; by++)
			completion_offer(completion, grouping_names[by], NULL);
		return true;
	case FLAG_BY_ENDPOINT:
		completion_offer(completion, grouping_names[BY_ENDPOINT], NULL);
		return true;
	case FLAG_SORT:
	case FLAG_COLUMN:
		for (metric_id metric = 0; metric < METRIC_COUNT; metric++)
			if (metric_info(metric)->heading)
				completion_offer(completion, metric_info(metric)->name, NULL);
		return true;
	case FLAG_CENSUS_SORT:
		for (enum census_sort sort = 0; sort < CENSUS_SORT_COUNT; sort++)
			completion_offer(completion, census_sort_names[sort], NULL);
		return true;
	case FLAG_MODE:
		for (enum mode mode = MODE_CPU; mode < MODE_COUNT; mode++)
			completion_offer(completion, mode_name(mode), NULL);
		return true;
	default:
		return false;
	}
}

static void offer_targets(struct completion *completion)
{
	AUTO(globfree) glob_t saved = { 0 };

	completion_offer_recordings(completion, "name", false);
	if (glob("*.profd", 0, NULL, &saved) == 0)
		for (size_t i = 0; i < saved.gl_pathc; i++)
			completion_offer(completion, saved.gl_pathv[i], "saved");
	// Names come first: with pids and every file beside it, a lone one would not complete.
	if (!completion->candidates.len)
		completion_offer_processes(completion, KEY_PID);
	if (!completion->candidates.len)
		completion_offer_files(completion);
}

static void offer_operands(struct completion *completion)
{
	const struct command *command = command_of(completion);

	if (!completion->command || text_equal(completion->command, "help")) {
		for (size_t i = 0; commands[i] && !completion->operands; i++)
			completion_offer(completion, commands[i]->name, commands[i]->summary);
		return;
	}
	if (!command || completion->operands >= command->max_arguments)
		return;
	if (command == &window_command && !completion->operands) {
		completion_offer(completion, "start", "open a window");
		completion_offer(completion, "stop", "close it");
	}
	if (command == &annotate_command && completion->operands)
		completion_offer_files(completion);
	else
		offer_targets(completion);
}

static bool runs_operands(const struct completion *completion)
{
	const struct command *command = command_of(completion);

	return command == &record_command ||
	       (command == &window_command && completion->after_dashes);
}

void command_complete(char *const *words)
{
	static const struct grammar grammar = { list_flags, offer_values, offer_operands,
						runs_operands };

	completion_answer(&grammar, words);
}
