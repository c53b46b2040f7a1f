#include "cli/serve/reply.h"

#include "cli/export/markup.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/text.h"

#define CONTENT_POLICY \
	MARKUP_POLICY "; connect-src 'self'; form-action 'self'; frame-ancestors 'none'"

static const struct header {
	unsigned status; /* or 0 for all */
	const char *name, *value;
} headers[] = {
	{ 0, "Cache-Control", "no-store" },
	{ 0, "X-Content-Type-Options", "nosniff" },
	{ 0, "Content-Security-Policy", CONTENT_POLICY },
	// Without it, pprof shows the status and not the reason.
	{ 0, "X-Go-Pprof", "1" },
	// A browser knows only the first.
	{ MHD_HTTP_UNAUTHORIZED, "WWW-Authenticate", "Basic realm=\"profd\"" },
	{ MHD_HTTP_UNAUTHORIZED, "WWW-Authenticate", "Bearer realm=\"profd\"" },
	{ MHD_HTTP_METHOD_NOT_ALLOWED, "Allow", "GET, HEAD" },
	{ MHD_HTTP_SERVICE_UNAVAILABLE, "Retry-After", "5" },
};

static enum MHD_Result queue(struct MHD_Connection *connection, unsigned status,
			     struct MHD_Response *response, const char *content_type)
{
	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, "Content-Type", content_type);
	for (size_t i = 0; i < ARRAY_LEN(headers); i++)
		if (!headers[i].status || headers[i].status == status)
			MHD_add_response_header(response, headers[i].name, headers[i].value);
	enum MHD_Result result = MHD_queue_response(connection, status, response);

	MHD_destroy_response(response);
	return result;
}

enum MHD_Result reply_file(struct MHD_Connection *connection, int *fd, const char *content_type)
{
	off_t bytes = lseek(*fd, 0, SEEK_END);
	struct MHD_Response *response =
		bytes < 0 ? NULL : MHD_create_response_from_fd64((uint64_t)bytes, *fd);

	if (response)
		fd_take(fd);
	return queue(connection, MHD_HTTP_OK, response, content_type);
}

enum MHD_Result reply_refusal(struct MHD_Connection *connection, unsigned status, const char *why)
{
	AUTO(mem_release) char *printable = text_printable(why);
	AUTO(mem_release) char *line = xasprintf("%s\n", printable);

	return queue(connection, status,
		     MHD_create_response_from_buffer(strlen(line), line, MHD_RESPMEM_MUST_COPY),
		     "text/plain; charset=utf-8");
}

enum MHD_Result reply_error(struct MHD_Connection *connection, const struct error *err)
{
	static const unsigned statuses[] = {
		[ERR_SYSTEM] = MHD_HTTP_INTERNAL_SERVER_ERROR,
		[ERR_INVALID] = MHD_HTTP_INTERNAL_SERVER_ERROR,
		[ERR_USAGE] = MHD_HTTP_BAD_REQUEST,
		[ERR_NOT_FOUND] = MHD_HTTP_NOT_FOUND,
		[ERR_DENIED] = MHD_HTTP_FORBIDDEN,
		[ERR_UNSUPPORTED] = MHD_HTTP_NOT_FOUND,
		[ERR_NOT_PYTHON] = MHD_HTTP_NOT_FOUND,
		[ERR_LIMIT] = MHD_HTTP_SERVICE_UNAVAILABLE,
		[ERR_UNAVAILABLE] = MHD_HTTP_SERVICE_UNAVAILABLE,
	};

	if (statuses[err->kind] == MHD_HTTP_INTERNAL_SERVER_ERROR)
		log_line("%s", err->message);
	return reply_refusal(connection, statuses[err->kind], err->message);
}
