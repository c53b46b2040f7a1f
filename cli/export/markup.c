#include "cli/export/markup.h"

#include "cli/query/filter.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#include <fnmatch.h>

#define CLOCK_GLOB "[0-2][0-9]:[0-5][0-9]:[0-6][0-9]*"
#define DATE_GLOB "[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9] "

enum code_kind markup_kind(const char *file, bool is_native)
{
	if (is_native)
		return CODE_NATIVE;
	return !*file ? CODE_MARKER : filter_library_path(file) ? CODE_LIBRARY : CODE_OWN;
}

const char *markup_unit(enum column_unit unit)
{
	static const char *const names[] = { [UNIT_COUNT] = "count",
					     [UNIT_NS] = "time",
					     [UNIT_BYTES] = "bytes",
					     [UNIT_RATIO] = "ratio" };

	return names[unit];
}

const char *markup_short_path(const char *path)
{
	const char *start = text_basename(path);

	if (start > path && text_equal(start, "__init__.py"))
		for (start--; start > path && start[-1] != '/';)
			start--;
	return start;
}

void markup_text(FILE *out, const char *text)
{
	AUTO(mem_release) char *printable = text_printable(text);

	for (const char *at = printable; *at;) {
		uint32_t point = 0;
		size_t len = text_decode(at, &point);

		if (strchr("<>&\"'", *at))
			fprintf(out, "&#%u;", point);
		else if (point == 0xfffe || point == 0xffff) // XML has no way to spell these
			fprintf(out, "\\u%04x", point);
		else
			fwrite(at, 1, len, out);
		at += MAX(len, 1);
	}
}

static int put_json_part(const char *text, size_t len, void *out)
{
	for (const char *at = text; at < text + len; at++) {
		// XML cannot hold U+FFFE and U+FFFF.
		bool is_no_character = text + len - at >= 3 && !memcmp(at, "\xef\xbf", 2) &&
				       (at[2] == '\xbe' || at[2] == '\xbf');

		if (is_no_character)
			fprintf(out, "\\ufff%c", *(at += 2) == '\xbe' ? 'e' : 'f');
		else if (*at == '<' || *at == '>' || *at == '&')
			fprintf(out, "\\u%04x", *at);
		else
			fputc(*at, out);
	}
	return 0;
}

void markup_json(FILE *out, const json_t *json)
{
	json_dump_callback(json, put_json_part, out, JSON_COMPACT | JSON_REAL_PRECISION(15));
}

json_t *markup_string(const char *text)
{
	AUTO(mem_release) char *printable = text_printable(text);

	return json_string(printable);
}

json_t *markup_time(int64_t time_ns)
{
	return json_integer(time_ns / NS_PER_US);
}

/* Returns the end of the time that the text begins with, or NULL. */
static const char *read_time(const char *text, time_t *out)
{
	time_t now = clock_wall_ns() / NS_PER_S;
	bool has_date = !fnmatch(DATE_GLOB CLOCK_GLOB, text, 0);
	struct tm local = { 0 };

	if (!has_date && fnmatch(CLOCK_GLOB, text, 0))
		return NULL;
	localtime_r(&now, &local);
	const char *end = strptime(text, has_date ? "%F %T" : "%T", &local);

	local.tm_isdst = -1;
	*out = mktime(&local);
	return end;
}

json_t *markup_sentence(const char *text)
{
	AUTO(mem_release) char *printable = text_printable(text);
	const char *start = printable, *at = printable;
	json_t *parts = json_array();

	while (*at) {
		time_t then;
		const char *end = read_time(at, &then);

		if (!end) {
			at++;
			continue;
		}
		json_array_append_new(parts, json_stringn(start, (size_t)(at - start)));
		json_array_append_new(parts, json_integer(then * (NS_PER_S / NS_PER_US)));
		start = at = end;
	}
	json_array_append_new(parts, json_string(start));
	return parts;
}
