#include "cli/query/moment.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

#define DAY_S INT64_C(86400)
#define FIRST_YEAR 1971
#define LAST_YEAR 2200
#define DIGITS "0123456789"
#define SPELLINGS "03:12, yesterday 14:00, 2024-05-01 03:12 UTC, 2 hours ago or -5m"

static const char *const months[] = { "january",  "february", "march",	"april",     "may",
				      "june",	  "july",     "august", "september", "october",
				      "november", "december", NULL };
static const char *const weekdays[] = { "sunday",   "monday", "tuesday",  "wednesday",
					"thursday", "friday", "saturday", NULL };
static const char *const near_days[] = { "yesterday", "today", "tomorrow", NULL };

/* Abbreviations that have one meaning. CST, IST and BST have several. */
static const struct {
	const char *name;
	int hours;
} fixed_zones[] = {
	{ "Z", 0 },    { "UTC", 0 },   { "GMT", 0 },   { "WET", 0 },  { "WEST", 1 },
	{ "CET", 1 },  { "CEST", 2 },  { "EET", 2 },   { "EEST", 3 }, { "JST", 9 },
	{ "KST", 9 },  { "AEST", 10 }, { "AEDT", 11 }, { "EST", -5 }, { "EDT", -4 },
	{ "MST", -7 }, { "MDT", -6 },  { "PST", -8 },  { "PDT", -7 },
};

/* What was typed, before the calendar has its say. */
struct fields {
	const char *text, *at;
	int year, month, day;  /* 0 where absent */
	int weekday, near_day; /* an index plus one; or 0 */
	int hour, minute, second;
	int64_t fraction_ns, unit_s; /* the unit is 0 without a time of day */
	bool has_offset;
	int offset_s;
	char zone[64]; /* of the time zone database; or empty */
};

static bool fail_unclear(const struct fields *fields, struct error *err)
{
	return fail(err, ERR_USAGE, "\"%s\" is not a time such as " SPELLINGS, fields->text);
}

static bool skip(struct fields *fields, const char *word)
{
	bool found = !strncasecmp(fields->at, word, strlen(word));

	fields->at += found ? strlen(word) : 0;
	return found;
}

static bool take_number(struct fields *fields, size_t fewest, size_t most, int *out)
{
	size_t len = MIN(strspn(fields->at, DIGITS), most);

	*out = 0;
	for (size_t i = 0; i < len; i++)
		*out = *out * 10 + (*fields->at++ - '0');
	return len >= fewest;
}

/* The index, plus one, of the name that the word starts; or 0. */
static int find_name(const char *const *names, const char *word, size_t len)
{
	for (int i = 0; names[i] && len >= 3; i++)
		if (!strncasecmp(names[i], word, len))
			return i + 1;
	return 0;
}

static bool take_clock(struct fields *fields)
{
	if (fields->unit_s || !take_number(fields, 1, 2, &fields->hour))
		return false;
	fields->unit_s = 3600;
	if (skip(fields, ":")) {
		fields->unit_s = 60;
		if (!take_number(fields, 2, 2, &fields->minute))
			return false;
	}
	if (skip(fields, ":")) {
		fields->unit_s = 1;
		if (!take_number(fields, 2, 2, &fields->second))
			return false;
		if (skip(fields, ".") || skip(fields, ","))
			for (int64_t ns = NS_PER_S / 10; isdigit((uint8_t)*fields->at); ns /= 10)
				fields->fraction_ns += (*fields->at++ - '0') * ns;
	}
	if (isdigit((uint8_t)*fields->at))
		return false;
	skip(fields, " ");
	bool morning = skip(fields, "am"), evening = !morning && skip(fields, "pm");

	if (!morning && !evening)
		return fields->hour < 24 && fields->minute < 60 && fields->second < 60;
	bool valid = fields->hour >= 1 && fields->hour <= 12;

	fields->hour = fields->hour % 12 + (evening ? 12 : 0);
	return valid && fields->minute < 60 && fields->second < 60;
}

static bool take_offset(struct fields *fields)
{
	int sign = *fields->at++ == '-' ? -1 : 1, hours, minutes = 0;

	if (!fields->unit_s || fields->offset_s || !take_number(fields, 1, 2, &hours))
		return false;
	if ((skip(fields, ":") || isdigit((uint8_t)*fields->at)) &&
	    !take_number(fields, 2, 2, &minutes))
		return false;
	fields->has_offset = true;
	fields->offset_s = sign * (hours * 3600 + minutes * 60);
	return hours <= 14 && minutes < 60;
}

