#include "daemon/reader/endpoints/frameworks.h"

#include "common/base/text.h"
#include "daemon/python/container.h"

#include <assert.h>
#include <fnmatch.h>

#define PROBE(clue, steps)                   \
	{                                    \
		CLUE_##clue, .path = (steps) \
	}
#define PROBES(...)            \
	(const struct probe[]) \
	{                      \
		__VA_ARGS__,   \
		{              \
			0      \
		}              \
	}

/* These two start at the environ or the scope. A mount may shorten "path", but not "raw_path".
 * uvicorn makes a dict "asgi" for each request. */
#define WSGI_PROBES \
	PROBE(KEY, "$"), PROBE(METHOD, "$ [REQUEST_METHOD]"), PROBE(PATH, "$ [PATH_INFO]")
#define ASGI_PROBES                                                                         \
	PROBE(KEY, "$"), PROBE(METHOD, "$ [method]"), PROBE(PATH, "$ ?[raw_path] ?[path]"), \
	{                                                                                   \
		CLUE_STAMP, "$ [asgi]", "/uvicorn/"                                         \
	}

/* These start at the request. */
#define AIOHTTP_PROBES                                             \
	PROBE(METHOD, "$ _method"), PROBE(STAMP, "$ _match_info"), \
		PROBE(ROUTE, "$ _match_info _route _resource ?_formatter ?_path ?_prefix")

/*
 * A thread of a pool works for the task that awaits its future, perhaps through asyncio.shield.
 * That task's outermost coroutine has the request or the scope, or wraps one that has.
 */
#define POOL_PROBES(future)                                                                       \
	PROBES(PROBE(BASE, future " > ?[0] ?outer ?> ?[0] ?> ?> ?awaitable ?args ?[0] ?request"), \
	       PROBE(ROUTE, "$ resolver_match route"), AIOHTTP_PROBES,                            \
	       PROBE(BASE, "$ ?scope ?self ?_coro ?scope"), ASGI_PROBES)

static const struct probe django[] = {
	PROBE(BASE, "request"),
	PROBE(METHOD, "$ method"),
	PROBE(ROUTE, "$ resolver_match route"),
	PROBE(VIEW, "$ resolver_match _func_path"),
	PROBE(BASE, "request scope"),
	ASGI_PROBES,
	PROBE(STAMP, "request content_params"),
	{ 0 },
};

// clang-format off
static const struct framework frameworks[] = {
	{ "/django/", true, {
		{ "core/handlers/exception.py", "*inner", django, 0 },
		{ "core/handlers/asgi.py", "*process_request", django, 0 },
		{ "template/base.py", "*render_annotated",
		  PROBES(PROBE(TEMPLATE_LINE, "self token lineno"),
			 PROBE(TEMPLATE_FILE, "self origin name")), 0 } } },
	{ "/flask/", true, {
		{ "app.py", "*wsgi_app",
		  PROBES(PROBE(BASE, "ctx ?request ?_request"), PROBE(METHOD, "$ method"),
			 PROBE(STAMP, "$ view_args"), PROBE(ROUTE, "$ url_rule rule"),
			 PROBE(VIEW, "$ url_rule endpoint")), 0 } } },
	// FastAPI is built on it.
	{ "/starlette/", true, {
		{ "routing.py", "Route.handle",
		  PROBES(PROBE(ROUTE, "self path"), PROBE(VIEW, "self name"),
			 PROBE(BASE, "scope"), ASGI_PROBES), 0 },
		{ "routing.py", "Router.app", PROBES(PROBE(MOUNT, "route path")), 0 },
		{ "routing.py", "Router.__call__", PROBES(PROBE(MOUNT, "route path")), 0 },
		{ "responses.py", "StreamingResponse.*.wrap",
		  PROBES(PROBE(BASE, "task_group cancel_scope _host_task > ?scope ?self ?_coro ?scope"),
			 ASGI_PROBES), SITE_BODY },
		{ "background.py", "BackgroundTask.__call__", PROBES(PROBE(ANSWERED, "self")), 0 } } },
	{ "/aiohttp/", true, {
		{ "web_protocol.py", "*_handle_request",
		  PROBES(PROBE(BASE, "request"), PROBE(KEY, "$"), AIOHTTP_PROBES),
		  SITE_OUTERMOST | SITE_OWN_TASK },
		{ "web_ws.py", "WebSocketResponse.receive", PROBES(PROBE(ANSWERED, "self")), 0 } } },
	{ "/celery/", true, {
		{ "app/trace.py", "*trace_task",
		  PROBES(PROBE(VIEW, "name"), PROBE(BASE, "time_start"), PROBE(KEY, "$"),
			 PROBE(STAMP, "$")), 0 } } },

	{ "/gunicorn/", false, {
		{ "workers/*.py", "*handle_request",
		  PROBES(PROBE(START, "request_start"), PROBE(BASE, "environ"), WSGI_PROBES),
		  SITE_OUTERMOST } } },
	{ "/uvicorn/", false, {
		{ "protocols/http/*.py", "*run_asgi", PROBES(PROBE(BASE, "self scope"), ASGI_PROBES),
		  SITE_OUTERMOST | SITE_OWN_TASK } } },
	{ "/anyio/", false, {
		{ "_backends/_asyncio.py", "WorkerThread.run", POOL_PROBES("future"), SITE_POOL } } },
	{ "/concurrent/futures/", false, {
		{ "thread.py", "_WorkItem.run",
		  POOL_PROBES("self future _done_callbacks [-1] destination"), SITE_POOL } } },
	{ "/asgiref/", false, {
		{ "current_thread_executor.py", "_WorkItem.run",
		  POOL_PROBES("self future _done_callbacks [-1] destination"), SITE_POOL } } },
};

