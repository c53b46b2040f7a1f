#include "cli/export/memory.h"

#include "cli/export/envelope.h"
#include "cli/query/facts.h"

/* The largest whole number that every reader of JSON takes exactly. */
#define BYTES_MAX 0x1p53

static json_t *bytes_of(double bytes)
{
	return json_integer((json_int_t)MIN(bytes, BYTES_MAX));
}

static json_t *sums_of(const struct memory_sums *sums)
{
	json_t *object = json_pack("{s:o, s:o, s:o}", "pss_bytes", bytes_of(sums->pss_bytes),
				   "rss_bytes", bytes_of(sums->rss_bytes), "allocator_free_bytes",
				   bytes_of(memory_allocator_free_bytes(sums)));

	for (enum memory_part part = 0; part < PART_COUNT; part++) {
		AUTO(mem_release) char *key = xasprintf("%s_bytes", memory_parts[part].name);

		json_object_set_new(object, key, bytes_of(sums->parts[part]));
	}
	return object;
}

static json_t *process_of(const struct snapshot *snapshot)
{
	static const char *const copied[] = {
		"pid",	   "command",	  "python",	   "time_ns",	  "duration_s",
		"cgroup",  "forked_from", "parent_denied", "pss_sampled", "pss_is_bound",
		"running", "guessed",	  "unfinished",
	};
	struct memory_sums sums = memory_sums_of(snapshot);
	json_t *process = json_object();

	for (size_t i = 0; i < ARRAY_LEN(copied); i++)
		json_object_set(process, copied[i], json_object_get(snapshot->json, copied[i]));
	json_object_update_new(process, sums_of(&sums));
	return process;
}

static json_t *writers_of(const struct memory_account *account)
{
	json_t *rows = json_array();

	VEC_EACH(writer, &account->writers) {
		json_t *row = envelope_names(account->table, *writer);

		envelope_set_metric(row, COLUMN_TOUCHED,
				    (double)(*writer)->sums.own[COLUMN_TOUCHED]);
		json_array_append_new(rows, row);
	}
	return rows;
}

json_t *memory_envelope(const struct memory_account *account, const char *verdict)
{
	json_t *processes = json_array(), *notes = json_array();
	double duration_s = 0;

	VEC_EACH(process, account->processes) {
		json_array_append_new(processes, process_of(process));
		duration_s += CLAMP(process->duration_s, 0, INT32_MAX);
	}
	VEC_EACH(note, &account->notes)
		json_array_append_new(notes, fact_string(*note));
	json_t *envelope =
		json_pack("{s:i, s:f, s:{s:i, s:{}}, s:o, s:o, s:o, s:s, s:o, s:o}", "format",
			  ENVELOPE_FORMAT, "duration_s", duration_s, "samples", "taken", 0, "lost",
			  "totals", sums_of(&account->sums), "rows", writers_of(account),
			  "processes", processes, "cause", memory_parts[memory_cause(account)].name,
			  "verdict", fact_string(verdict), "notes", notes);

	if (account->cgroup)
		json_object_set(envelope, "cgroup", account->cgroup->json);
	return envelope;
}
