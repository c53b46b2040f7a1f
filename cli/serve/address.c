#include "cli/serve/address.h"

#include "common/base/io.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>

#define DIGITS "0123456789"

/* `out_port` is empty if there is none. */
static bool split(const char *text, char out_host[HOST_BYTES], const char **out_port)
{
	bool bracketed = *text == '[';
	const char *start = text + bracketed, *end = strchrnul(start, bracketed ? ']' : ':');

	if ((bracketed && !*end) || end - start >= HOST_BYTES)
		return false;
	const char *rest = end + bracketed;

	*out_port = rest + (*rest == ':');
	snprintf(out_host, HOST_BYTES, "%.*s", (int)(end - start) - (end > start && end[-1] == '.'),
		 start);
	return !*rest || (*rest == ':' && **out_port && !(*out_port)[strspn(*out_port, DIGITS)]);
}

bool address_host_of(const char *text, char out[HOST_BYTES])
{
	const char *port;

	return split(text, out, &port) && *out;
}

static bool is_loopback(int family, const void *bytes)
{
	const struct in6_addr *six = bytes;

	if (family == AF_INET)
		return *(const uint8_t *)bytes == IN_LOOPBACKNET;
	return IN6_IS_ADDR_LOOPBACK(six);
}

static bool resolve(struct address *address, const char *port, struct error *err)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM }, *found;
	int code = getaddrinfo(address->host, port, &hints, &found);

	if (code)
		return fail(err, ERR_USAGE, "cannot find \"%s\": %s", address->host,
			    gai_strerror(code));
	memcpy(&address->storage, found->ai_addr, found->ai_addrlen);
	address->bytes = found->ai_addrlen;
	freeaddrinfo(found);
	const void *any = &address->storage;

	address->is_loopback =
		address->storage.ss_family == AF_INET
			? is_loopback(AF_INET, &((const struct sockaddr_in *)any)->sin_addr)
			: is_loopback(AF_INET6, &((const struct sockaddr_in6 *)any)->sin6_addr);
	return true;
}

bool address_parse(const char *text, struct address *out, struct error *err)
{
	struct address address = { .host = "127.0.0.1" };
	const char *port = text;
	int64_t number;

	if (text[strspn(text, DIGITS)] && !split(text, address.host, &port))
		return fail(err, ERR_USAGE,
			    "\"%s\" is not an address such as " ADDRESS_DEFAULT
			    ", [::1]:" ADDRESS_DEFAULT_PORT " or :" ADDRESS_DEFAULT_PORT,
			    text);
	if (!*address.host)
		snprintf(address.host, sizeof(address.host), "0.0.0.0");
	if (*port && !units_parse_integer(port, 0, UINT16_MAX, &number, err))
		return wrap(err, "the port");
	if (!resolve(&address, *port ? port : ADDRESS_DEFAULT_PORT, err))
		return false;
	*out = address;
	return true;
}

static char *spell(const struct sockaddr_storage *storage, socklen_t bytes)
{
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	getnameinfo((const struct sockaddr *)storage, bytes, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	return xasprintf(storage->ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

bool address_listen(const struct address *address, int *out_fd, char **out_url, struct error *err)
{
	AUTO(mem_release) char *wanted = spell(&address->storage, address->bytes);
	AUTO(fd_release)
	int fd = socket(address->storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_storage bound = { 0 };
	socklen_t bytes = sizeof(bound);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, (const struct sockaddr *)&address->storage, address->bytes) < 0 ||
	    listen(fd, SOMAXCONN) < 0 || getsockname(fd, (struct sockaddr *)&bound, &bytes) < 0)
		return fail_errno(err, "listening on %s", wanted);
	AUTO(mem_release) char *taken = spell(&bound, bytes);

	*out_url = xasprintf("http://%s/", taken);
	*out_fd = fd_take(&fd);
	return true;
}

bool address_is_called(const struct address *address, const char *host)
{
	int family = strchr(host, ':') ? AF_INET6 : AF_INET;
	char own[HOST_BYTES] = "";
	struct in6_addr number;

	if (inet_pton(family, host, &number) == 1)
		return !address->is_loopback || is_loopback(family, &number);
	return !strcasecmp(host, "localhost") || !strcasecmp(host, address->host) ||
	       (!address->is_loopback && gethostname(own, sizeof(own) - 1) == 0 &&
		!strcasecmp(host, own));
}
