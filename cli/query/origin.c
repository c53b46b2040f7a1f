#include "cli/query/origin.h"

static char *labels_of(const struct recording *recording)
{
	json_t *labels = recording->labels, *value;
	struct buffer text = { 0 };
	const char *key;

	json_object_foreach(labels, key, value)
		if (json_is_string(value) && !strpbrk(key, "=\n") &&
		    !strchr(json_string_value(value), '\n'))
			buffer_printf(&text, "%s=%s\n", key, json_string_value(value));
	return buffer_take(&text);
}

bool origin_stamp(struct profile *profile, const struct recording *recording)
{
	AUTO(mem_release) char *text = labels_of(recording);
	uint32_t host = profile_add_string(profile, recording->host);
	uint32_t labels = profile_add_string(profile, text);
	AUTO(intern_deinit) struct intern stamped = { 0 };
	bool changed = false;

	for (uint32_t id = 0; id < intern_count(&profile->processes); id++) {
		struct process process = *profile_process(profile, id);

		if (!process.host && !process.labels && (host || labels)) {
			process.host = host;
			process.labels = labels;
			changed = true;
		}
		// Two entries that became one would shift the ids of the rest.
		if (intern_add(&stamped, &process, sizeof(process)) != id)
			return false;
	}
	struct intern old = profile->processes;

	profile->processes = stamped;
	stamped = old;
	return changed;
}

char *origin_label(const struct profile *profile, const struct process *process, const char *key)
{
	const char *at = profile_string(profile, process->labels);
	size_t len = strlen(key);

	for (const char *end; (end = strchr(at, '\n')); at = end + 1)
		if (!strncmp(at, key, len) && at + len < end && at[len] == '=')
			return xasprintf("%.*s", (int)(end - at - (ptrdiff_t)len - 1),
					 at + len + 1);
	return xstrdup("");
}
