#include "cli/view/code_text.h"

#include "common/base/text.h"

#include <ctype.h>
#include <iconv.h>
#include <wchar.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define TAB_COLUMNS 8
#define LINE_MAX_BYTES 2000
#define CODING_MAX_BYTES 32
#define UTF8_MAX_BYTES 4
#define NO_CONVERTER ((iconv_t)-1)

static const char *next_line(const char *line)
{
	line += strcspn(line, "\r\n");
	return line + (text_starts_with(line, "\r\n") ? 2 : *line != '\0');
}

/* PEP 263: a comment on one of the first two lines, with no code before it. */
static bool find_coding(const char *text, char name[CODING_MAX_BYTES])
{
	for (int number = 1; number <= 2; number++, text = next_line(text)) {
		const char *at = text + strspn(text, " \t\f"), *end = at + strcspn(at, "\r\n");
		size_t len = 0;

		if (at != end && *at != '#')
			return false;
		while (at < end && !text_starts_with(at, "coding:") &&
		       !text_starts_with(at, "coding="))
			at++;
		if (at == end)
			continue;
		at += strlen("coding:");
		at += strspn(at, " \t");
		for (; len < CODING_MAX_BYTES - 1 &&
		       (isalnum((uint8_t)*at) || *at == '-' || *at == '_');
		     at++)
			name[len++] = (char)tolower((uint8_t)*at);
		name[len] = '\0';
		return len > 0;
	}
	return false;
}

/* Python takes - and _ anywhere in a name, and Emacs's endings such as "latin-1-unix". */
static iconv_t open_converter(char *name)
{
	iconv_t converter = iconv_open("UTF-8", name);
	char *out = name;

	if (converter != NO_CONVERTER)
		return converter;
	for (const char *at = name; *at; at++)
		if (isalnum((uint8_t)*at))
			*out++ = *at;
	*out = '\0';
	converter = iconv_open("UTF-8", name);
	if (converter == NO_CONVERTER &&
	    (text_starts_with(name, "latin1") || text_starts_with(name, "isolatin1")))
		return iconv_open("UTF-8", "ISO-8859-1");
	return converter;
}

/* A byte that does not convert is kept, and is later shown as an escape. */
static char *to_utf8(const char *text)
{
	char name[CODING_MAX_BYTES];

	if (text_starts_with(text, BYTE_ORDER_MARK))
		return xstrdup(text + strlen(BYTE_ORDER_MARK));
	iconv_t converter = find_coding(text, name) ? open_converter(name) : NO_CONVERTER;

	if (converter == NO_CONVERTER)
		return xstrdup(text);
	size_t in_left = strlen(text), out_left = in_left * UTF8_MAX_BYTES;
	char *result = xcalloc(out_left + 1, 1), *out = result, *in = (char *)text;

	while (iconv(converter, &in, &in_left, &out, &out_left) == (size_t)-1 && in_left &&
	       out_left) {
		*out++ = *in++;
		in_left--;
		out_left--;
	}
	iconv_close(converter);
	return result;
}

static char *tidy_line(const char *at)
{
	struct buffer line = { 0 };
	int column = 0;

	while (*at && *at != '\r' && *at != '\n' && line.len < LINE_MAX_BYTES) {
		uint32_t point = '?';
		size_t len = text_decode(at, &point);
		int width = wcwidth((wchar_t)point);

		len = MAX(len, 1);
		if (*at == '\t') {
			width = TAB_COLUMNS - column % TAB_COLUMNS;
			buffer_printf(&line, "%*s", width, "");
		} else if (*at != '\f') {
			buffer_append(&line, at, len);
		}
		column += MAX(width, 0);
		at += len;
	}
	if (*at && *at != '\r' && *at != '\n')
		buffer_puts(&line, "…");
	while (line.len && line.data[line.len - 1] == ' ')
		buffer_truncate(&line, line.len - 1);
	return buffer_take(&line);
}

bool code_text_split(const struct buffer *bytes, line_vec *out, struct error *err)
{
	if (!bytes->len)
		return true;
	if (memchr(bytes->data, 0, bytes->len))
		return fail(err, ERR_INVALID, "it is not Python source: it holds NUL bytes");
	AUTO(mem_release) char *text = to_utf8(bytes->data);

	for (const char *line = text; *line; line = next_line(line))
		vec_push(out, tidy_line(line));
	return true;
}
