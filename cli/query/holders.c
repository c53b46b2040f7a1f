#include "cli/query/holders.h"

#include "common/base/intern.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <inttypes.h>

/* The interpreter itself holds some objects from C, so less than this is not worth a note. */
#define UNSEEN_NOTEWORTHY_BYTES (8 << 20)
#define UNSEEN_NOTEWORTHY_DIVISOR 5

void holder_line_add(struct holder_line *into, const struct holder_line *from)
{
	into->bytes = census_plus(into->bytes, from->bytes);
	into->count = census_plus(into->count, from->count);
	into->bytes_change = census_plus(into->bytes_change, from->bytes_change);
	into->count_change = census_plus(into->count_change, from->count_change);
}

static void add_lines(struct holders_table *table, struct intern *paths,
		      const struct snapshot *answer)
{
	bool earlier = answer != table->answer;
	int sign = earlier ? -1 : table->previous_ns != 0;

	VEC_EACH(holder, &answer->holders) {
		uint32_t index = intern_add(paths, holder->path, strlen(holder->path));
		struct holder_line line = { .bytes = earlier ? 0 : holder->retained_bytes,
					    .count = earlier ? 0 : holder->count,
					    .bytes_change = sign * holder->retained_bytes,
					    .count_change = sign * holder->count };

		if (index == table->lines.len)
			vec_push(&table->lines, (struct holder_line){ .holder = holder });
		holder_line_add(&table->lines.items[index], &line);
		holder_line_add(&table->total, &line);
		table->lines.items[index].is_new = sign > 0;
	}
}

static int64_t bytes_of_kind(const struct snapshot *answer, const char *kind)
{
	int64_t bytes = 0;

	VEC_EACH(holder, &answer->holders)
		bytes = census_plus(bytes,
				    text_equal(holder->kind, kind) ? holder->retained_bytes : 0);
	return bytes;
}

static int64_t key_of(const struct holder_line *line, enum census_sort sort)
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
	const struct holder_line *a = left, *b = right;
	enum census_sort sort = *(enum census_sort *)context;
	int by_type = sort == CENSUS_BY_TYPE ? strcmp(a->holder->type, b->holder->type) : 0;

	if (by_type)
		return by_type;
	if (key_of(a, sort) != key_of(b, sort))
		return key_of(a, sort) > key_of(b, sort) ? -1 : 1;
	if (a->bytes != b->bytes)
		return a->bytes > b->bytes ? -1 : 1;
	return strcmp(a->holder->path, b->holder->path);
}

static void add_doubts(struct holders_table *table)
{
	const struct snapshot *answer = table->answer;
	double unread_bytes = answer->doubtful_bytes + (double)table->changed_bytes;

	if (answer->running && unread_bytes <= 0)
		vec_push(&table->notes, xstrdup("the process ran while it was read, but no object "
						"was seen to change"));
	else if (answer->running)
		vec_push(&table->notes,
			 xasprintf(
				 "the process ran while it was read; %s changed meanwhile, and has "
				 "no holder here",
				 units_bytes(unread_bytes).text));
	else if (unread_bytes > 0)
		vec_push(&table->notes,
			 xasprintf("%s of the heap is damaged, or was stopped in mid-change",
				   units_bytes(unread_bytes).text));
	if (answer->torn_count)
		vec_push(&table->notes,
			 xasprintf("%" PRId64
				   " object%s could not be read whole; what they keep counts "
				   "as unseen",
				   answer->torn_count, answer->torn_count == 1 ? "" : "s"));
	if (answer->guessed)
		vec_push(&table->notes,
			 xstrdup("its malloc is not glibc's or musl's, so objects that come from "
				 "malloc were told by their looks alone; the figures are "
				 "estimates"));
}

static void add_hints(struct holders_table *table)
{
	if (table->unseen_bytes > UNSEEN_NOTEWORTHY_BYTES &&
	    table->unseen_bytes > table->total.bytes / UNSEEN_NOTEWORTHY_DIVISOR)
		vec_push(&table->notes,
			 xstrdup("[unseen] objects are held by C code, or by an expression that is "
				 "being evaluated; the row names their type"));
	if (table->leaves_out_children)
		vec_push(&table->notes, xstrdup("its child processes, such as workers, are not "
						"counted here; -s shows them too"));
	if (table->type && !table->total.count)
		vec_push(&table->notes,
			 xasprintf("it has no object of the type %s. See: profctl census",
				   table->type));
	if (!table->previous_ns &&
	    (table->sort == CENSUS_BY_BYTES_CHANGE || table->sort == CENSUS_BY_COUNT_CHANGE)) {
		table->sort =
			table->sort == CENSUS_BY_BYTES_CHANGE ? CENSUS_BY_BYTES : CENSUS_BY_COUNT;
		vec_push(&table->notes, xasprintf("no earlier look to compare with; sorted by %s",
						  census_sort_names[table->sort]));
	}
}

void holders_table_fill(struct holders_table *table, const struct snapshot *previous)
{
	const struct snapshot *answer = table->answer;
	AUTO(intern_deinit) struct intern paths = { 0 };

	if (previous && text_equal(answer->identity, previous->identity))
		table->previous_ns = previous->time_ns;
	add_lines(table, &paths, answer);
	if (previous && table->previous_ns)
		add_lines(table, &paths, previous);
	table->shared_bytes = bytes_of_kind(answer, "shared");
	table->unseen_bytes = bytes_of_kind(answer, "unseen");
	table->garbage_bytes = bytes_of_kind(answer, "garbage");
	table->changed_bytes = bytes_of_kind(answer, "changed");
	add_doubts(table);
	table->exact = !table->notes.len;
	add_hints(table);
	if (table->lines.len)
		qsort_r(table->lines.items, table->lines.len, sizeof(struct holder_line), compare,
			&table->sort);
}

void holders_table_deinit(struct holders_table *table)
{
	VEC_EACH(note, &table->notes)
		free(*note);
	vec_deinit(&table->notes);
	vec_deinit(&table->lines);
}
