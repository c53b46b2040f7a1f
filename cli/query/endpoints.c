#include "cli/query/endpoints.h"

#include "common/base/text.h"

#include <fnmatch.h>

#define NAMED_MAX 8

static bool glob_fits(const char *pattern, const char *text)
{
	AUTO(buffer_deinit) struct buffer literal = { 0 };

	if (fnmatch(pattern, text, 0) == 0)
		return true;
	// A route that is a regular expression is full of brackets and backslashes.
	buffer_puts(&literal, "");
	for (const char *at = pattern; *at; at++)
		buffer_printf(&literal, "%s%c", strchr("[\\", *at) ? "\\" : "", *at);
	return fnmatch(literal.data, text, 0) == 0;
}

bool endpoint_matches(const char *pattern, const char *endpoint)
{
	const char *space = strchr(endpoint, ' ');
	const char *name = space ? space + 1 : endpoint;

	if (!*endpoint)
		return text_equal(pattern, NO_ENDPOINT);
	if (glob_fits(pattern, endpoint))
		return true;
	while (!glob_fits(pattern, name)) {
		name = strchr(endpoint, '/') ? NULL : strchr(name, '.');
		if (!name++)
			return false;
	}
	return true;
}

static void gather(const struct profile *profile, struct intern *out)
{
	for (uint32_t id = 0; id < intern_count(&profile->threads); id++) {
		const char *name = profile_string(profile, profile_thread(profile, id)->endpoint);

		if (*name)
			intern_add(out, name, strlen(name));
	}
}

size_t endpoints_count(const struct profile *profile)
{
	AUTO(intern_deinit) struct intern names = { 0 };

	gather(profile, &names);
	return intern_count(&names);
}

static char *list_endpoints(const char *unmatched, const struct intern *names)
{
	uint32_t count = intern_count(names);
	struct buffer text = { 0 };

	buffer_printf(&text, "--endpoint %s matches nothing", unmatched);
	if (!count)
		buffer_puts(&text, ": " ENDPOINTS_NONE_SEEN);
	for (uint32_t id = 0; id < MIN(count, NAMED_MAX); id++)
		buffer_printf(&text, "%s%s", id ? ", " : ". The endpoints are: ",
			      (const char *)intern_get(names, id));
	if (count > NAMED_MAX)
		buffer_printf(&text, " and %u more; see: profctl report --by endpoint",
			      count - NAMED_MAX);
	return buffer_take(&text);
}

char *endpoints_explain_unmatched(const struct profile *profile, const char *const *patterns,
				  size_t count)
{
	AUTO(intern_deinit) struct intern names = { 0 };

	if (count)
		gather(profile, &names);
	for (size_t i = 0; i < count; i++) {
		bool matched = endpoint_matches(patterns[i], "");

		for (uint32_t id = 0; id < intern_count(&names) && !matched; id++)
			matched = endpoint_matches(patterns[i], intern_get(&names, id));
		if (!matched)
			return list_endpoints(patterns[i], &names);
	}
	return NULL;
}
