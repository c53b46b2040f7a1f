#include "cli/export/census.h"

#include "cli/export/envelope.h"

static void set_integer(json_t *object, const char *key, int64_t value)
{
	json_object_set_new(object, key, json_integer(value));
}

static json_t *with_numbers(json_t *object, const struct census_line *line, bool compared)
{
	set_integer(object, "count", line->count);
	set_integer(object, "bytes", line->bytes);
	set_integer(object, "tracked_count", line->tracked_count);
	if (compared) {
		set_integer(object, "count_change", line->count_change);
		set_integer(object, "bytes_change", line->bytes_change);
	}
	return object;
}

json_t *census_describe_process(const struct snapshot *answer, int64_t previous_ns, bool exact)
{
	static const char *const copied[] = {
		"pid",	      "command",	 "python",     "time_ns",
		"duration_s", "allocated_bytes", "read_bytes", "doubtful_bytes",
		"running",    "guessed",	 "unfinished", "paused_s",
	};
	json_t *process = json_object();

	for (size_t i = 0; i < ARRAY_LEN(copied); i++)
		json_object_set(process, copied[i], json_object_get(answer->json, copied[i]));
	if (previous_ns)
		set_integer(process, "previous_ns", previous_ns);
	json_object_set_new(process, "exact", json_boolean(exact));
	return process;
}

static void add_rows(json_t *rows, const struct census_table *table, size_t limit)
{
	json_int_t pid = table->answer->pid;

	for (size_t i = 0; i < table->lines.len && (!limit || i < limit); i++) {
		const struct census_line *line = &table->lines.items[i];
		json_t *row = json_pack("{s:s, s:I}", "type", line->type, "pid", pid);

		json_array_append_new(rows, with_numbers(row, line, table->previous_ns));
	}
}

json_t *census_envelope(const struct census_table *tables, size_t count, size_t limit)
{
	json_t *rows = json_array(), *processes = json_array(), *notes = json_array();
	struct census_line total = { 0 };
	bool compared = true, exact = true;
	double duration_s = 0;

	for (const struct census_table *table = tables; table < tables + count; table++) {
		json_t *process =
			census_describe_process(table->answer, table->previous_ns, table->exact);

		add_rows(rows, table, limit);
		json_array_append_new(processes,
				      with_numbers(process, &table->total, table->previous_ns));
		VEC_EACH(note, &table->notes)
			json_array_append_new(notes,
					      json_sprintf("%" JSON_INTEGER_FORMAT ": %s",
							   (json_int_t)table->answer->pid, *note));
		census_line_add(&total, &table->total);
		compared = compared && table->previous_ns;
		exact = exact && table->exact;
		duration_s += CLAMP(table->answer->duration_s, 0, INT32_MAX);
	}
	return json_pack("{s:i, s:f, s:{s:i, s:{}}, s:o, s:o, s:b, s:o, s:o}", "format",
			 ENVELOPE_FORMAT, "duration_s", duration_s, "samples", "taken", 0, "lost",
			 "totals", with_numbers(json_object(), &total, compared), "rows", rows,
			 "exact", exact, "processes", processes, "notes", notes);
}
