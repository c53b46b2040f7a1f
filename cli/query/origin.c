#include "cli/query/origin.h"

#include "common/base/clock.h"
#include "common/proto/protocol.h"

/* The daemon's roles each work out when a process began, and differ by far less than this. */
#define START_SLACK_NS (20 * NS_PER_MS)

static char *labels_of(const struct recording *recording, const struct process *process)
{
	int64_t start_ns = MIN(process->start_ns, INT64_MAX - START_SLACK_NS) + START_SLACK_NS;
	AUTO(json_release) json_t *labels = recording_labels_during(recording, start_ns, start_ns);
	json_t *value;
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
	uint32_t host = profile_add_string(profile, recording->host);
	AUTO(intern_deinit) struct intern stamped = { 0 };
	bool changed = false;

	for (uint32_t id = 0; id < intern_count(&profile->processes); id++) {
		struct process process = *profile_process(profile, id);

		if (!process.host && !process.labels) {
			AUTO(mem_release) char *text = labels_of(recording, &process);

			process.host = host;
			process.labels = profile_add_string(profile, text);
			changed |= process.host || process.labels;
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
