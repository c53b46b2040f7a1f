#include "cli/query/period.h"

#include "cli/query/moment.h"
#include "cli/query/openings.h"
#include "common/base/clock.h"

#define HALF_DAY_NS (43200 * NS_PER_S)
/* A longer night is more likely two times of one day, the wrong way round. */
#define LONGEST_NIGHT_NS (20 * INT64_C(3600) * NS_PER_S)
#define STRETCHES_LISTED 4
#define STILL_NOW_NS (3 * NS_PER_S)
/* Far enough from the end of 64 bits that a day can be added to what a file claims. */
#define LATEST_NS (INT64_MAX / 2)

struct span period_of_recording(const struct recording *recording)
{
	int64_t start_ns = recording->start_ns, end_ns = recording->end_ns;

	end_ns = end_ns ? MIN(end_ns, LATEST_NS) : clock_wall_ns();
	return (struct span){ MIN(start_ns, end_ns), end_ns };
}

/* In an old recording, "03:12" is the one in it or nearest to it, and not this morning's. */
static struct moment_context context_for(const struct recording *recording)
{
	struct span all = period_of_recording(recording);
	int64_t now_ns = clock_wall_ns(),
		middle_ns = all.start_ns + (all.end_ns - all.start_ns) / 2;

	return (struct moment_context){ now_ns,
					MAX(all.end_ns, MIN(now_ns, middle_ns + HALF_DAY_NS)),
					false };
}

static int day_of(int64_t time_ns)
{
	time_t then = time_ns / NS_PER_S;
	struct tm local = { 0 };

	localtime_r(&then, &local);
	return local.tm_yday;
}

/* Whether an end with no date has slipped to the next day, and was hardly meant to. */
static bool is_reversed(const struct period *period, struct moment_context context)
{
	int64_t length_ns = period->until_ns - period->since_ns;
	struct moment earlier;
	struct error ignored;

	context.anchor_ns = period->since_ns;
	context.after_anchor = false;
	return period->since && day_of(period->since_ns) != day_of(period->until_ns) &&
	       length_ns > (period->until_ns > context.now_ns ? HALF_DAY_NS : LONGEST_NIGHT_NS) &&
	       moment_parse(period->until, context, &earlier, &ignored) &&
	       earlier.start_ns != period->until_ns;
}

static bool resolve_bounds(struct period *period, const struct recording *recording,
			   struct error *err)
{
	struct moment_context context = context_for(recording);
	struct moment since = { 0 }, until;

	if (period->since) {
		if (!moment_parse(period->since, context, &since, err))
			return wrap(err, "--since");
		period->since_ns = since.start_ns;
	}
	if (!period->until)
		return true;
	if (!since.has_clock && !moment_parse(period->until, context, &until, err))
		return wrap(err, "--until");
	if (since.has_clock || until.start_ns <= period->since_ns) {
		context.anchor_ns = period->since_ns;
		context.after_anchor = true;
		if (!moment_parse(period->until, context, &until, err))
			return wrap(err, "--until");
	}
	period->until_ns = until.start_ns;
	if (is_reversed(period, context))
		return fail(
			err, ERR_USAGE,
			"the range ends (%s) no later than it starts (%s). If it ends on the next "
			"day, give that date",
			period->until, period->since);
	return period->since_ns < period->until_ns ||
	       fail(err, ERR_USAGE, "the range ends (%s) no later than it starts (%s)",
		    moment_text(period->until_ns).text, moment_text(period->since_ns).text);
}

static struct span window_span(const struct recording_event *window)
{
	int64_t end_ns = window->end_ns;

	return (struct span){ window->start_ns, end_ns ? end_ns : INT64_MAX };
}

bool period_has_window(const struct period *period, const char *name)
{
	return period->opening_ns ? text_equal(period->window, name)
				  : openings_match(period->window, name);
}

static bool is_opening(const struct period *period, const struct recording_event *opening)
{
	return (!period->opening_ns || opening->start_ns == period->opening_ns) &&
	       period_has_window(period, opening->name);
}

bool period_fail_no_window(const struct period *period, const struct recording *recording,
			   struct error *err)
{
	return fail(err, ERR_NOT_FOUND,
		    "%s has no window \"%s\"%s. See: profctl report --by window", recording->name,
		    period->window,
		    period->asked.start_ns || period->asked.end_ns ? " in that range" : "");
}

/* Where every opening is listed, the chunks outside them need not be read. */
static bool resolve_window(struct period *period, const struct recording *recording,
			   struct error *err)
{
	struct span all = { INT64_MAX, 0 };

