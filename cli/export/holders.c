#include "cli/export/holders.h"

#include "cli/export/census.h"
#include "cli/export/envelope.h"

static void set_integer(json_t *object, const char *key, int64_t value)
{
	json_object_set_new(object, key, json_integer(value));
}

static json_t *with_numbers(json_t *object, const struct holder_line *line, bool compared)
{
	set_integer(object, "retained_bytes", line->bytes);
	set_integer(object, "count", line->count);
	if (compared) {
		set_integer(object, "retained_bytes_change", line->bytes_change);
		set_integer(object, "count_change", line->count_change);
	}
	return object;
}

static json_t *with_sums(json_t *object, const struct holders_table *table)
{
	set_integer(object, "shared_bytes", table->shared_bytes);
	set_integer(object, "unseen_bytes", table->unseen_bytes);
	set_integer(object, "garbage_bytes", table->garbage_bytes);
	set_integer(object, "changed_bytes", table->changed_bytes);
	return with_numbers(object, &table->total, table->previous_ns);
}

static void add_table(struct holders_table *sums, const struct holders_table *table)
{
	holder_line_add(&sums->total, &table->total);
	sums->shared_bytes = census_plus(sums->shared_bytes, table->shared_bytes);
	sums->unseen_bytes = census_plus(sums->unseen_bytes, table->unseen_bytes);
	sums->garbage_bytes = census_plus(sums->garbage_bytes, table->garbage_bytes);
	sums->changed_bytes = census_plus(sums->changed_bytes, table->changed_bytes);
	sums->previous_ns = sums->previous_ns && table->previous_ns;
	sums->exact = sums->exact && table->exact;
}

static void add_rows(json_t *rows, const struct holders_table *table, size_t limit)
{
	for (size_t i = 0; i < table->lines.len && (!limit || i < limit); i++) {
		const struct holder_line *line = &table->lines.items[i];
		const struct snapshot_holder *holder = line->holder;
		json_t *row = json_pack("{s:s, s:s, s:s, s:I, s:I}", "path", holder->path, "kind",
					holder->kind, "type", holder->type, "pid",
					(json_int_t)table->answer->pid, "other_references",
					(json_int_t)(line->count ? holder->other_references : 0));

		json_array_append_new(rows, with_numbers(row, line, table->previous_ns));
	}
}

json_t *holders_envelope(const struct holders_table *tables, size_t count, size_t limit)
{
	json_t *rows = json_array(), *processes = json_array(), *notes = json_array();
	struct holders_table sums = { .previous_ns = 1, .exact = true };
	double duration_s = 0;

	for (const struct holders_table *table = tables; table < tables + count; table++) {
		const struct snapshot *answer = table->answer;
		json_t *process = census_describe_process(answer, table->previous_ns, table->exact);

		set_integer(process, "torn_count", answer->torn_count);
		json_array_append_new(processes, with_sums(process, table));
		add_rows(rows, table, limit);
		VEC_EACH(note, &table->notes)
			json_array_append_new(notes, json_sprintf("%" JSON_INTEGER_FORMAT ": %s",
								  (json_int_t)answer->pid, *note));
		add_table(&sums, table);
		duration_s += CLAMP(answer->duration_s, 0, INT32_MAX);
	}
	return json_pack("{s:i, s:f, s:{s:i, s:{}}, s:o, s:o, s:b, s:o, s:o}", "format",
			 ENVELOPE_FORMAT, "duration_s", duration_s, "samples", "taken", 0, "lost",
			 "totals", with_sums(json_object(), &sums), "rows", rows, "exact",
			 sums.exact, "processes", processes, "notes", notes);
}
