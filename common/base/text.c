#include "common/base/text.h"

size_t text_decode(const char *text, uint32_t *out_code_point)
{
	static const uint32_t smallest[] = { 0, 1, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;
	size_t len = bytes[0] < 0x80 ? 1 : bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;

	if ((bytes[0] & 0xc0) == 0x80 || bytes[0] > 0xf4)
		return 0;
	uint32_t point = len == 1 ? bytes[0] : bytes[0] & (0x7fU >> len);

	for (size_t i = 1; i < len; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (bytes[i] & 0x3fU);
	}
	if (point < smallest[len] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
		return 0;
	*out_code_point = point;
	return len;
}

void text_append_code_point(struct buffer *out, uint32_t code_point)
{
	static const uint8_t lead[] = { 0, 0, 0xc0, 0xe0, 0xf0 };
	size_t len = code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;
	uint8_t *bytes = buffer_extend(out, len);

	for (size_t i = len - 1; i > 0; i--, code_point >>= 6)
		bytes[i] = (uint8_t)(0x80 | (code_point & 0x3f));
	bytes[0] = (uint8_t)(lead[len] | code_point);
}

static bool steers_terminal(uint32_t point)
{
	return point < 0x20 || (point >= 0x7f && point <= 0x9f) ||
	       (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

static char *escape(const char *text, bool for_terminal)
{
	struct buffer out = { 0 };

	while (*text) {
		uint32_t point = 0;
		size_t len = text_decode(text, &point);

		if (!len)
			buffer_printf(&out, "\\x%02x", (uint8_t)*text);
		else if (!for_terminal || !steers_terminal(point))
			buffer_append(&out, text, len);
		else if (point == '\n')
			buffer_puts(&out, "\\n");
		else if (point < 0x80)
			buffer_printf(&out, "\\x%02x", point);
		else
			buffer_printf(&out, "\\u%04x", point);
		text += MAX(len, 1);
	}
	return buffer_take(&out);
}

char *text_valid_utf8(const char *text)
{
	return escape(text, false);
}

char *text_printable(const char *text)
{
	return escape(text, true);
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t len = strlen(text), suffix_len = strlen(suffix);

	return len >= suffix_len && text_equal(text + len - suffix_len, suffix);
}

const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}
