#include "cli/serve/route.h"

#include "cli/source/daemon.h"
#include "common/base/units.h"
#include "common/proto/protocol.h"

const char *request_parameter(const struct request *request, const char *name)
{
	const json_t *values = json_object_get(request->parameters, name);

	return json_string_value(json_array_get(values, json_array_size(values) - 1));
}

bool request_names_recording(const struct request *request)
{
	return request_parameter(request, "recording") || request_parameter(request, "id");
}

int32_t request_pid(const struct request *request)
{
	return daemon_selected_pid(
		&(struct selector){ .target = request_parameter(request, "recording") });
}

bool request_open(const struct request *request, struct source *out, struct error *err)
{
	struct selector selector = { .target = request_parameter(request, "recording"),
				     .socket = request->socket,
				     .patience_s = ROUTE_PATIENCE_S };
	const char *id = request_parameter(request, "id");

	if (id && selector.target)
		return fail(err, ERR_USAGE, "recording and id both name a recording; give one");
	if (id && !units_parse_integer(id, 1, AFTER_EVERY_CHUNK, &selector.id, err))
		return wrap(err, "id");
	return daemon_open(out, &selector, err);
}

bool request_choose_fleet(const struct request *request, struct options *options, struct error *err)
{
	const struct options *server = request->fleet;
	const char *target = request_parameter(request, "fleet");

	if (!server)
		return fail(err, ERR_NOT_FOUND, "this server was started without a fleet");
	if (request_names_recording(request))
		return fail(err, ERR_USAGE, "give either a recording or a part of the fleet");
	options->given |= server->given & FLAGS_FLEET;
	options->values[FLAG_FLEET] = server->values[FLAG_FLEET];
	options->access = server->access;
	VEC_EACH(label, &server->labels)
		vec_push(&options->labels, *label);
	if (target)
		vec_push(&options->arguments, target);
	return true;
}
