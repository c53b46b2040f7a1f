#include "cli/fleet/address.h"

#include "common/base/io.h"
#include "common/base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <curl/curl.h>
#include <fcntl.h>
#include <unistd.h>

#define USUAL_DATABASE "profd"
#define DATABASE_KEY "database="
#define CREDENTIALS_MAX_BYTES 4096
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define EXAMPLE "http://clickhouse:8123"

static void url_release(CURLU **url)
{
	curl_url_cleanup(*url);
}

/* NULL if the URL has no such part. */
static char *part_of(CURLU *url, CURLUPart which)
{
	char *part = NULL, *copy = NULL;

	if (curl_url_get(url, which, &part, 0) == CURLUE_OK)
		copy = xstrdup(part);
	curl_free(part);
	return copy;
}

static bool is_identifier(const char *text)
{
	for (const char *at = text; *at; at++)
		if (!isascii(*at) || (!isalpha(*at) && *at != '_' && (at == text || !isdigit(*at))))
			return false;
	return *text;
}

static bool is_loopback(const char *host)
{
	struct in_addr number;

	return text_equal(host, "localhost") || text_equal(host, "[::1]") ||
	       (inet_pton(AF_INET, host, &number) == 1 && ntohl(number.s_addr) >> 24 == 127);
}

/* No error quotes the text, as a mistake in it may well be a password. */
static bool parse_url(struct address *address, const char *text, struct error *err)
{
	AUTO(url_release) CURLU *url = curl_url();

	if (strchr(text, '@'))
		return fail(err, ERR_USAGE,
			    "every user can read a command line, so the URL takes no user or "
			    "password. Give --credentials FILE, or set PROFD_FLEET_USER and "
			    "PROFD_FLEET_PASSWORD");
	address->encrypted = !strncasecmp(text, "https://", strlen("https://"));
	if ((!address->encrypted && strncasecmp(text, "http://", strlen("http://")) != 0) ||
	    curl_url_set(url, CURLUPART_URL, text, 0) != CURLUE_OK)
		return fail(
			err, ERR_USAGE,
			"expected the URL of ClickHouse's HTTP or HTTPS port, such as " EXAMPLE);
	AUTO(mem_release) char *query = part_of(url, CURLUPART_QUERY);
	AUTO(mem_release) char *host = part_of(url, CURLUPART_HOST);
	bool named = query && *query;

	if (named && (!text_starts_with(query, DATABASE_KEY) ||
		      !is_identifier(query + strlen(DATABASE_KEY))))
		return fail(
			err, ERR_USAGE,
			"the URL may end only in ?database=NAME, where NAME has letters, digits "
			"and underscores");
	address->database = xstrdup(named ? query + strlen(DATABASE_KEY) : USUAL_DATABASE);
	address->loopback = host && is_loopback(host);
	curl_url_set(url, CURLUPART_QUERY, NULL, 0);
	curl_url_set(url, CURLUPART_FRAGMENT, NULL, 0);
	address->url = part_of(url, CURLUPART_URL);
	return address->url || fail(err, ERR_USAGE, "expected a URL such as " EXAMPLE);
}

static char *without_blanks(const char *text, size_t len)
{
	for (; len && isblank((uint8_t)*text); len--)
		text++;
	while (len && isblank((uint8_t)text[len - 1]))
		len--;
	return xasprintf("%.*s", (int)len, text);
}

static bool read_credentials(struct address *address, const char *path, struct error *err)
{
	AUTO(buffer_deinit) struct buffer file = { 0 };

	if (strchr(path, ':') && access(path, F_OK) < 0)
		return fail(err, ERR_USAGE,
			    "there is no such file of credentials. Give the name of one that holds "
			    "USER:PASSWORD, and not those themselves");
	buffer_puts(&file, "");
	if (!io_read_file(AT_FDCWD, path, CREDENTIALS_MAX_BYTES, &file, err))
		return wrap(err, "reading the credentials");
	char *line = file.data;

	if (text_starts_with(line, BYTE_ORDER_MARK))
		line += strlen(BYTE_ORDER_MARK);
	line += strspn(line, " \t\r\n");
	size_t len = strcspn(line, "\r\n"), user_len = strcspn(line, ":");

	// The unit's stand-in for a file that is not there.
	if (!len)
		return true;
	if (!user_len || user_len >= len || line[len + strspn(line + len, " \t\r\n")])
		return fail(err, ERR_USAGE, "%s must hold one line, USER:PASSWORD", path);
	address->user = without_blanks(line, user_len);
	address->password = without_blanks(line + user_len + 1, len - user_len - 1);
	return true;
}

static const char *setting(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

bool address_init(struct address *address, const char *url, const char *credentials,
		  struct error *err)
{
	const char *user = setting("PROFD_FLEET_USER"), *password = setting("PROFD_FLEET_PASSWORD");

	*address = (struct address){ 0 };
	if (!parse_url(address, url, err))
		return false;
	if (credentials)
		return read_credentials(address, credentials, err);
	if (user || password) {
		address->user = xstrdup(user ? user : "default");
		address->password = xstrdup(password ? password : "");
	} else if (setting("PROFD_FLEET_CREDENTIALS")) {
		return read_credentials(address, setting("PROFD_FLEET_CREDENTIALS"), err);
	}
	return true;
}

bool address_move(struct address *address, const char *url, struct error *err)
{
	free(address->url);
	free(address->database);
	address->url = address->database = NULL;
	return parse_url(address, url, err);
}

void address_deinit(struct address *address)
{
	free(address->url);
	free(address->database);
	free(address->user);
	free(address->password);
	*address = (struct address){ 0 };
}
