#include "cli/serve/guard.h"

#include "common/base/io.h"
#include "common/base/text.h"

#include <ctype.h>
#include <fcntl.h>

#define TOKEN_MAX_BYTES 4096
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* No error quotes the text. */
static bool set_token(struct guard *guard, const char *text, size_t len, struct error *err)
{
	const char *end = text + len;

	if (text_starts_with(text, BYTE_ORDER_MARK))
		text += strlen(BYTE_ORDER_MARK);
	while (text < end && isspace((uint8_t)*text))
		text++;
	while (text < end && isspace((uint8_t)end[-1]))
		end--;
	if (text == end)
		return fail(err, ERR_USAGE, "the token is empty");
	for (const char *at = text; at < end; at++)
		if ((uint8_t)*at <= ' ' || (uint8_t)*at > '~')
			return fail(err, ERR_USAGE, "a token is one word of printable ASCII");
	guard->token = xasprintf("%.*s", (int)(end - text), text);
	return true;
}

bool guard_load_token(struct guard *guard, const char *path, struct error *err)
{
	AUTO(buffer_deinit) struct buffer file = { 0 };
	const char *variable = getenv(TOKEN_VARIABLE);

	if (path)
		return io_read_file(AT_FDCWD, path, TOKEN_MAX_BYTES, &file, err) &&
		       (set_token(guard, file.len ? file.data : "", file.len, err) ||
			wrap(err, "%s", path));
	if (variable)
		return set_token(guard, variable, strlen(variable), err) ||
		       wrap(err, TOKEN_VARIABLE);
	return guard->address.is_loopback ||
	       fail(err, ERR_USAGE,
		    "other machines can reach %s, so it needs a token. Give --token-file FILE, or "
		    "set " TOKEN_VARIABLE,
		    guard->address.host);
}

bool guard_allow_hosts(struct guard *guard, const char *names, struct error *err)
{
	AUTO(mem_release) char *copy = xstrdup(names);
	char host[HOST_BYTES], *rest = copy;

	for (const char *name; (name = strtok_r(rest, ", ", &rest));) {
		if (!address_host_of(name, host) || strpbrk(host, "*/"))
			return fail(err, ERR_USAGE, "\"%s\" is not a name such as web1.example.com",
				    name);
		vec_push(&guard->hosts, xstrdup(host));
	}
	return true;
}

void guard_deinit(struct guard *guard)
{
	VEC_EACH(host, &guard->hosts)
		free(*host);
	vec_deinit(&guard->hosts);
	free(guard->token);
}

bool guard_knows_host(const struct guard *guard, const char *header)
{
	char host[HOST_BYTES];

	if (!header || !address_host_of(header, host))
		return false;
	VEC_EACH(allowed, &guard->hosts)
		if (!strcasecmp(*allowed, host))
			return true;
	return address_is_called(&guard->address, host);
}

bool guard_takes_token(const struct guard *guard, const char *given)
{
	if (!guard->token || !given)
		return !guard->token;
	size_t len = strlen(guard->token), given_len = strlen(given);
	volatile size_t difference = len ^ given_len;

	// How long this takes does not show how much of a guess was right.
	for (size_t i = 0; i < given_len; i++)
		difference |= (uint8_t)(given[i] ^ guard->token[i % len]);
	return !difference;
}
