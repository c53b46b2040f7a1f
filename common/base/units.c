#include "common/base/units.h"

#include "common/base/clock.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_DURATION_S (100.0 * 365 * 86400)

static const struct time_unit {
	const char *spellings[5];
	double seconds;
} time_units[] = {
	{ { "ms", "msec", "millisecond", "milliseconds" }, 0.001 },
	{ { "s", "sec", "secs", "second", "seconds" }, 1 },
	{ { "m", "min", "mins", "minute", "minutes" }, 60 },
	{ { "h", "hr", "hrs", "hour", "hours" }, 3600 },
	{ { "d", "day", "days" }, 86400 },
	{ { "w", "week", "weeks" }, 604800 },
};

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " \t");
}

bool units_parse_integer(const char *text, int64_t low, int64_t high, int64_t *out,
			 struct error *err)
{
	char *end;

	errno = 0;
	int64_t value = strtoll(text, &end, 10);

	if (errno || end == text || *skip_spaces(end) || value < low || value > high)
		return fail(err, ERR_USAGE,
			    "\"%s\" is not a whole number from %" PRId64 " to %" PRId64, text, low,
			    high);
	*out = value;
	return true;
}

bool units_parse_pid(const char *text, int32_t *out, struct error *err)
{
	char *end;
	long long pid = strtoll(text, &end, strncasecmp(skip_spaces(text), "0x", 2) ? 10 : 16);

	if (*skip_spaces(end) || pid < 1 || pid > INT32_MAX)
		return fail(err, ERR_USAGE, "\"%s\" is not a pid. See: profctl ps", text);
	*out = (int32_t)pid;
	return true;
}

bool units_parse_percent(const char *text, double *out, struct error *err)
{
	char *end;
	double percent = strtod(text, &end);
	const char *sign = skip_spaces(end);

	if (end == text || *skip_spaces(sign + (*sign == '%')) || !isfinite(percent) || percent < 0)
		return fail(err, ERR_USAGE, "\"%s\" is not a percentage such as 10%% or 0.5%%",
			    text);
	*out = percent;
	return true;
}

/* 0 for a word that names no unit. */
static double seconds_in(const char *word, size_t len)
{
	for (size_t i = 0; i < ARRAY_LEN(time_units); i++) {
		for (size_t j = 0; j < ARRAY_LEN(time_units[i].spellings); j++) {
			const char *spelling = time_units[i].spellings[j];

			if (spelling && strlen(spelling) == len &&
			    !strncasecmp(word, spelling, len))
				return time_units[i].seconds;
		}
	}
	return 0;
}

bool units_parse_duration(const char *text, int64_t *out_ns, struct error *err)
{
	const char *first = skip_spaces(text), *at = first;
	double total_s = 0;

	do {
		const char *digits_end = at + strspn(at, "0123456789.");
		const char *word = skip_spaces(digits_end);
		size_t len = 0;
		char *end;
		double amount = strtod(at, &end);

		while (isalpha((unsigned char)word[len]))
			len++;
		double unit_s = at == first && !*word ? 1 : seconds_in(word, len);

		total_s += amount * unit_s;
		if (end == at || end != digits_end || unit_s == 0 || total_s > LONGEST_DURATION_S)
			return fail(err, ERR_USAGE,
				    "\"%s\" is not a duration such as 30s, 5m or 2h", text);
		if (at == first && *word == 'M' && !*skip_spaces(word + 1))
			return fail(err, ERR_USAGE,
				    "\"%s\" could mean minutes or months. Write %gmin or %gd", text,
				    amount, 30 * amount);
		at = skip_spaces(word + len);
	} while (*at);
	*out_ns = llround(total_s * NS_PER_S);
	return true;
}

bool units_parse_bytes(const char *text, int64_t *out_bytes, struct error *err)
{
	static const char prefixes[] = "KMGT";
	char *end;
	double bytes = strtod(text, &end);
	const char *unit = skip_spaces(end);
	const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;

	if (prefix) {
		bytes *= (double)(INT64_C(1) << 10 * (prefix - prefixes + 1));
		unit += 1 + (tolower((unsigned char)unit[1]) == 'i');
	}
	if (end == text || (*unit && strcasecmp(unit, "B") != 0) || !(bytes >= 0 && bytes < 0x1p62))
		return fail(err, ERR_USAGE, "\"%s\" is not a size such as 512K or 2M", text);
	*out_bytes = (int64_t)bytes;
	return true;
}

struct short_text units_bytes(double bytes)
{
	struct short_text out;
	const char *suffix = "BKMGTPE";

	for (; fabs(bytes) >= 999.5 && suffix[1]; suffix++)
		bytes /= 1024;
	snprintf(out.text, sizeof(out.text), "%.*f%c", *suffix != 'B' && fabs(bytes) < 9.95, bytes,
		 *suffix);
	return out;
}

struct short_text units_duration(int64_t ns)
{
	struct short_text out;
	double amount = (double)ns / NS_PER_S;
	const char *unit = "s";

	if (amount >= 48 * 3600) {
		amount /= 86400;
		unit = "d";
	} else if (amount >= 2 * 3600) {
		amount /= 3600;
		unit = "h";
	} else if (amount >= 120) {
		amount /= 60;
		unit = "min";
	} else if (amount > 0 && amount < 0.9995) {
		amount *= 1000;
		unit = "ms";
	}
	snprintf(out.text, sizeof(out.text), "%.*f %s", amount < 9.95, amount, unit);
	return out;
}