static bool take_date(struct fields *fields)
{
	const char separator[] = { fields->at[4], '\0' };
	bool ok = !fields->month && take_number(fields, 4, 4, &fields->year) &&
		  skip(fields, separator) && take_number(fields, 1, 2, &fields->month) &&
		  skip(fields, separator) && take_number(fields, 1, 2, &fields->day) &&
		  !isdigit((uint8_t)*fields->at);

	if (ok && tolower((uint8_t)fields->at[0]) == 't' && isdigit((uint8_t)fields->at[1]))
		fields->at++;
	return ok && fields->month && fields->day;
}

static bool take_digits(struct fields *fields, struct error *err)
{
	size_t len = strspn(fields->at, DIGITS);
	const char *next = fields->at + len, *word = next + (*next == ' ');
	int *number = len == 4 ? &fields->year : &fields->day;
	bool ok;

	if (len == 4 && (*next == '-' || *next == '/')) {
		ok = take_date(fields);
	} else if (len <= 2 && *next && strchr("/.-", *next) && isdigit((uint8_t)next[1]) &&
		   !isalpha((uint8_t)next[1 + strspn(next + 1, DIGITS)])) {
		return fail(err, ERR_USAGE,
			    "\"%s\" is ambiguous: some write the day first, and some the month. "
			    "Write YYYY-MM-DD, or name the month",
			    fields->text);
	} else if (*next == ':' || !strncasecmp(word, "am", 2) || !strncasecmp(word, "pm", 2)) {
		ok = take_clock(fields);
	} else {
		ok = !*number && (len == 4 || len <= 2) && take_number(fields, 1, 4, number) &&
		     *number;
		(void)(skip(fields, "st") || skip(fields, "nd") || skip(fields, "rd") ||
		       skip(fields, "th"));
	}
	return ok || fail_unclear(fields, err);
}

static bool zone_exists(const char *name)
{
	const char *folder = getenv("TZDIR");
	AUTO(mem_release)
	char *path = xasprintf("%s/%s", folder ? folder : "/usr/share/zoneinfo", name);
	FILE *file = fopen(path, "re");
	char magic[4];
	bool found = file && fread(magic, sizeof(magic), 1, file) &&
		     !memcmp(magic, "TZif", sizeof(magic));

	if (file)
		fclose(file);
	return found;
}

static bool take_zone(struct fields *fields, const char *word, size_t len, struct error *err)
{
	char name[sizeof(fields->zone)];

	if (fields->has_offset || *fields->zone || len >= sizeof(name))
		return fail_unclear(fields, err);
	snprintf(name, sizeof(name), "%.*s", (int)len, word);
	for (size_t i = 0; i < ARRAY_LEN(fixed_zones); i++) {
		if (!strcasecmp(name, fixed_zones[i].name)) {
			fields->has_offset = true;
			fields->offset_s = fixed_zones[i].hours * 3600;
			return true;
		}
	}
	if (strchr(name, '/')) {
		memcpy(fields->zone, name, sizeof(name));
		return zone_exists(name) ||
		       fail(err, ERR_USAGE,
			    "this host knows no time zone %s. See: timedatectl list-timezones",
			    name);
	}
	if (!fields->unit_s || len > 4)
		return fail_unclear(fields, err);
	return fail(err, ERR_USAGE,
		    "the time zone %s is ambiguous or unknown. Give an offset such as +05:30, or a "
		    "name such as Asia/Kolkata",
		    name);
}

static bool take_word(struct fields *fields, struct error *err)
{
	const char *word = fields->at;
	size_t len = 0;

	while (isalpha((uint8_t)word[len]))
		len++;
	if (word[len] == '/')
		len = strcspn(word, " ,");
	fields->at += len;
	if (len == 2 && !strncasecmp(word, "at", len))
		return true;
	if (!fields->unit_s && ((len == 4 && !strncasecmp(word, "noon", len)) ||
				(len == 8 && !strncasecmp(word, "midnight", len)))) {
		fields->hour = len == 4 ? 12 : 0;
		fields->unit_s = 60;
	} else if (!fields->month && find_name(months, word, len)) {
		fields->month = find_name(months, word, len);
	} else if (!fields->weekday && find_name(weekdays, word, len)) {
		fields->weekday = find_name(weekdays, word, len);
	} else if (!fields->near_day && find_name(near_days, word, len)) {
		fields->near_day = find_name(near_days, word, len);
	} else {
		return take_zone(fields, word, len, err);
	}
	return true;
}

