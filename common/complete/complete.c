#include "common/complete/complete.h"

#include "common/base/text.h"

#include <stdio.h>
#include <unistd.h>

#define PATIENCE_S 5

void completion_offer(struct completion *completion, const char *word, const char *help)
{
	AUTO(mem_release) char *safe_word = text_printable(word);
	AUTO(mem_release) char *safe_help = text_printable(help ? help : "");

	if (text_starts_with(word, completion->typed) && text_equal(word, safe_word))
		buffer_printf(&completion->candidates, "%s\t%s\n", word, safe_help);
}

void completion_offer_files(struct completion *completion)
{
	strcpy(completion->from_shell, "files");
}

static void offer_flags(struct completion *completion)
{
	VEC_EACH(flag, &completion->flags) {
		const char *help = flag->help ? flag->help : "";
		AUTO(mem_release) char *word = xasprintf("--%s", flag->name);
		AUTO(mem_release) char *line = xasprintf("%.*s", (int)strcspn(help, "\n"), help);

		completion_offer(completion, word, line);
	}
}

/* As in "auto|timer". */
static void offer_choices(struct completion *completion, const char *choices)
{
	AUTO(mem_release) char *copy = xstrdup(choices);

	for (char *rest = copy; rest;)
		completion_offer(completion, strsep(&rest, "|"), NULL);
}

static void offer_values(const struct grammar *grammar, struct completion *completion,
			 const struct completion_flag *flag)
{
	if (grammar->offer_values(completion, flag))
		return;
	if (text_equal(flag->value, "PID"))
		completion_offer_processes(completion, KEY_PID);
	else if (text_equal(flag->value, "FILE") || text_equal(flag->value, "PATH"))
		completion_offer_files(completion);
	else if (text_equal(flag->value, "DIR"))
		strcpy(completion->from_shell, "folders");
	else if (flag->value[0] >= 'a' && flag->value[0] <= 'z')
		offer_choices(completion, flag->value);
}

/* The flag in `word` that takes a value, or NULL. *out_value is NULL if the next word holds it. */
static const struct completion_flag *flag_with_value(const struct completion *completion,
						     const char *word, const char **out_value)
{
	const char *equals = strchrnul(word, '=');

	if (text_starts_with(word, "--")) {
		AUTO(mem_release) char *name = xasprintf("%.*s", (int)(equals - word), word);

		*out_value = *equals ? equals + 1 : NULL;
		VEC_EACH(flag, &completion->flags)
			if (flag->value && text_equal(name + 2, flag->name))
				return flag;
		return NULL;
	}
	for (const char *letter = word + 1; *letter; letter++) {
		*out_value = letter[1] ? letter + 1 : NULL;
		VEC_EACH(flag, &completion->flags)
			if (flag->value && flag->letter == *letter)
				return flag;
	}
	return NULL;
}

static bool is_flag(const struct completion *completion, const char *word)
{
	return word[0] == '-' && !completion->after_dashes;
}

/* Returns true if the word starts another command line, which is then the shell's to complete. */
static bool hand_over(const struct grammar *grammar, struct completion *completion,
		      char *const *word)
{
	if (!completion->command || !grammar->runs_operands(completion))
		return false;
	snprintf(completion->from_shell, sizeof(completion->from_shell), "command %td",
		 word - completion->words + 1);
	return true;
}

static void take_operand(const struct grammar *grammar, struct completion *completion,
			 char *const *word)
{
	if (completion->command) {
		completion->operands++;
		return;
	}
	completion->command = *word;
	completion->flags.len = 0;
	grammar->list_flags(completion);
}

static void complete_last(const struct grammar *grammar, struct completion *completion)
{
	const char *word = completion->typed, *value = NULL;

	if (!is_flag(completion, word)) {
		if (!hand_over(grammar, completion, completion->last))
			grammar->offer_operands(completion);
		return;
	}
	const struct completion_flag *flag = flag_with_value(completion, word, &value);

	if (flag && value && word[1] == '-') {
		completion->typed = value;
		offer_values(grammar, completion, flag);
	} else {
		offer_flags(completion);
	}
}

static void complete(const struct grammar *grammar, struct completion *completion)
{
	grammar->list_flags(completion);
	for (char *const *word = completion->words; word < completion->last; word++) {
		const struct completion_flag *flag;
		const char *value = NULL;

		if (!is_flag(completion, *word)) {
			if (hand_over(grammar, completion, word))
				return;
			take_operand(grammar, completion, word);
		} else if (text_equal(*word, "--")) {
			completion->after_dashes = true;
		} else if ((flag = flag_with_value(completion, *word, &value))) {
			if (!value && ++word == completion->last) {
				offer_values(grammar, completion, flag);
				return;
			}
			if (text_equal(flag->name, "socket"))
				completion->socket = value ? value : *word;
		}
	}
	complete_last(grammar, completion);
}

void completion_answer(const struct grammar *grammar, char *const *words)
{
	struct completion completion = { .words = words, .last = words, .from_shell = "nothing" };

	if (!*words)
		return;
	while (completion.last[1])
		completion.last++;
	completion.typed = *completion.last;
	// A stuck daemon or process must not take the user's prompt with it.
	alarm(PATIENCE_S);
	complete(grammar, &completion);
	printf("%s\n%s", completion.from_shell,
	       completion.candidates.len ? completion.candidates.data : "");
	vec_deinit(&completion.flags);
	buffer_deinit(&completion.candidates);
}
