#include "common/proto/protocol.h"

#include "common/base/text.h"

#include <bsd/string.h>
#include <sys/socket.h>

static const char *const error_names[] = {
	[ERR_SYSTEM] = "Failed",	  [ERR_INVALID] = "Damaged",
	[ERR_USAGE] = "BadRequest",	  [ERR_NOT_FOUND] = "NotFound",
	[ERR_DENIED] = "Denied",	  [ERR_UNSUPPORTED] = "Unsupported",
	[ERR_LIMIT] = "LimitPassed",	  [ERR_UNAVAILABLE] = "Unavailable",
	[ERR_NOT_PYTHON] = "Unsupported",
};

bool protocol_address(const char *path, struct sockaddr_un *out, struct error *err)
{
	if (strlen(path) >= sizeof(out->sun_path))
		return fail(err, ERR_USAGE,
			    "the socket path %s is over %zu bytes; choose a shorter one", path,
			    sizeof(out->sun_path) - 1);
	*out = (struct sockaddr_un){ .sun_family = AF_UNIX };
	strlcpy(out->sun_path, path, sizeof(out->sun_path));
	return true;
}

static int append_piece(const char *piece, size_t bytes, void *out)
{
	buffer_append(out, piece, bytes);
	return 0;
}

void protocol_append_frame(struct buffer *out, const json_t *message)
{
	json_dump_callback(message, append_piece, out, JSON_COMPACT);
	buffer_append(out, "", 1);
}

const char *protocol_error_name(enum error_kind kind)
{
	return error_names[kind];
}

enum error_kind protocol_error_kind(const char *name)
{
	for (enum error_kind kind = 0; kind < ARRAY_LEN(error_names); kind++)
		if (text_equal(name, error_names[kind]))
			return kind;
	return ERR_SYSTEM;
}

json_t *protocol_text(const char *text)
{
	AUTO(mem_release) char *valid = text_valid_utf8(text);

	return json_string(valid);
}
