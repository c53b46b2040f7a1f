#include "cli/query/census.h"

#include "common/base/intern.h"
#include "common/base/suggest.h"
#include "common/base/text.h"
#include "common/base/units.h"

const char *const census_sort_names[CENSUS_SORT_COUNT] = {
	[CENSUS_BY_BYTES] = "bytes",
	[CENSUS_BY_COUNT] = "count",
	[CENSUS_BY_BYTES_CHANGE] = "bytes_change",
	[CENSUS_BY_COUNT_CHANGE] = "count_change",
	[CENSUS_BY_TYPE] = "type",
};

bool census_sort_parse(const char *text, enum census_sort *out, struct error *err)
{
	AUTO(suggestion_deinit) struct suggestion suggestion = { .typed = text };

	for (enum census_sort sort = 0; sort < CENSUS_SORT_COUNT; sort++) {
		*out = sort;
		if (!strcasecmp(text, census_sort_names[sort]))
			return true;
		suggestion_offer(&suggestion, census_sort_names[sort]);
	}
	*out = CENSUS_BY_BYTES_CHANGE;
	return !strcasecmp(text, "change") || suggestion_fail(&suggestion, "column", err) ||
	       wrap(err, "--sort");
}

int64_t census_plus(int64_t a, int64_t b)
{
	int64_t sum;

	if (__builtin_add_overflow(a, b, &sum))
		return b > 0 ? INT64_MAX : -INT64_MAX;
	return sum;
}

void census_line_add(struct census_line *into, const struct census_line *from)
{
	into->count = census_plus(into->count, from->count);
	into->bytes = census_plus(into->bytes, from->bytes);
	into->tracked_count = census_plus(into->tracked_count, from->tracked_count);
	into->count_change = census_plus(into->count_change, from->count_change);
	into->bytes_change = census_plus(into->bytes_change, from->bytes_change);
}

static bool is_comparable(const struct snapshot *answer, const struct snapshot *previous)
{
	return previous && text_equal(answer->identity, previous->identity) &&
	       !answer->unfinished && !previous->unfinished;
}

static void add_rows(struct census_table *table, struct intern *types,
		     const struct snapshot *answer)
{
	bool earlier = answer != table->answer;
	int sign = earlier ? -1 : table->previous_ns != 0;

	VEC_EACH(row, &answer->rows) {
		const char *type = row->type;
		uint32_t index = intern_add(types, type, strlen(type));
		struct census_line line = { .count_change = sign * row->count,
					    .bytes_change = sign * row->bytes };

		if (!earlier) {
			line.count = row->count;
			line.bytes = row->bytes;
			line.tracked_count = row->tracked_count;
		}
		if (index == table->lines.len)
			vec_push(&table->lines, (struct census_line){ .type = type });
		census_line_add(&table->lines.items[index], &line);
		census_line_add(&table->total, &line);
	}
}

static int64_t key_of(const struct census_line *line, enum census_sort sort)
{
	const int64_t keys[CENSUS_SORT_COUNT] = {
		[CENSUS_BY_BYTES] = line->bytes,
		[CENSUS_BY_COUNT] = line->count,
		[CENSUS_BY_BYTES_CHANGE] = line->bytes_change,
		[CENSUS_BY_COUNT_CHANGE] = line->count_change,
	};

	return keys[sort];
}

static int compare(const void *left, const void *right, void *context)
{
	const struct census_line *a = left, *b = right;
	enum census_sort sort = *(enum census_sort *)context;

	if (key_of(a, sort) != key_of(b, sort))
		return key_of(a, sort) > key_of(b, sort) ? -1 : 1;
	if (sort != CENSUS_BY_TYPE && a->bytes != b->bytes)
		return a->bytes > b->bytes ? -1 : 1;
	return strcmp(a->type, b->type);
}

static void add_doubts(struct census_table *table)
{
	const struct snapshot *answer = table->answer;
	bool running = answer->running;
	double doubtful = answer->doubtful_bytes;

	if (answer->unfinished)
		vec_push(&table->notes, xstrdup("the heap is too large to finish; every figure is "
						"only a lower bound"));
	if (running)
		vec_push(&table->notes,
			 xstrdup("the process ran during the census, so objects "
				 "made or freed meanwhile may or may not be counted"));
	if (doubtful > 0)
		vec_push(&table->notes,
			 xasprintf("%s of the heap %s; objects there may be missed",
				   units_bytes(doubtful).text,
				   running ? "changed while it was read, or is damaged"
					   : "is damaged, or was stopped in mid-change"));
	if (answer->guessed)
		vec_push(&table->notes,
			 xstrdup("its malloc is not glibc's or musl's, so objects that come from "
				 "malloc were told by their looks alone; their counts are "
				 "estimates"));
}

void census_table_init(struct census_table *table, const struct snapshot *answer,
		       const struct snapshot *previous, enum census_sort sort)
{
	AUTO(intern_deinit) struct intern types = { 0 };

	*table = (struct census_table){ .answer = answer, .sort = sort };
	if (is_comparable(answer, previous))
		table->previous_ns = previous->time_ns;
	add_rows(table, &types, answer);
	if (table->previous_ns)
		add_rows(table, &types, previous);
	add_doubts(table);
	table->exact = !table->notes.len;
	if (!table->previous_ns &&
	    (sort == CENSUS_BY_BYTES_CHANGE || sort == CENSUS_BY_COUNT_CHANGE)) {
		table->sort = sort == CENSUS_BY_BYTES_CHANGE ? CENSUS_BY_BYTES : CENSUS_BY_COUNT;
		vec_push(&table->notes, xasprintf("no earlier census to compare with; sorted by %s",
						  census_sort_names[table->sort]));
	}
	if (table->lines.len)
		qsort_r(table->lines.items, table->lines.len, sizeof(struct census_line), compare,
			&table->sort);
}

void census_table_deinit(struct census_table *table)
{
	VEC_EACH(note, &table->notes)
		free(*note);
	vec_deinit(&table->notes);
	vec_deinit(&table->lines);
}
