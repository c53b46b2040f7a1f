/* What may follow on profd's command line, for the shells' completion. */
#include "daemon/cmd/command.h"

#include "common/base/text.h"

static unsigned takes(const struct completion *completion)
{
	for (const struct command *it = commands; completion->command && it->name; it++)
		if (text_equal(completion->command, it->name))
			return it->takes;
	return 0;
}

static void list_flags(struct completion *completion)
{
	arguments_list_flags(completion, takes(completion));
}

static bool offer_values(struct completion *completion, const struct completion_flag *flag)
{
	static const char *const names[] = { [KEY_UNIT] = "unit", "cgroup", "container", "pod" };
	enum process_key key = KEY_UNIT;

	while (key < ARRAY_LEN(names) && !text_equal(flag->name, names[key]))
		key++;
	if (key == ARRAY_LEN(names))
		return false;
	if (takes(completion) & TAKES_OPTIONS)
		completion_offer_processes(completion, key);
	else
		completion_offer_recordings(completion, flag->name, true);
	return true;
}

static void offer_operands(struct completion *completion)
{
	unsigned taken = takes(completion);

	if (!completion->command || text_equal(completion->command, "help"))
		for (const struct command *it = commands; it->name && !completion->operands; it++)
			completion_offer(completion, it->name, it->summary);
	if (taken & TAKES_TARGETS)
		completion_offer_recordings(completion, "name", true);
	if (taken & TAKES_OPTIONS || (taken & TAKES_PID && !completion->operands))
		completion_offer_processes(completion, KEY_PID);
}

static bool runs_operands(const struct completion *completion)
{
	return takes(completion) & TAKES_PROGRAM;
}

void command_complete(char *const *words)
{
	static const struct grammar grammar = { list_flags, offer_values, offer_operands,
						runs_operands };

	completion_answer(&grammar, words);
}
