#include "cli/export/markup.h"

#include "common/base/text.h"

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
