#include "cli/fleet/server.h"

#include "common/base/log.h"
#include "common/base/text.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdarg.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

#define CONNECT_PATIENCE_S 10L
#define COMPLAINT_BYTES 400
#define CODE "Code: "
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_LEVEL 3
#define GZIP_MEMORY_LEVEL 8

/*
 * An error must come as the status and not amid the rows; an insert must not be left in a node's
 * queue; a slice is a wide row, so few of them make a block; and a query may list stacks.
 */
#define SETTINGS                                                                   \
	"wait_end_of_query=1&insert_distributed_sync=1&enable_http_compression=1&" \
	"max_block_size=256&max_query_size=67108864"

#define RUN_INIT "Create or upgrade the tables with: profctl push --init --to URL"
#define ALLOW_SETTINGS "Asking needs a user with readonly = 0 or 2, and pushing one with 0"
#define GIVE_CREDENTIALS "Check --credentials, or PROFD_FLEET_USER and PROFD_FLEET_PASSWORD"

/* ClickHouse's codes for what will fail again. Its HTTP status for most of them is 500. */
static const struct verdict {
	long code;
	enum error_kind kind;
	const char *advice;
} verdicts[] = {
	{ 16, ERR_NOT_FOUND, RUN_INIT },       /* no such column */
	{ 47, ERR_NOT_FOUND, RUN_INIT },       /* unknown identifier */
	{ 60, ERR_NOT_FOUND, RUN_INIT },       /* unknown table */
	{ 81, ERR_NOT_FOUND, RUN_INIT },       /* unknown database */
	{ 192, ERR_DENIED, GIVE_CREDENTIALS }, /* unknown user */
	{ 193, ERR_DENIED, GIVE_CREDENTIALS }, /* wrong password */
	{ 194, ERR_DENIED, GIVE_CREDENTIALS }, /* password required */
	{ 516, ERR_DENIED, GIVE_CREDENTIALS }, /* authentication failed */
	{ 164, ERR_DENIED, ALLOW_SETTINGS },   /* read only */
	{ 195, ERR_DENIED, NULL },	       /* address not allowed */
	{ 291, ERR_DENIED, NULL },	       /* database denied */
	{ 497, ERR_DENIED, NULL },	       /* access denied */
	{ 27, ERR_INVALID, NULL },	       /* rows that do not parse */
	{ 43, ERR_INVALID, NULL },	       /* illegal type */
	{ 46, ERR_INVALID, NULL },	       /* unknown function */
	{ 53, ERR_INVALID, NULL },	       /* type mismatch */
	{ 62, ERR_INVALID, NULL },	       /* syntax */
	{ 115, ERR_INVALID, NULL },	       /* unknown setting */
	{ 117, ERR_INVALID, NULL },	       /* incorrect data */
	{ 359, ERR_LIMIT, NULL },	       /* too large to drop */
};

bool server_init(struct server *server, const char *url, const struct fleet_access *access,
		 struct error *err)
{
	const char *authorities = access->ca_file ? access->ca_file : getenv("PROFD_FLEET_CA_FILE");
	const struct address *address = &server->address;

	curl_easy_cleanup(server->curl);
	*server = (struct server){ .address = *address };
	if (address->url ? !address_move(&server->address, url, err)
			 : !address_init(&server->address, url, access->credentials, err))
		return false;
	if (access->ca_file && !address->encrypted)
		return fail(err, ERR_USAGE, "--ca-file is for a URL that starts with https://");
	CURL *curl = server->curl = curl_easy_init();

	if (!curl)
		return fail(err, ERR_SYSTEM, "libcurl does not start");
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "profctl/" PROFD_VERSION);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_PATIENCE_S);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
	curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "gzip");
	curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	if (address->loopback)
		curl_easy_setopt(curl, CURLOPT_PROXY, "");
	if (authorities && *authorities) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	if (!address->user)
		return true;
	curl_easy_setopt(curl, CURLOPT_USERNAME, address->user);
	curl_easy_setopt(curl, CURLOPT_PASSWORD, address->password);
	if (*address->password && !address->encrypted && !address->loopback)
		log_line("the password travels unencrypted to %s; use https://", address->url);
	return true;
}

void server_deinit(struct server *server)
{
	curl_easy_cleanup(server->curl);
	address_deinit(&server->address);
	server->curl = NULL;
}

static enum error_kind judge_transfer(CURLcode result)
{
	switch (result) {
	case CURLE_PEER_FAILED_VERIFICATION:
	case CURLE_SSL_CACERT_BADFILE:
		return ERR_DENIED;
	case CURLE_UNSUPPORTED_PROTOCOL:
	case CURLE_URL_MALFORMAT:
		return ERR_UNSUPPORTED;
	case CURLE_WRITE_ERROR:
		return ERR_SYSTEM;
	default:
		return ERR_UNAVAILABLE;
	}
}

static enum error_kind judge_status(long status)
{
	if (status == 401 || status == 403)
		return ERR_DENIED;
	return status >= 500 || status == 408 || status == 429 ? ERR_UNAVAILABLE : ERR_INVALID;
}

static void join_lines(char *text)
{
	char *to = text;

	for (const char *at = text; *at; at++)
		if (!isspace((uint8_t)*at))
			*to++ = *at;
		else if (to > text && to[-1] != ' ')
			*to++ = ' ';
	*to = '\0';
}

/*
 * The start of the body as one line, since only its later lines say which shard failed, and why.
 * Whatever answers may quote the request, so passwords are blanked. *out_code is 0 if there is
 * none.
 */
