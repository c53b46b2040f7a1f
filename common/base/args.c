#include "common/base/args.h"

#include "common/base/alloc.h"
#include "common/base/suggest.h"
#include "common/base/text.h"

static bool takes(const struct args *args, size_t index)
{
	return !args->takes || args->takes(args->context, index);
}

/* `typed` is "--name" or "-n". */
static bool is_called(const struct flag *flag, const char *typed)
{
	return typed[1] == '-' ? text_equal(flag->name, typed + 2) : flag->letter == typed[1];
}

/* `known` is the flag of that name that another command takes, or NULL. */
static bool refuse_flag(const struct args *args, const char *typed, const struct flag *known,
			struct error *err)
{
	AUTO(suggestion_deinit) struct suggestion suggestion = { .typed = typed + 2 };
	AUTO(mem_release)
	char *help = xasprintf("%s %s%s--help", args->program, args->command ?: "",
			       args->command ? " " : "");

	for (size_t i = 0; i < args->foreign.count; i++)
		if (is_called(flag_at(args->foreign, i), typed))
			return fail(err, ERR_USAGE, "%s: %s", typed,
				    flag_at(args->foreign, i)->help);
	if (known && !args->command)
		return fail(err, ERR_USAGE, "--%s must follow a command. See: %s", known->name,
			    help);
	if (known)
		return fail(err, ERR_USAGE, "%s does not take --%s. See: %s", args->command,
			    known->name, help);
	for (size_t i = 0; typed[1] == '-' && i < args->flags.count; i++)
		if (takes(args, i))
			suggestion_offer(&suggestion, flag_at(args->flags, i)->name);
	if (suggestion.best)
		return fail(err, ERR_USAGE, "unknown flag %s; did you mean --%s?", typed,
			    suggestion.best);
	return fail(err, ERR_USAGE, "unknown flag %s. See: %s", typed, help);
}

/* Commands may each have a flag of their own under one name. */
static bool find_flag(const struct args *args, const char *typed, struct arg *out,
		      struct error *err)
{
	const struct flag *known = NULL;

	for (size_t i = 0; i < args->flags.count; i++) {
		if (!is_called(flag_at(args->flags, i), typed))
			continue;
		*out = (struct arg){ ARG_FLAG, i, "" };
		if (takes(args, i))
			return true;
		known = flag_at(args->flags, i);
	}
	return refuse_flag(args, typed, known, err);
}

/* `attached` is the value that came in the same word, or NULL. */
static bool take_value(struct args *args, const char *attached, struct arg *arg, struct error *err)
{
	const struct flag *flag = flag_at(args->flags, arg->index);

	if (!flag->value)
		return !attached || fail(err, ERR_USAGE, "--%s takes no value", flag->name);
	if (attached)
		arg->value = attached;
	else if (*args->words && !text_starts_with(*args->words, "--"))
		arg->value = *args->words++;
	return *arg->value || fail(err, ERR_USAGE, "--%s needs a value: --%s %s", flag->name,
				   flag->name, flag->value);
}

static bool read_long(struct args *args, const char *word, struct arg *out, struct error *err)
{
	const char *equals = strchrnul(word, '=');
	AUTO(mem_release) char *typed = xasprintf("%.*s", (int)(equals - word), word);

	return find_flag(args, typed, out, err) &&
	       take_value(args, *equals ? equals + 1 : NULL, out, err);
}

static bool read_letter(struct args *args, struct arg *out, struct error *err)
{
	const char typed[] = { '-', *args->letters++, '\0' }, *rest = args->letters;

	if (!find_flag(args, typed, out, err))
		return false;
	if (!flag_at(args->flags, out->index)->value)
		return true;
	args->letters = NULL;
	return take_value(args, *rest ? rest + (*rest == '=') : NULL, out, err);
}

bool args_next(struct args *args, struct arg *out, struct error *err)
{
	if (args->letters && *args->letters)
		return read_letter(args, out, err);
	if (*args->words && !args->after_dashes && text_equal(*args->words, "--")) {
		args->after_dashes = true;
		args->words++;
	}
	const char *word = *args->words;

	args->words += word != NULL;
	if (!word || args->after_dashes || word[0] != '-' || !word[1]) {
		*out = (struct arg){ word ? ARG_OPERAND : ARG_END, .value = word };
		return true;
	}
	if (word[1] == '-')
		return read_long(args, word, out, err);
	for (size_t i = 0; i < args->flags.count; i++)
		if (text_equal(word + 1, flag_at(args->flags, i)->name))
			return fail(err, ERR_USAGE, "unknown flag %s; did you mean -%s?", word,
				    word);
	args->letters = word + 1;
	return read_letter(args, out, err);
}
