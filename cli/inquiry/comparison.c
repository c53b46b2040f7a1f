#include "cli/inquiry/comparison.h"

#include "common/base/suggest.h"

const char *const side_names[SIDE_COUNT] = { "before", "after" };

void comparison_deinit(struct comparison *comparison)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		inquiry_deinit(&comparison->sides[side].inquiry);
		free(comparison->sides[side].words);
		free(comparison->sides[side].label);
	}
	contrast_deinit(&comparison->contrast);
	per_window_deinit(&comparison->kept);
}

/* The latest of that name in a list of marks or windows; or NULL. */
static const struct recording_event *find_named(const recording_event_vec *list, const char *name)
{
	const struct recording_event *found = NULL;

	VEC_EACH(item, list)
		if (text_equal(item->name, name) && (!found || item->time_ns >= found->time_ns))
			found = item;
	return found;
}

static void set_bound(const struct operand *operand, const char *text, const char **out_typed,
		      int64_t *out_ns)
{
	const struct recording_event *mark =
		find_named(&operand->inquiry.source.recording->marks, text);

	*out_ns = mark ? mark->time_ns : 0;
	*out_typed = mark || !*text ? NULL : text;
}

/* Beside --window, which picks the windows to compare, a side's own window gives only its time. */
static bool bound_by_window(struct operand *operand, const char *name, struct error *err)
{
	struct period *period = &operand->query.period;

	VEC_EACH(opening, &operand->inquiry.source.recording->windows) {
		if (!text_equal(opening->name, name))
			continue;
		if (period->since_ns)
			return fail(err, ERR_USAGE,
				    "%s was opened more than once, so --window cannot narrow it. "
				    "Give times or marks: @START..END",
				    operand->label);
		period->since_ns = opening->start_ns;
		period->until_ns = opening->end_ns;
	}
	return true;
}

/* A window, a time, or START..END in which each is a mark, a time or nothing. */
static bool parse_part(struct operand *operand, char *part, struct error *err)
{
	const struct recording *recording = operand->inquiry.source.recording;
	struct period *period = &operand->query.period;
	bool has_window_flag = period->window;
	char *dots = strstr(part, "..");

	operand->query.last_ns = 0;
	*period = (struct period){ 0 };
	if (find_named(&recording->windows, part)) {
		if (has_window_flag)
			return bound_by_window(operand, part, err);
		period->window = part;
	} else if (dots) {
		*dots = '\0';
		set_bound(operand, part, &period->since, &period->since_ns);
		set_bound(operand, dots + 2, &period->until, &period->until_ns);
	} else if (find_named(&recording->marks, part)) {
		return fail(err, ERR_USAGE,
			    "a mark is only a moment. Write @..%s or @%s.., or use --mark", part,
			    part);
	} else {
		period->at = part;
	}
	struct period trial = *period, glob = { .window = part };

	if (period_resolve(&trial, 0, recording, err))
		return true;
	// It may be a glob, or a window that only the chunks know of.
	trial = glob;
	if (!period->at || has_window_flag ||
	    !period_resolve(&trial, 0, recording, &(struct error){ 0 }))
		return wrap(err, "%s: neither a window, a mark nor a time", operand->label);
	*period = glob;
	return true;
}

static bool open_operand(struct operand *operand, const struct options *options, const char *word,
			 struct error *err)
{
	operand->label = xstrdup(word);
	operand->words = xstrdup(word);
	// Names of units and files may hold an @ themselves. So may labels, and K!=V fits any.
	bool parts_first = options->given & FLAG(FLEET) && strchr(word, '@');

	if (*word != '@' && !parts_first && inquiry_open(&operand->inquiry, options, word, err))
		return true;
	for (char *at = strchr(operand->words, '@'); at; at = strchr(at + 1, '@')) {
		*at = '\0';
		if (inquiry_open(&operand->inquiry, options,
				 *operand->words ? operand->words : NULL, err))
			return parse_part(operand, at + 1, err);
		*at = '@';
	}
	return parts_first && *word != '@' && inquiry_open(&operand->inquiry, options, word, err);
}