static char *read_complaint(const struct address *address, FILE *body, long *out_code)
{
	const char *password = address->password ? address->password : "";
	size_t secret_len = strlen(password), room = COMPLAINT_BYTES + secret_len;
	char *text = xcalloc(room + 1, 1), *at;

	text[fread(text, 1, room, body)] = '\0';
	*out_code = text_starts_with(text, CODE) ? strtol(text + strlen(CODE), NULL, 10) : 0;
	for (at = text; secret_len && (at = strstr(at, password)); at += secret_len)
		memset(at, '*', secret_len);
	// What follows may end in a part of the password.
	text[COMPLAINT_BYTES] = '\0';
	if ((at = strstr(text, ", e.what()")))
		*at = '\0';
	join_lines(text);
	size_t len = strlen(text);

	while (len && strchr(". ", text[len - 1]))
		len--;
	text[len] = '\0';
	return text;
}

static bool fail_as_told(const struct server *server, long status, FILE *body, struct error *err)
{
	struct verdict verdict = { .kind = judge_status(status) };
	AUTO(mem_release) char *complaint = read_complaint(&server->address, body, &verdict.code);

	for (size_t i = 0; i < ARRAY_LEN(verdicts); i++)
		if (verdicts[i].code == verdict.code)
			verdict = verdicts[i];
	return fail(err, verdict.kind, "%s answered %ld: %s%s%s", server->address.url, status,
		    complaint, verdict.advice ? ". " : "", verdict.advice ? verdict.advice : "");
}

static void headers_release(struct curl_slist **headers)
{
	curl_slist_free_all(*headers);
}

static bool transfer(struct server *server, FILE *answer, struct error *err)
{
	char why[CURL_ERROR_SIZE] = "";
	long status = 0;

	curl_easy_setopt(server->curl, CURLOPT_WRITEDATA, answer);
	curl_easy_setopt(server->curl, CURLOPT_TIMEOUT, (long)server->patience_s);
	curl_easy_setopt(server->curl, CURLOPT_ERRORBUFFER, why);
	CURLcode result = curl_easy_perform(server->curl);

	curl_easy_setopt(server->curl, CURLOPT_ERRORBUFFER, NULL);
	if (result != CURLE_OK)
		return fail(err, judge_transfer(result), "%s: %s%s", server->address.url,
			    *why ? why : curl_easy_strerror(result),
			    result == CURLE_PEER_FAILED_VERIFICATION
				    ? ". For a private authority, give --ca-file FILE"
				    : "");
	if (fseek(answer, 0, SEEK_SET) != 0)
		return fail_errno(err, "writing a temporary file");
	curl_easy_getinfo(server->curl, CURLINFO_RESPONSE_CODE, &status);
	return status == 200 || fail_as_told(server, status, answer, err);
}

/* `statement` is NULL if it is the body. Otherwise the body is its rows, compressed. */
static bool post(struct server *server, const char *statement, const struct buffer *body,
		 struct reply *out, struct error *err)
{
	AUTO(headers_release) struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
	AUTO(reply_deinit) struct reply reply = { .file = tmpfile() };
	AUTO(buffer_deinit) struct buffer url = { 0 };

	if (!reply.file)
		return fail_errno(err, "making a temporary file");
	buffer_printf(&url, "%s?" SETTINGS "&skip_unavailable_shards=%d", server->address.url,
		      server->skip_shards);
	headers = curl_slist_append(headers, "Content-Type: application/octet-stream");
	if (statement) {
		char *escaped = curl_easy_escape(server->curl, statement, 0);

		buffer_printf(&url, "&query=%s", escaped);
		curl_free(escaped);
		headers = curl_slist_append(headers, "Content-Encoding: gzip");
	}
	curl_easy_setopt(server->curl, CURLOPT_URL, url.data);
	curl_easy_setopt(server->curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(server->curl, CURLOPT_POSTFIELDS, body->data);
	curl_easy_setopt(server->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->len);
	if (!transfer(server, reply.file, err))
		return false;
	if (!out)
		return !reply_has_more(&reply) ||
		       fail(err, ERR_INVALID, "%s does not answer as ClickHouse does",
			    server->address.url);
	reply_deinit(out);
	*out = reply;
	reply = (struct reply){ 0 };
	return true;
}

bool server_ask(struct server *server, struct reply *out, struct error *err, const char *format,
		...)
{
	AUTO(buffer_deinit) struct buffer sql = { 0 };
	AUTO(mem_release) char *text = NULL;
	va_list args;

	va_start(args, format);
	text = xvasprintf(format, args);
	va_end(args);
	buffer_printf(&sql, "%s%s", text, out ? " FORMAT RowBinary" : "");
	log_debug("%s", sql.data);
	return post(server, NULL, &sql, out, err);
}

static void compress_rows(const struct buffer *rows, struct buffer *out)
{
	z_stream stream = { .next_in = (const Bytef *)rows->data, .avail_in = (uInt)rows->len };

	// With room for the worst case, these fail only when memory runs out.
	if (deflateInit2(&stream, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		abort();
	stream.avail_out = (uInt)deflateBound(&stream, rows->len);
	stream.next_out = buffer_extend(out, stream.avail_out);
	if (deflate(&stream, Z_FINISH) != Z_STREAM_END)
		abort();
	buffer_truncate(out, stream.total_out);
	deflateEnd(&stream);
}

bool server_insert(struct server *server, const char *table, const char *names,
		   const struct buffer *rows, struct error *err)
{
	AUTO(buffer_deinit) struct buffer body = { 0 };
	AUTO(mem_release)
	char *statement = xasprintf("INSERT INTO `%s`.%s (%s) FORMAT RowBinary",
				    server->address.database, table, names);

	if (!rows->len)
		return true;
	if (rows->len > INT32_MAX)
		return fail(err, ERR_LIMIT, "a slice is too large to send");
	compress_rows(rows, &body);
	if (!post(server, statement, &body, NULL, err))
		return false;
	server->sent_bytes += body.len;
	return true;
}
