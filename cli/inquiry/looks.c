#include "cli/inquiry/looks.h"

#include "cli/export/markup.h"
#include "cli/inquiry/snapshot_cache.h"
#include "cli/query/holders.h"
#include "cli/query/memory.h"
#include "common/base/clock.h"
#include "common/base/log.h"

#include <math.h>

#define MOST_HOLDERS 50
/* The daemon's roles each work out when a process began, and differ by far less than this. */
#define START_SLACK_NS NS_PER_S
/* An account is of the processes that were read within this long of the last. */
#define ONE_LOOK_NS (60 * NS_PER_S)

void looks_keep_memory(const snapshot_vec *processes)
{
	struct error err;

	VEC_EACH(process, processes)
		if (!snapshot_cache_store((struct snapshot_cache){ .kind = SNAPSHOT_MEMORY },
					  process, &err))
			log_debug("keeping the account for the page: %s", err.message);
}

/* A process that ran another program has several entries, and one answer. */
static void load_looks(const struct profile *profile, enum snapshot_kind kind, snapshot_vec *out)
{
	AUTO(map_deinit) struct map seen = { 0 };

	for (uint32_t id = 0; id < intern_count(&profile->processes); id++) {
		const struct process *process = profile_process(profile, id);
		struct snapshot look = { 0 };

		if (process->pid <= 0 || map_get(&seen, (uint64_t)process->pid) ||
		    !snapshot_cache_load((struct snapshot_cache){ .kind = kind }, process->pid,
					 &look))
			continue;
		if (fabs((double)look.start_ns - (double)process->start_ns) > START_SLACK_NS) {
			snapshot_deinit(&look);
			continue;
		}
		map_put(&seen, (uint64_t)process->pid, (void *)process);
		vec_push(out, look);
	}
}

static json_t *sentences_of(char *const *notes, size_t count)
{
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(list, markup_sentence(notes[i]));
	return list;
}

static json_t *holders_of(const struct snapshot *look)
{
	AUTO(holders_table_deinit) struct holders_table table = { .answer = look };
	json_t *rows = json_array();

	holders_table_fill(&table, NULL);
	for (size_t i = 0; i < MIN(table.lines.len, MOST_HOLDERS); i++) {
		const struct holder_line *line = &table.lines.items[i];

		json_array_append_new(rows, json_pack("{s:o, s:o, s:I, s:I}", "path",
						      markup_string(line->holder->path), "type",
						      markup_string(line->holder->type), "bytes",
						      (json_int_t)line->bytes, "count",
						      (json_int_t)line->count));
	}
	return json_pack("{s:I, s:o, s:I, s:o, s:o}", "pid", (json_int_t)look->pid, "time",
			 markup_time(look->time_ns), "bytes", (json_int_t)table.total.bytes, "rows",
			 rows, "notes", sentences_of(table.notes.items, table.notes.len));
}

static json_t *account_of(const snapshot_vec *looks)
{
	AUTO(memory_account_deinit) struct memory_account account;
	json_t *parts = json_array(), *pids = json_array();
	snapshot_vec latest = { 0 };
	int64_t time_ns = 0;

	VEC_EACH(look, looks)
		time_ns = MAX(time_ns, look->time_ns);
	VEC_EACH(look, looks) {
		if (look->time_ns < time_ns - ONE_LOOK_NS)
			continue;
		vec_push(&latest, *look);
		json_array_append_new(pids, json_integer(look->pid));
	}
	memory_account_init(&account, &latest);
	for (enum memory_part part = 0; part < PART_COUNT; part++)
		if (account.sums.parts[part] > 0)
			json_array_append_new(parts, json_pack("{s:s, s:f}", "name",
							       memory_parts[part].label, "bytes",
							       account.sums.parts[part]));
	AUTO(mem_release) char *verdict = memory_verdict(&account, NULL);

	vec_deinit(&latest);
	return json_pack("{s:o, s:o, s:o, s:o, s:o}", "pids", pids, "time", markup_time(time_ns),
			 "parts", parts, "verdict", markup_string(verdict), "notes",
			 sentences_of(account.notes.items, account.notes.len));
}

json_t *looks_find(const struct answer *answer)
{
	AUTO(snapshot_vec_deinit) snapshot_vec holders = { 0 };
	AUTO(snapshot_vec_deinit) snapshot_vec memory = { 0 };
	json_t *list = json_array(), *looks = json_pack("{s:o}", "holders", list);

	load_looks(answer->whole, SNAPSHOT_HOLDERS, &holders);
	load_looks(answer->whole, SNAPSHOT_MEMORY, &memory);
	VEC_EACH(look, &holders)
		json_array_append_new(list, holders_of(look));
	if (memory.len)
		json_object_set_new(looks, "memory", account_of(&memory));
	return looks;
}
