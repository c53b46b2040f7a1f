#include "daemon/supervisor/api/request.h"

#include "common/base/text.h"
#include "common/proto/protocol.h"
#include "daemon/supervisor/config/options.h"

#include <stddef.h>

#define IN(method) (1U << (method))
#define SELECTING (~(IN(METHOD_LIST) | IN(METHOD_STOP)))
#define RANGING (IN(METHOD_FETCH) | IN(METHOD_SOURCE))
#define WINDOWING (IN(METHOD_OPEN_WINDOW) | IN(METHOD_CLOSE_WINDOW))
#define MARKING (IN(METHOD_MARK) | WINDOWING)
#define AT(field) offsetof(struct request, field)

static const char *const method_names[METHOD_COUNT] = {
	[METHOD_LIST] = "List",
	[METHOD_FETCH] = "Fetch",
	[METHOD_RESET] = "Reset",
	[METHOD_ATTACH] = "Attach",
	[METHOD_WAIT] = "Wait",
	[METHOD_DETACH] = "Detach",
	[METHOD_PAUSE] = "Pause",
	[METHOD_RESUME] = "Resume",
	[METHOD_STOP] = "Stop",
	[METHOD_HISTORY] = "History",
	[METHOD_MARK] = "Mark",
	[METHOD_OPEN_WINDOW] = "OpenWindow",
	[METHOD_CLOSE_WINDOW] = "CloseWindow",
	[METHOD_SNAPSHOT] = "Snapshot",
	[METHOD_SOURCE] = "Source",
};

enum type {
	TYPE_INTEGER,
	TYPE_BOOLEAN,
	TYPE_TEXT,
	TYPE_OBJECT,
	TYPE_TEXTS,
};

static const char *const type_names[] = {
	[TYPE_INTEGER] = "a whole number in its range",	  [TYPE_BOOLEAN] = "true or false",
	[TYPE_TEXT] = "a string that is not empty",	  [TYPE_OBJECT] = "an object",
	[TYPE_TEXTS] = "an array of one or more strings",
};

static const struct parameter {
	const char *name;
	unsigned methods;
	enum type type;
	size_t offset;
	int64_t low, high;
} parameters[] = {
	{ "id", SELECTING, TYPE_INTEGER, AT(selector.id), 1, INT64_MAX },
	{ "target", SELECTING, TYPE_TEXT, AT(selector.target), 0, 0 },
	{ "unit", SELECTING, TYPE_TEXT, AT(selector.unit), 0, 0 },
	{ "cgroup", SELECTING, TYPE_TEXT, AT(selector.cgroup), 0, 0 },
	{ "container", SELECTING, TYPE_TEXT, AT(selector.container), 0, 0 },
	{ "pod", SELECTING, TYPE_TEXT, AT(selector.pod), 0, 0 },
	{ "after", IN(METHOD_FETCH), TYPE_INTEGER, AT(after), 0, INT64_MAX },
	{ "since_ns", RANGING | IN(METHOD_LIST), TYPE_INTEGER, AT(since_ns), INT64_MIN, INT64_MAX },
	{ "until_ns", RANGING, TYPE_INTEGER, AT(until_ns), INT64_MIN, INT64_MAX },
	{ "flush", IN(METHOD_FETCH) | IN(METHOD_CLOSE_WINDOW), TYPE_BOOLEAN, AT(flush), 0, 0 },
	{ "whole", IN(METHOD_FETCH), TYPE_BOOLEAN, AT(whole), 0, 0 },
	{ "uid", IN(METHOD_FETCH), TYPE_INTEGER, AT(uid), 0, UINT32_MAX - 1 },
	{ "file", IN(METHOD_SOURCE), TYPE_TEXT, AT(file), 0, 0 },
	{ "options", IN(METHOD_ATTACH), TYPE_OBJECT, AT(options), 0, 0 },
	{ "will_run", IN(METHOD_ATTACH), TYPE_TEXTS, AT(will_run), 0, 0 },
	{ "starter_uid", IN(METHOD_ATTACH), TYPE_INTEGER, AT(starter_uid), 0, UINT32_MAX - 1 },
	{ "pid", IN(METHOD_WAIT), TYPE_INTEGER, AT(pid), 1, INT32_MAX },
	{ "discard", IN(METHOD_DETACH), TYPE_BOOLEAN, AT(discard), 0, 0 },
	{ "step_ns", IN(METHOD_FETCH), TYPE_INTEGER, AT(step_ns), 0, INT64_MAX },
	{ "self", MARKING, TYPE_BOOLEAN, AT(self), 0, 0 },
	{ "name", MARKING, TYPE_TEXT, AT(name), 0, 0 },
	{ "time_ns", MARKING, TYPE_INTEGER, AT(time_ns), 1, INT64_MAX },
	{ "length_ns", IN(METHOD_CLOSE_WINDOW), TYPE_INTEGER, AT(length_ns), 1, INT64_MAX },
	{ "lost", IN(METHOD_OPEN_WINDOW), TYPE_INTEGER, AT(lost), 0, UINT32_MAX },
	{ "handle", WINDOWING, TYPE_INTEGER, AT(handle), 1, INT64_MAX },
	{ "thread", IN(METHOD_OPEN_WINDOW), TYPE_INTEGER, AT(thread), 1, INT32_MAX },
	{ "frame_start", IN(METHOD_OPEN_WINDOW), TYPE_INTEGER, AT(frame_start), 1, INT64_MAX },
	{ "frame_end", IN(METHOD_OPEN_WINDOW), TYPE_INTEGER, AT(frame_end), 1, INT64_MAX },
	{ "kind", IN(METHOD_SNAPSHOT), TYPE_TEXT, AT(kind), 0, 0 },
	{ "settings", IN(METHOD_SNAPSHOT), TYPE_OBJECT, AT(settings), 0, 0 },
	{ "nonblocking", IN(METHOD_SNAPSHOT), TYPE_BOOLEAN, AT(nonblocking), 0, 0 },
	{ "subprocesses", IN(METHOD_SNAPSHOT), TYPE_BOOLEAN, AT(subprocesses), 0, 0 },
	{ "context", IN(METHOD_OPEN_WINDOW), TYPE_INTEGER, AT(context), 1, INT64_MAX },
	{ "outer", IN(METHOD_OPEN_WINDOW), TYPE_INTEGER, AT(outer), 1, INT64_MAX },
	{ "skip", IN(METHOD_OPEN_WINDOW), TYPE_BOOLEAN, AT(skip), 0, 0 },
};

