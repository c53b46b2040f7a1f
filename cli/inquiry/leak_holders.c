#include "cli/inquiry/leak_holders.h"

#include "cli/source/snapshot.h"
#include "common/proto/protocol.h"

/* Each takes a walk of its heap, and the workers of one service leak alike. */
#define PROCESSES_MAX 3

static bool runs_now(const struct recording *recording, int32_t pid)
{
	const struct recording_process *process = recording_find_process(recording, pid);

	return process && process->alive;
}

/* The running process that has the most of the leak live, or 0. */
static int32_t find_worst(const struct inquiry *inquiry, const struct leak *leak)
{
	const struct profile *profile = inquiry->answer.profile;
	uint32_t count = intern_count(&profile->processes);
	AUTO(mem_release) uint64_t *live_bytes = xcalloc(count + 1, sizeof(*live_bytes));
	uint64_t most_bytes = 0;
	int32_t worst = 0;

	VEC_EACH(row, &profile->rows)
		if (leak_owns(leak, profile, row->stack))
			live_bytes[profile_thread(profile, row->thread)->process] +=
				row->values[COLUMN_LIVE];
	for (uint32_t id = 0; id < count; id++) {
		int32_t pid = profile_process(profile, id)->pid;

		if (live_bytes[id] > most_bytes && runs_now(inquiry->source.recording, pid)) {
			most_bytes = live_bytes[id];
			worst = pid;
		}
	}
	return worst;
}

static bool ask(const struct source *source, int32_t pid, snapshot_vec *out, struct error *err)
{
	AUTO(json_release) json_t *settings = json_pack("{s:b}", "sampled", true);
	AUTO(mem_release) char *target = xasprintf("%d", pid);
	struct snapshot_query query = { SNAPSHOT_HOLDERS, settings, .nonblocking = true };
	snapshot_vec answers;

	if (!snapshot_take(&(struct selector){ target, .socket = source->path }, &query, &answers,
			   err))
		return false;
	VEC_EACH(answer, &answers)
		vec_push(out, *answer);
	vec_deinit(&answers);
	return true;
}

void leak_holders_ask(struct inquiry *inquiry, const struct leaks *leaks, snapshot_vec *out)
{
	const struct recording *recording = inquiry->source.recording;
	AUTO(map_deinit) struct map asked = { 0 };
	struct error err;

	if (!recording_is_live(recording) || recording->is_fleet || inquiry->source.fd >= 0)
		return;
	for (size_t i = 0; i < leaks->found && asked.len < PROCESSES_MAX; i++) {
		int32_t pid = find_worst(inquiry, &leaks->lines.items[i]);

		if (pid <= 0 || map_get(&asked, (uint64_t)pid))
			continue;
		map_put(&asked, (uint64_t)pid, &asked);
		if (ask(&inquiry->source, pid, out, &err) || err.kind == ERR_NOT_FOUND)
			continue;
		vec_push(&inquiry->answer.notes,
			 err.kind == ERR_DENIED
				 ? xstrdup("to see who keeps this memory, you need the right to "
					   "attach. Try again with sudo")
				 : xasprintf("who keeps this memory is unknown: %s", err.message));
		return;
	}
}