/* Each side reaches as far as the range or, without one, as the neighbouring mark of that name. */
static bool open_side_of_mark(struct operand *operand, enum side side,
			      const struct options *options, struct error *err)
{
	const char *name = options->values[FLAG_MARK];
	struct period *period = &operand->query.period;
	int64_t at_ns = 0, previous_ns = 0;

	operand->label = xasprintf("%s %s", side_names[side], name);
	period->window = NULL;
	if (!inquiry_open(&operand->inquiry, options, options_argument(options, 0), err) ||
	    !period_resolve(period, 0, operand->inquiry.source.recording, err))
		return false;
	VEC_EACH(mark, &operand->inquiry.source.recording->marks) {
		int64_t time_ns = mark->time_ns;

		if (text_equal(mark->name, name) && time_ns >= period->since_ns &&
		    (!period->until_ns || time_ns < period->until_ns)) {
			previous_ns = MAX(previous_ns, MIN(at_ns, time_ns));
			at_ns = MAX(at_ns, time_ns);
		}
	}
	if (!at_ns)
		return fail(err, ERR_NOT_FOUND, "there is no mark \"%s\"%s. See: profctl timeline",
			    name, period_is_bounded(period) ? " in that range" : "");
	int64_t reach_ns = operand->query.last_ns;

	operand->query.last_ns = 0;
	if (side == SIDE_BEFORE)
		*period =
			(struct period){ .since_ns = reach_ns ? MAX(at_ns - reach_ns, 1)
							      : MAX(period->since_ns, previous_ns),
					 .until_ns = at_ns };
	else
		*period = (struct period){ .since_ns = at_ns,
					   .until_ns = reach_ns ? at_ns + MIN(reach_ns,
									      INT64_MAX - at_ns)
								: period->until_ns };
	return true;
}

static bool add_piece(void *context, const struct piece *piece, struct error *err)
{
	struct comparison *comparison = context;

	(void)err;
	if (comparison->contrast.per == PER_WINDOW)
		per_window_keep(&comparison->kept, comparison->loading, piece->data, piece->bytes);
	else
		contrast_add(&comparison->contrast, comparison->loading, piece->profile,
			     piece->hosts);
	return true;
}

static bool load_side(struct comparison *comparison, enum side side, const struct options *options,
		      struct error *err)
{
	struct operand *operand = &comparison->sides[side];

	bool is_per_window = comparison->contrast.per == PER_WINDOW;

	operand->query = comparison->contrast.query;
	comparison->loading = side;
	if (options->given & FLAG(MARK)
		    ? !open_side_of_mark(operand, side, options, err)
		    : !open_operand(operand, options, options_argument(options, side), err))
		return false;
	if (!operand->query.period.window)
		operand->query.period.window = options->query.period.window
						       ?: is_per_window ? "*"
									: NULL;
	// A fleet is asked for windows only if the query has one.
	operand->inquiry.source.query = &operand->query;
	if (!inquiry_load_each(&operand->inquiry, &operand->query, add_piece, comparison, err))
		return wrap(err, "%s", operand->label);
	if (is_per_window && !per_window_has_openings(&operand->inquiry.answer))
		return fail(err, ERR_NOT_FOUND,
			    "%s: no window closed in it, so there is nothing to divide by",
			    operand->label);
	operand->run = whole_run_of(&operand->inquiry.answer);
	return profile_duration_ns(&operand->inquiry.profile) ||
	       fail(err, ERR_NOT_FOUND, "%s: no data to compare. See: profctl timeline",
		    operand->label);
}

/* Leaves `out` alone unless the command line decides. */
static bool parse_per(const struct options *options, enum per *out, struct error *err)
{
	const char *text = options->values[FLAG_PER];
	metric_id sort = options->query.sort;

	if (sort == METRIC_ALLOC_RATE || sort == METRIC_GROWTH_RATE)
		*out = PER_SECOND;
	if (!text)
		return true;
	AUTO(suggestion_deinit) struct suggestion suggestion = { .typed = text };

	for (*out = 0; *out < PER_COUNT && strcasecmp(text, per_names[*out]) != 0; ++*out)
		suggestion_offer(&suggestion, per_names[*out]);
	if (*out == PER_COUNT)
		return suggestion_fail(&suggestion, "unit", err) || wrap(err, "--per");
	return *out != PER_RUN || !(options->given & FLAG(FLEET)) ||
	       fail(err, ERR_USAGE, "a fleet has no runs, so it is compared --per second");
}

bool comparison_load(struct comparison *comparison, const struct options *options,
		     struct error *err)
{
	const struct operand *before = &comparison->sides[SIDE_BEFORE];
	const struct operand *after = &comparison->sides[SIDE_AFTER];
	enum per per = PER_COUNT;

	if (!parse_per(options, &per, err))
		return false;
	comparison->contrast.per = per;
	if (!load_side(comparison, SIDE_BEFORE, options, err) ||
	    !load_side(comparison, SIDE_AFTER, options, err))
		return false;
	if (per == PER_WINDOW &&
	    !per_window_fill(
		    &comparison->kept, &comparison->contrast,
		    (const struct answer *[]){ &before->inquiry.answer, &after->inquiry.answer },
		    err))
		return false;
	if (per == PER_COUNT)
		per = before->run.is_whole && after->run.is_whole ? PER_RUN : PER_SECOND;
	contrast_finish(&comparison->contrast, per, &before->inquiry.answer,
			&after->inquiry.answer);
	return true;
}