static bool is_texts(const json_t *array)
{
	for (size_t i = 0; i < json_array_size(array); i++)
		if (!json_is_string(json_array_get(array, i)))
			return false;
	return json_array_size(array) > 0;
}

static bool take_value(const struct parameter *parameter, const json_t *value, void *field)
{
	switch (parameter->type) {
	case TYPE_INTEGER:
		*(int64_t *)field = json_integer_value(value);
		return json_is_integer(value) && json_integer_value(value) >= parameter->low &&
		       json_integer_value(value) <= parameter->high;
	case TYPE_BOOLEAN:
		*(bool *)field = json_is_true(value);
		return json_is_boolean(value);
	case TYPE_TEXT:
		*(const char **)field = json_string_value(value);
		return json_string_length(value) > 0;
	case TYPE_OBJECT:
	case TYPE_TEXTS:
		*(const json_t **)field = value;
		return parameter->type == TYPE_OBJECT ? json_is_object(value) : is_texts(value);
	}
	return false;
}

static bool take_parameter(struct request *request, const char *name, const json_t *value,
			   bool optional, struct error *err)
{
	for (size_t i = 0; i < ARRAY_LEN(parameters); i++) {
		const struct parameter *it = &parameters[i];

		if (!text_equal(name, it->name) || !(it->methods & IN(request->method)))
			continue;
		return json_is_null(value) || take_value(it, value, (char *)request + it->offset) ||
		       fail(err, ERR_USAGE, "the parameter %s must be %s", name,
			    type_names[it->type]);
	}
	return optional ||
	       fail(err, ERR_USAGE, "%s has no parameter \"%.64s\". See: man profd-protocol",
		    method_names[request->method], name);
}

static bool take_parameters(struct request *request, bool optional, struct error *err)
{
	json_t *given = json_object_get(request->frame, optional ? "optional" : "parameters");
	const char *name;
	json_t *value;

	if (given && !json_is_object(given) && !json_is_null(given))
		return fail(err, ERR_USAGE, "the parameters must be an object");
	json_object_foreach(given, name, value)
		if (!take_parameter(request, name, value, optional, err))
			return false;
	return true;
}

static bool take_method(struct request *request, struct error *err)
{
	const char *name = json_string_value(json_object_get(request->frame, "method"));

	if (!name)
		return fail(err, ERR_USAGE, "the request has no method. See: man profd-protocol");
	for (request->method = 0; request->method < METHOD_COUNT; request->method++)
		if (text_starts_with(name, PROTOCOL_INTERFACE) &&
		    text_equal(name + strlen(PROTOCOL_INTERFACE), method_names[request->method]))
			return true;
	return fail(err, ERR_UNSUPPORTED,
		    "this daemon (profd " PROFD_VERSION ") has no method \"%.64s\"; if profd was "
		    "upgraded, restart it",
		    name);
}

static bool take_frame(struct request *request, struct error *err)
{
	const struct selector *selector = &request->selector;

	if (!take_method(request, err) || !take_parameters(request, true, err) ||
	    !take_parameters(request, false, err))
		return false;
	if (!!selector->id + !!selector->target + !!selector->unit + !!selector->cgroup +
		    (selector->container || selector->pod) + request->self >
	    1)
		return fail(err, ERR_USAGE,
			    "give only one of id, target, unit and cgroup, or self, or container "
			    "and pod");
	request->oneway = json_is_true(json_object_get(request->frame, "oneway"));
	if (request->oneway && !(IN(request->method) & MARKING))
		return fail(err, ERR_USAGE, "%s cannot be oneway", method_names[request->method]);
	return options_check(request->options, err);
}

bool request_parse(const char *text, size_t bytes, struct request *out, struct error *err)
{
	struct request request = { .since_ns = INT64_MIN, .until_ns = INT64_MAX, .uid = -1 };
	json_error_t why;

	request.frame = json_loadb(text, bytes, JSON_REJECT_DUPLICATES, &why);
	if (!request.frame)
		return fail(err, ERR_USAGE, "the request is not JSON: %s", why.text);
	if (!take_frame(&request, err)) {
		request_deinit(&request);
		return false;
	}
	*out = request;
	return true;
}

void request_deinit(struct request *request)
{
	json_decref(request->frame);
	*request = (struct request){ 0 };
}