	period->asked = (struct span){ period->since_ns, period->until_ns };
	if (!period->opening_ns && !recording_lists_windows(recording, period->since_ns))
		return true;
	VEC_EACH(window, &recording->windows) {
		if (is_opening(period, window)) {
			all.start_ns = MIN(all.start_ns, window_span(window).start_ns);
			all.end_ns = MAX(all.end_ns, window_span(window).end_ns);
		}
	}
	if (!all.end_ns)
		return period_fail_no_window(period, recording, err);
	period->since_ns = MAX(period->since_ns, all.start_ns);
	if (all.end_ns < (period->until_ns ? period->until_ns : INT64_MAX))
		period->until_ns = all.end_ns;
	return true;
}

bool period_resolve(struct period *period, int64_t last_ns, const struct recording *recording,
		    struct error *err)
{
	struct moment at;

	if (period->at && (period->since || period->until || last_ns))
		return fail(err, ERR_USAGE,
			    "--at is a whole range; give it without --since, --until or --last");
	if (period->since && last_ns)
		return fail(err, ERR_USAGE, "--since and --last both say where to start; give one");
	if (period->at) {
		if (!moment_parse(period->at, context_for(recording), &at, err))
			return wrap(err, "--at");
		period->since_ns = at.start_ns;
		period->until_ns = at.end_ns;
	}
	if (!resolve_bounds(period, recording, err))
		return false;
	int64_t end_ns =
		period->until_ns ? period->until_ns : period_of_recording(recording).end_ns;

	if (last_ns)
		period->since_ns = MAX(end_ns - last_ns, 1);
	return !period->window || resolve_window(period, recording, err);
}

struct span period_shared_span(const struct period *period, const struct recording_event *opening,
			       struct span span)
{
	int64_t start_ns = opening->start_ns, end_ns = opening->end_ns;

	if (start_ns >= span.end_ns || (end_ns && end_ns <= span.start_ns) ||
	    !is_opening(period, opening))
		return (struct span){ 0 };
	return (struct span){ MAX(start_ns, span.start_ns),
			      end_ns ? MIN(end_ns, span.end_ns) : span.end_ns };
}

bool period_takes(const struct period *period, struct span chunk)
{
	int64_t middle_ns = chunk.start_ns + (chunk.end_ns - chunk.start_ns) / 2;
	struct span bounds = period->window ? period->asked
					    : (struct span){ period->since_ns, period->until_ns };

	return middle_ns >= bounds.start_ns && (!bounds.end_ns || middle_ns < bounds.end_ns);
}

char *period_describe(const struct period *period)
{
	struct short_text since = moment_text(period->since_ns),
			  until = moment_text(period->until_ns);

	if (period->window)
		return xasprintf("in the window %s", period->window);
	if (period->at)
		return xasprintf("at %s", period->at);
	if (period->since_ns && period->until_ns)
		return xasprintf("from %s to %s", since.text, until.text);
	return period->since_ns ? xasprintf("since %s", since.text)
				: xasprintf("before %s", until.text);
}

/* To the minute unless the stretch is short, and with the date only where it changes. */
static void put_time(struct buffer *text, int64_t time_ns, bool seconds, char day[static 16])
{
	time_t then = time_ns / NS_PER_S;
	struct tm local = { 0 };
	char date[16] = "", clock[16] = "";

	localtime_r(&then, &local);
	strftime(date, sizeof(date), "%F ", &local);
	strftime(clock, sizeof(clock), "%T", &local);
	buffer_printf(text, "%s%.*s", text_equal(date, day) ? "" : date, seconds ? 8 : 5, clock);
	memcpy(day, date, sizeof(date));
}

char *period_describe_recorded(const struct profile *profile, const struct recording *recording)
{
	size_t len = profile->spans.len, first = len - MIN(len, STRETCHES_LISTED);
	int64_t now_ns = clock_wall_ns();
	struct buffer text = { 0 };
	char day[16] = "";

	put_time(&text, now_ns, false, day);
	buffer_truncate(&text, 0);
	if (first) {
		buffer_printf(&text, "%zu stretch%s from ", first, first == 1 ? "" : "es");
		put_time(&text, profile->spans.items[0].start_ns, false, day);
	}
	for (size_t i = first; i < len; i++) {
		struct span span = profile->spans.items[i];
		bool seconds = span.end_ns - span.start_ns < 600 * NS_PER_S;

		buffer_puts(&text, !text.len ? "" : i + 1 == len ? " and " : ", ");
		put_time(&text, span.start_ns, seconds, day);
		buffer_puts(&text, "-");
		if (i + 1 == len && text_equal(recording->state, "recording") &&
		    span.end_ns > now_ns - STILL_NOW_NS)
			buffer_puts(&text, "now");
		else
			put_time(&text, span.end_ns, seconds, day);
	}
	buffer_puts(&text, len ? "" : "nothing yet");
	return buffer_take(&text);
}
