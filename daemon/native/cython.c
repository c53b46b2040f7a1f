#include "daemon/native/cython.h"

#include "common/base/io.h"
#include "common/base/text.h"

#include <ctype.h>

#define GENERATED_MAX_BYTES ((size_t)64 << 20)
#define SOURCE_PATH_MAX_BYTES 1024
#define SOURCE_FILES_MAX 256
#define DIGITS "0123456789"

static const struct prefix {
	const char *text;
	enum cython_layer layer;
} prefixes[] = {
	{ "__pyx_pw_", CYTHON_WRAPPER },
	{ "__pyx_pf_", CYTHON_DEF },
	{ "__pyx_gb_", CYTHON_DEF },
	{ "__pyx_f_", CYTHON_CDEF },
};

/* A package, module, class or outer function is its length, its name and an underscore. */
static const char *take_scope(const char **rest, size_t *out_len)
{
	char *name;

	*out_len = isdigit((unsigned char)**rest) ? strtoul(*rest, &name, 10) : 0;
	if (!*out_len || *out_len >= strlen(name) || name[*out_len] != '_' || !name[*out_len + 1])
		return NULL;
	*rest = name + *out_len + 1;
	return name;
}

static const char *skip_module(const char *mangled, const char *library)
{
	const char *module = text_basename(library), *rest = mangled, *after_first = NULL, *scope;
	size_t len;

	while ((scope = take_scope(&rest, &len))) {
		if (len == strcspn(module, ".") && memcmp(scope, module, len) == 0)
			return rest;
		after_first = after_first ? after_first : rest;
	}
	return after_first ? after_first : mangled;
}

/* A function's name may follow a serial number, so "4read_all" is more likely one than two. */
static void append_qualified(const char *rest, struct buffer *out)
{
	const char *after = rest, *scope;
	size_t len;

	while ((scope = take_scope(&after, &len)) &&
	       (isupper((unsigned char)scope[scope[0] == '_']) || isdigit((unsigned char)*after))) {
		buffer_printf(out, "%.*s.", (int)len, scope);
		rest = after;
	}
	size_t serial = strspn(rest, DIGITS);

	buffer_puts(out, rest[serial] ? rest + serial : rest);
}

enum cython_layer cython_name(const char *symbol, const char *library, struct buffer *out)
{
	if (text_starts_with(symbol, "__Pyx_"))
		return CYTHON_HELPER;
	if (text_starts_with(symbol, "__pyx_fuse_"))
		symbol = strstr(symbol + 1, "__pyx_");
	for (size_t i = 0; symbol && i < ARRAY_LEN(prefixes); i++) {
		if (text_starts_with(symbol, prefixes[i].text)) {
			append_qualified(skip_module(symbol + strlen(prefixes[i].text), library),
					 out);
			return prefixes[i].layer;
		}
	}
	return CYTHON_NONE;
}

/* The comments give a path from wherever Cython ran; a module's own source lies beside its C. */
static uint32_t add_file(struct cython_lines *lines, const char *written, const char *c_path)
{
	const char *name = text_basename(written), *c_name = text_basename(c_path);
	bool beside = written[0] != '/' && strncmp(name, c_name, strcspn(name, ".") + 1) == 0;
	AUTO(mem_release)
	char *path = beside ? xasprintf("%.*s%s", (int)(c_name - c_path), c_path, name)
			    : xstrdup(written);

	return intern_add(&lines->files, path, strlen(path));
}

/* Each piece of C follows a comment that opens with the file in quotes, a colon and the line. */
static bool parse_mark(char *text, const char **out_file, uint32_t *out_line)
{
	text += strspn(text, " ");
	char *end = text_starts_with(text, "/* \"") ? strstr(text + 4, "\":") : NULL;

	if (!end || end - text > SOURCE_PATH_MAX_BYTES)
		return false;
	*end = '\0';
	*out_file = text + 4;
	*out_line = (uint32_t)strtoul(end + 2, NULL, 10) & INT32_MAX;
	return *out_line > 0;
}

void cython_lines_load(struct cython_lines *lines, int fd, const char *path)
{
	AUTO(buffer_deinit) struct buffer text = { 0 };
	uint64_t number = 0;

	if (!io_read_to_end(fd, GENERATED_MAX_BYTES, &text, NULL))
		return;
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		const char *file;
		uint32_t source_line;

		number++;
		if (!parse_mark(line, &file, &source_line))
			continue;
		if (intern_count(&lines->files) >= SOURCE_FILES_MAX) {
			lines->spans.len = 0;
			return;
		}
		spans_add(&lines->spans,
			  (struct code_span){ number, UINT64_MAX,
					      (uint64_t)add_file(lines, file, path) << 32 |
						      source_line });
	}
}

void cython_lines_deinit(struct cython_lines *lines)
{
	vec_deinit(&lines->spans);
	intern_deinit(&lines->files);
}

bool cython_lines_find(const struct cython_lines *lines, int32_t c_line, const char **out_file,
		       int32_t *out_line)
{
	const struct code_span *span = spans_find(&lines->spans, (uint64_t)c_line);

	if (!span)
		return false;
	*out_file = intern_get(&lines->files, (uint32_t)(span->value >> 32));
	*out_line = (int32_t)(span->value & INT32_MAX);
	return true;
}