static const struct protocol {
	const char *arguments[2];
	struct anchor_site site;
} protocols[] = {
	{ { "environ", "start_response" },
	  { .probes = PROBES(PROBE(BASE, "environ"), WSGI_PROBES), SITE_OUTERMOST } },
	{ { "scope", "receive" },
	  { .probes = PROBES(PROBE(BASE, "scope"), ASGI_PROBES), SITE_OUTERMOST } },
};
// clang-format on

_Static_assert(ARRAY_LEN(frameworks) <= 8 * sizeof(framework_set), "a set has a bit for each");

const struct framework *framework_of(const struct code *code, framework_set *seen)
{
	const struct framework *found = NULL;
	const char *latest = NULL;

	// A folder further up, such as a virtual environment's, may have the name of another.
	for (size_t i = 0; i < ARRAY_LEN(frameworks); i++) {
		const char *at = strstr(code->file, frameworks[i].folder);

		if (at && (!latest || at > latest) && !strstr(at, "-packages/") &&
		    !strstr(at, "/lib/python")) {
			latest = at;
			found = &frameworks[i];
		}
	}
	*seen |= found ? 1U << (found - frameworks) : 0;
	return found;
}

const struct anchor_site *framework_site(const struct framework *framework, const struct code *code)
{
	for (size_t i = 0; i < FRAMEWORK_MAX_SITES && framework->sites[i].file; i++) {
		const struct anchor_site *site = &framework->sites[i];

		if (fnmatch(site->function, code->name, 0) != 0)
			continue;
		AUTO(mem_release) char *file = xasprintf("*%s%s", framework->folder, site->file);

		if (fnmatch(file, code->file, 0) == 0)
			return site;
	}
	return NULL;
}

const struct anchor_site *framework_protocol_site(const struct objects *objects,
						  const struct code *code)
{
	raddr_t table = remote_word(objects->mem,
				    code->address + objects->python->offsets.code_local_names);
	const struct anchor_site *found = NULL;
	address_vec names = { 0 };

	// They may follow a `self`.
	if (container_items(objects, table, 3, &names))
		for (size_t i = 0; i + 1 < names.len; i++)
			for (size_t p = 0; p < ARRAY_LEN(protocols); p++)
				if (object_is_string(objects, names.items[i],
						     protocols[p].arguments[0]) &&
				    object_is_string(objects, names.items[i + 1],
						     protocols[p].arguments[1]))
					found = &protocols[p].site;
	vec_deinit(&names);
	return found;
}

static struct chase_op compile_step(const char *step, size_t bytes)
{
	struct chase_op op = { .kind = OP_NAME, .is_optional = *step == '?' };
	uint64_t words[CHASE_NAME_MAX_BYTES / 8] = { 0 };

	step += op.is_optional;
	bytes -= op.is_optional;
	if (*step == '>')
		op.kind = OP_WAITER;
	else if (*step == '[')
		op.kind = step[1] == '0' ? OP_FIRST : step[1] == '-' ? OP_LAST : OP_KEY;
	assert(bytes < sizeof(words));
	if (op.kind == OP_KEY)
		memcpy(words, step + 1, bytes - 2);
	else
		memcpy(words, step, bytes);
	op.argument = chase_hash(words[0], words[1], words[2]);
	return op;
}

static bool is_seen(const char *folder, framework_set seen)
{
	for (size_t i = 0; i < ARRAY_LEN(frameworks); i++)
		if (text_equal(frameworks[i].folder, folder))
			return seen >> i & 1;
	return false;
}

void framework_compile(const struct anchor_site *site, framework_set seen,
		       struct chase_op out[CHASE_OPS])
{
	uint32_t count = 0;

	for (const struct probe *probe = site->probes; probe->path; probe++) {
		if (probe->only_under && !is_seen(probe->only_under, seen))
			continue;
		struct chase_op *start = &out[count++];
		const char *step = probe->path + strspn(probe->path, "$ ");

		while (*step) {
			size_t bytes = strcspn(step, " ");

			assert(count + 3 < CHASE_OPS);
			out[count++] = compile_step(step, bytes);
			step += bytes + strspn(step + bytes, " ");
		}
		out[count++] = (struct chase_op){ .kind = OP_TAKE, .role = (uint8_t)probe->role };
		*start = (struct chase_op){ count,
					    *probe->path == '$' ? OP_FROM_BASE : OP_FROM_FRAME,
					    .role = (uint8_t)probe->role };
	}
	out[count] = (struct chase_op){ .kind = OP_END };
}