static bool take_fields(struct fields *fields, struct error *err)
{
	while (*(fields->at += strspn(fields->at, " \t,"))) {
		uint8_t first = (uint8_t)*fields->at;

		if (isdigit(first) || isalpha(first)) {
			if (!(isdigit(first) ? take_digits : take_word)(fields, err))
				return false;
		} else if ((first != '+' && first != '-') || *fields->zone ||
			   !take_offset(fields)) {
			return fail_unclear(fields, err);
		}
	}
	bool has_day = fields->month || fields->weekday || fields->near_day;

	if (!fields->month != !fields->day || (fields->year && !fields->month) ||
	    (fields->near_day && (fields->month || fields->weekday)) ||
	    (!has_day && !fields->unit_s))
		return fail_unclear(fields, err);
	return true;
}

/* A civil time is what a clock shows, counted in seconds as if it were UTC. */
static int64_t offset_at(const struct fields *fields, time_t instant)
{
	struct tm local = { 0 };

	if (fields->has_offset)
		return fields->offset_s;
	localtime_r(&instant, &local);
	return local.tm_gmtoff;
}

static time_t civil_at(const struct fields *fields, int64_t time_ns)
{
	return time_ns / NS_PER_S + offset_at(fields, time_ns / NS_PER_S);
}

static bool find_date(const struct fields *fields, time_t anchor, time_t *out, struct error *err)
{
	struct tm today = { 0 }, date = { .tm_mon = fields->month - 1, .tm_mday = fields->day };

	gmtime_r(&anchor, &today);
	date.tm_year =
		fields->year ? fields->year - 1900 : today.tm_year - (date.tm_mon > today.tm_mon);
	if (date.tm_year + 1900 < FIRST_YEAR || date.tm_year + 1900 > LAST_YEAR)
		return fail(err, ERR_USAGE, "\"%s\" is not between %d and %d", fields->text,
			    FIRST_YEAR, LAST_YEAR);
	*out = timegm(&date);
	if (date.tm_mday != fields->day || date.tm_mon != fields->month - 1)
		return fail(err, ERR_USAGE, "\"%s\" is not a day in the calendar", fields->text);
	if (fields->weekday && date.tm_wday != fields->weekday - 1)
		return fail(err, ERR_USAGE, "\"%s\": that day is a %c%s", fields->text,
			    toupper(weekdays[date.tm_wday][0]), weekdays[date.tm_wday] + 1);
	return true;
}

static bool find_civil(const struct fields *fields, struct moment_context context, time_t *out,
		       struct error *err)
{
	const int epoch_weekday = 4;
	time_t anchor = civil_at(fields, context.anchor_ns), day = anchor / DAY_S * DAY_S;
	time_t clock = fields->hour * 3600 + fields->minute * 60 + fields->second;

	if (fields->month) {
		if (!find_date(fields, anchor, &day, err))
			return false;
	} else if (fields->near_day) {
		day = (civil_at(fields, context.now_ns) / DAY_S + fields->near_day - 2) * DAY_S;
	} else if (fields->weekday) {
		day -= (day / DAY_S + epoch_weekday + 8 - fields->weekday) % 7 * DAY_S;
	} else {
		day += ((day + clock <= anchor) + context.after_anchor - 1) * DAY_S;
	}
	*out = day + clock;
	return true;
}

static struct short_text spell_offset(int64_t offset_s)
{
	struct short_text out;
	int minutes = abs((int)offset_s) / 60;

	snprintf(out.text, sizeof(out.text), "%c%02d:%02d", offset_s < 0 ? '-' : '+', minutes / 60,
		 minutes % 60);
	return out;
}

/* Without `strict`, it takes the first of a repeated time, and the end of a skipped stretch. */
static bool find_instant(const struct fields *fields, time_t civil, bool strict, int64_t *out_ns,
			 struct error *err)
{
	int64_t old = offset_at(fields, civil - DAY_S), new = offset_at(fields, civil + DAY_S);
	bool old_fits = offset_at(fields, civil - old) == old;
	bool new_fits = offset_at(fields, civil - new) == new;

