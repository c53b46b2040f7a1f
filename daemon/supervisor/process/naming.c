#include "daemon/supervisor/process/naming.h"

#include "common/base/text.h"

#include <ctype.h>

#define DEFAULT_NAME_MAX_BYTES (NAME_MAX_BYTES - 16)

bool naming_is_pid(const char *text)
{
	return *text && !text[strspn(text, "0123456789")];
}

bool naming_check(const char *name, struct error *err)
{
	AUTO(mem_release) char *printable = text_printable(name);

	if (!*name || strlen(name) > NAME_MAX_BYTES)
		return fail(err, ERR_USAGE, "a name has 1 to %d bytes", NAME_MAX_BYTES);
	if (naming_is_pid(name))
		return fail(err, ERR_USAGE, "the name %s would be taken for a pid; add a letter",
			    name);
	if (*name == '-' || strchr(name, '/') || !text_equal(name, printable))
		return fail(err, ERR_USAGE,
			    "a name has no slash, control character or leading dash, unlike \"%s\"",
			    name);
	return true;
}

char *naming_from_text(const char *text)
{
	AUTO(buffer_deinit) struct buffer name = { 0 };

	for (const char *at = text; *at && name.len < DEFAULT_NAME_MAX_BYTES;) {
		uint32_t code_point;
		size_t len = text_decode(at, &code_point);

		if (len > 1 || isalnum((unsigned char)*at) || (name.len && strchr("_.@+", *at)))
			buffer_append(&name, at, len);
		else if (name.len && name.data[name.len - 1] != '-')
			buffer_puts(&name, "-");
		at += MAX(len, 1);
	}
	if (name.len && name.data[name.len - 1] == '-')
		buffer_truncate(&name, name.len - 1);
	if (name.len && naming_is_pid(name.data))
		buffer_puts(&name, "-py");
	return name.len && naming_check(name.data, NULL) ? buffer_take(&name) : xstrdup("python");
}

char *naming_from_container(const struct container *container)
{
	const char *name = container->fields[CONTAINER_NAME];
	const char *pod = container_get(container, CONTAINER_POD);
	AUTO(mem_release)
	char *text = name && container->fields[CONTAINER_NAMESPACE] ? xasprintf("%s.%s", pod, name)
								    : xstrdup(name ?: pod);

	text[strnlen(text, NAME_MAX_BYTES)] = '\0';
	return naming_check(text, NULL) ? xstrdup(text) : naming_from_text(text);
}

static const char *next_argument(const char *argument, const char *end)
{
	const char *next = argument ? argument + strlen(argument) + 1 : end;

	return next < end ? next : NULL;
}

/* What an interpreter was told to run; NULL for -c, standard input or a prompt. */
static const char *python_subject(const char *program, const char *end)
{
	for (const char *at = program; (at = next_argument(at, end));) {
		if (*at != '-')
			return at;
		if (text_equal(at, "--"))
			return next_argument(at, end);
		// Short flags cluster, and these four take the rest of the word or the next one.
		const char *flag = at[1] == '-' ? NULL : strpbrk(at, "cmWX");

		if (!at[1] || (flag && *flag == 'c'))
			return NULL;
		if (flag && *flag == 'm')
			return flag[1] ? flag + 1 : next_argument(at, end);
		if ((flag && !flag[1]) || text_equal(at, "--check-hash-based-pycs"))
			at = next_argument(at, end);
	}
	return NULL;
}

char *naming_from_arguments(const char *arguments, size_t bytes)
{
	const char *subject = NULL;

	if (!bytes)
		return naming_from_text("");
	if (text_starts_with(text_basename(arguments), "python"))
		subject = python_subject(arguments, arguments + bytes);
	AUTO(mem_release) char *path = xstrdup(subject ? subject : arguments);
	// A package or folder that is run goes by the folder's name.
	static const char *const endings[] = { ".py", ".pyc", ".pyz", "/__main__", "/" };

	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		if (text_ends_with(path, endings[i]))
			path[strlen(path) - strlen(endings[i])] = '\0';
	return naming_from_text(text_basename(path));
}
