#include "daemon/python/notebook.h"

#include "common/base/text.h"
#include "daemon/python/instance.h"
#include "daemon/python/states.h"

#include <inttypes.h>

#define KERNEL_FOLDER "/ipykernel_"
#define SHELL_PREFIX "<ipython-input-"
#define DIGITS "0123456789"
#define NUMBER_PREFIX "/In["
#define LINES_MAX 65536
/* An entry of linecache is a size, a time, the lines and a name. */
#define ENTRY_LINES 2

/* What follows the hash in the name of a kernel's cell, or NULL for any other name. */
static const char *after_hash(const char *file)
{
	const char *at = strstr(file, KERNEL_FOLDER);

	if (!at)
		return NULL;
	at += strlen(KERNEL_FOLDER);
	at += strspn(at, DIGITS);
	if (*at++ != '/' || !strspn(at, DIGITS))
		return NULL;
	at += strspn(at, DIGITS);
	return text_equal(at, ".py") || text_starts_with(at, NUMBER_PREFIX) ? at : NULL;
}

bool notebook_is_cell(const char *file)
{
	return text_starts_with(file, SHELL_PREFIX) || after_hash(file);
}

/* Follows attributes from a module of the main interpreter. The list ends in NULL. */
static raddr_t follow(const struct objects *objects, const char *module, const char *const *names)
{
	raddr_t object = states_module(objects, states_main_interpreter(objects), module);

	for (; object && *names; names++)
		object = instance_attribute(objects, object, *names);
	return object;
}

char *notebook_name_cell(const struct objects *objects, const char *file)
{
	static const char *const to_numbers[] = { "InteractiveShell", "_instance", "compile",
						  "_filename_map", NULL };
	const char *rest = after_hash(file);
	int64_t number;

	if (!rest)
		return NULL;
	raddr_t numbers = follow(objects, "IPython.core.interactiveshell", to_numbers);

	if (!object_read_integer(objects, dict_find(objects, numbers, file), &number))
		return NULL;
	return xasprintf("%.*s" NUMBER_PREFIX "%" PRId64 "]", (int)(rest - file), file, number);
}

static bool find_lines(const struct objects *objects, const char *file, address_vec *out)
{
	const char *rest = after_hash(file);
	AUTO(mem_release)
	char *key = rest ? xasprintf("%.*s.py", (int)(rest - file), file) : xstrdup(file);
	raddr_t cache = follow(objects, "linecache", (const char *const[]){ "cache", NULL });
	address_vec entry = { 0 };
	bool found =
		container_items(objects, dict_find(objects, cache, key), ENTRY_LINES + 1, &entry) &&
		entry.len > ENTRY_LINES &&
		container_items(objects, entry.items[ENTRY_LINES], LINES_MAX, out) &&
		out->len < LINES_MAX;

	vec_deinit(&entry);
	return found;
}

/* It leaves out the newline, which a line that is cut has lost in any case. */
static bool read_line(const struct objects *objects, raddr_t string, struct buffer *out)
{
	size_t start = out->len;

	if (object_kind(objects, string) != OBJECT_STRING ||
	    !object_read_string(objects, string, out))
		return false;
	buffer_truncate(out, start + strcspn(out->data + start, "\r\n"));
	return true;
}

bool notebook_read_text(const struct objects *objects, const char *file, size_t limit_bytes,
			struct buffer *out)
{
	address_vec lines = { 0 };
	bool whole = find_lines(objects, file, &lines);

	for (size_t i = 0; whole && i < lines.len; i++) {
		whole = read_line(objects, lines.items[i], out) && out->len < limit_bytes;
		buffer_puts(out, "\n");
	}
	vec_deinit(&lines);
	return whole;
}

bool notebook_read_line(const struct objects *objects, const char *file, int32_t line,
			struct buffer *out)
{
	address_vec lines = { 0 };
	bool found = find_lines(objects, file, &lines) && line > 0 && (size_t)line <= lines.len &&
		     read_line(objects, lines.items[line - 1], out);

	vec_deinit(&lines);
	return found;
}
