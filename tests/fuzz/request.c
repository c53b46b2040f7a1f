/* A client's frame: whatever it holds, it is refused with a frame or is safe to act on. */
#include "tests/fuzz/harness.h"

#include "common/base/alloc.h"
#include "common/proto/protocol.h"
#include "daemon/supervisor/api/request.h"
#include "daemon/supervisor/config/options.h"
#include "daemon/supervisor/process/naming.h"

static void require(bool condition)
{
	if (!condition)
		abort();
}

/* The store keeps options as JSON, and refuses to load what does not pass the check. */
static void try_options(const json_t *changes)
{
	AUTO(options_deinit) struct options options;

	options_init(&options, ATTACH_RATE_HZ, false);
	options_apply(&options, changes);
	AUTO(json_release) json_t *stored = options_to_json(&options);

	require(stored && options_check(stored, NULL));
	require(!options.name[0] || naming_check(options.name, NULL));
}

static void try_naming(const json_t *words)
{
	AUTO(buffer_deinit) struct buffer arguments = { 0 };

	for (size_t i = 0; i < json_array_size(words); i++) {
		const json_t *word = json_array_get(words, i);

		buffer_append(&arguments, json_string_value(word), json_string_length(word) + 1);
	}
	AUTO(mem_release) char *name = naming_from_arguments(arguments.data, arguments.len);

	require(naming_check(name, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	struct request request;
	struct error err;

	if (!request_parse((const char *)data, bytes, &request, &err)) {
		AUTO(json_release) json_t *message = protocol_text(err.message);

		require(json_string_length(message) > 0);
		return 0;
	}
	require(request.method < METHOD_COUNT && request.after >= 0);
	try_options(request.options);
	try_naming(request.will_run);
	request_deinit(&request);
	return 0;
}