	if (strict && !old_fits && !new_fits)
		return fail(err, ERR_USAGE, "\"%s\" never was: the clocks went forward over it",
			    fields->text);
	if (strict && old_fits && new_fits && old != new)
		return fail(err, ERR_USAGE,
			    "\"%s\" is ambiguous: the clocks went back, so it came twice. Give the "
			    "offset: %s for the first, %s for the second",
			    fields->text, spell_offset(old).text, spell_offset(new).text);
	*out_ns = (civil - (new_fits && !old_fits ? new : old)) * NS_PER_S;
	return true;
}

static bool resolve(const struct fields *fields, struct moment_context context, struct moment *out,
		    struct error *err)
{
	time_t civil;

	if (!find_civil(fields, context, &civil, err) ||
	    !find_instant(fields, civil, fields->unit_s, &out->start_ns, err))
		return false;
	out->has_clock = fields->unit_s;
	out->start_ns += fields->fraction_ns;
	out->end_ns = out->start_ns + fields->unit_s * NS_PER_S;
	return out->has_clock || find_instant(fields, civil + DAY_S, false, &out->end_ns, err);
}

/* The C library knows one zone at a time, which it takes from the environment. */
static bool resolve_in_zone(const struct fields *fields, struct moment_context context,
			    struct moment *out, struct error *err)
{
	const char *current = getenv("TZ");
	AUTO(mem_release) char *saved = current ? xstrdup(current) : NULL;

	if (*fields->zone)
		setenv("TZ", fields->zone, true);
	tzset();
	bool ok = resolve(fields, context, out, err);

	if (saved)
		setenv("TZ", saved, true);
	else
		unsetenv("TZ");
	tzset();
	return ok;
}

/* "-5m", "5 min ago", "an hour ago", "now-5m", or just "5m". */
static bool parse_relative(const char *text, int64_t now_ns, struct moment *out)
{
	AUTO(mem_release) char *words = xstrdup(text + strspn(text, " \t"));
	char *at = words, *end = words + strlen(words);
	int64_t back_ns = 0;

	for (char *letter = words; *letter; letter++)
		*letter = (char)tolower((uint8_t)*letter);
	while (end > words && isspace((uint8_t)end[-1]))
		*--end = '\0';
	if (text_ends_with(words, " ago"))
		*(end -= strlen(" ago")) = '\0';
	if (text_starts_with(at, "a ") || text_starts_with(at, "an "))
		*(at = strchr(at, ' ') - 1) = '1';
	at += text_starts_with(at, "now-") ? strlen("now-") : *at == '-';
	// A bare number could be an hour, a year or seconds.
	if (!text_equal(words, "now") && (end == words || !isalpha((uint8_t)end[-1]) ||
					  !units_parse_duration(at, &back_ns, NULL)))
		return false;
	int64_t start_ns = MAX(now_ns - back_ns, 1),
		unit_ns = (back_ns % (60 * NS_PER_S) || !back_ns ? 1 : 60) * NS_PER_S;

	*out = (struct moment){ start_ns, start_ns + unit_ns, false };
	return true;
}

static bool parse_unix(const char *text, struct moment *out)
{
	const double last_s = (LAST_YEAR - 1970) * 365.0 * DAY_S;
	char *end;

	if (text[0] != '@' || !isdigit((uint8_t)text[1]))
		return false;
	long double seconds = strtold(text + 1, &end);

	if (*end || seconds > last_s)
		return false;
	int64_t start_ns = MAX(llroundl(seconds * NS_PER_S), 1);

	*out = (struct moment){ start_ns, start_ns + NS_PER_S, false };
	return true;
}

bool moment_parse(const char *text, struct moment_context context, struct moment *out,
		  struct error *err)
{
	struct fields fields = { .text = text, .at = text };

	return parse_unix(text, out) || parse_relative(text, context.now_ns, out) ||
	       (take_fields(&fields, err) && resolve_in_zone(&fields, context, out, err));
}

struct short_text moment_text(int64_t time_ns)
{
	time_t then = time_ns / NS_PER_S, now = clock_wall_ns() / NS_PER_S;
	struct tm day = { 0 }, today = { 0 };
	struct short_text out = { "" };

	localtime_r(&then, &day);
	localtime_r(&now, &today);
	if (day.tm_year == today.tm_year && day.tm_yday == today.tm_yday)
		strftime(out.text, sizeof(out.text), "%T", &day);
	else
		strftime(out.text, sizeof(out.text), "%F %T", &day);
	return out;
}
