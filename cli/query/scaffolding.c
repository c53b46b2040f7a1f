#include "cli/query/scaffolding.h"

#include "common/base/text.h"

/* No installer writes a longer script, so a line past this one is the user's. */
#define LAUNCHER_MAX_LINES 40

/* Each is a path below a folder of packages, or its start, and the last part of a name. */
static const struct dispatcher {
	const char *path, *name;
} dispatchers[] = {
	{ "aiohttp/web_app.py", "_handle" },
	{ "aiohttp/web_middlewares.py", "impl" },
	{ "aiohttp/web_urldispatcher.py", "_handle" },
	{ "celery/app/task.py", "__call__" },
	{ "celery/app/trace.py", "trace_task" },
	{ "django/core/handlers/", "__call__" },
	{ "django/core/handlers/exception.py", "inner" },
	{ "django/views/generic/base.py", "view" },
	{ "fastapi/applications.py", "__call__" },
	{ "fastapi/middleware/", "__call__" },
	{ "flask/app.py", "wsgi_app" },
	{ "starlette/applications.py", "__call__" },
	{ "starlette/middleware/", "__call__" },
	{ "starlette/middleware/base.py", "call_next" },
	{ "starlette/routing.py", "__call__" },
};

/* Whether some installed code has this text in its path. */
static bool has_packages_in(const struct profile *profile, const char *folder)
{
	for (uint32_t id = 0; id < intern_count(&profile->functions); id++) {
		const char *file = profile_string(profile, profile_function(profile, id)->file);

		if (strstr(file, "-packages/") && strstr(file, folder))
			return true;
	}
	return false;
}

bool scaffolding_is_launcher(const struct profile *profile, const struct frame *frame)
{
	const struct function *function = profile_function(profile, frame->function);
	const char *name = profile_string(profile, function->name);
	const char *file = profile_string(profile, function->file), *bin = strstr(file, "/bin/");

	if (!bin || bin + strlen("/bin/") != text_basename(file) ||
	    frame->line > LAUNCHER_MAX_LINES ||
	    !(text_equal(name, "<module>") || text_equal(name, "importlib_load_entry_point")))
		return false;
	// The script may have been started by a relative path, so only its last folders are known.
	const char *prefix = memrchr(file, '/', (size_t)(bin - file)) ?: file;
	AUTO(mem_release) char *beside = xasprintf("%.*s/lib", (int)(bin - prefix), prefix);
	// pipx and uv put a link to the script on PATH. Only its name then leads to the package.
	AUTO(mem_release) char *namesake = xasprintf("-packages/%s/", text_basename(file));

	return has_packages_in(profile, beside) || has_packages_in(profile, namesake);
}

bool scaffolding_dispatches(const char *name, const char *path)
{
	const char *dot = strrchr(name, '.');

	for (size_t i = 0; i < ARRAY_LEN(dispatchers); i++)
		if (text_starts_with(path, dispatchers[i].path) &&
		    text_equal(dot ? dot + 1 : name, dispatchers[i].name))
			return true;
	return false;
}
