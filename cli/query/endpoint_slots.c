#include "cli/query/endpoint_slots.h"

#include <string.h>

const metric_id endpoint_amount_metrics[AMOUNT_COUNT] = {
	[AMOUNT_CPU] = COLUMN_CPU,
	[AMOUNT_WAIT] = COLUMN_WAIT,
	[AMOUNT_AWAIT] = COLUMN_AWAIT,
	[AMOUNT_ALLOC] = COLUMN_ALLOC,
};

static bool has_amount(const struct table *table, const struct table_row *row)
{
	for (enum endpoint_amount kind = 0; kind < AMOUNT_COUNT; kind++)
		if (table_value(table, row, endpoint_amount_metrics[kind]) > 0)
			return true;
	return false;
}

static void add_share(struct endpoint_slots *parts, int64_t start_ns, const struct table *table,
		      double share)
{
	VEC_EACH(row, &table->rows) {
		// An endpoint that did nothing still has rows for the memory that it holds.
		if (!has_amount(table, row))
			continue;
		const char *name = profile_string(
			table->profile, profile_thread(table->profile, row->thread)->endpoint);
		uint32_t name_id = intern_add(&parts->names, name, strlen(name));
		const int64_t key[] = { start_ns, name_id };
		uint32_t id = intern_add(&parts->keys, key, sizeof(key));

		if (id == parts->all.len)
			vec_push(&parts->all, (struct endpoint_slot){
						      start_ns, .endpoint = intern_get(
									&parts->names, name_id) });
		for (enum endpoint_amount kind = 0; kind < AMOUNT_COUNT; kind++)
			parts->all.items[id].amounts[kind] +=
				share * table_value(table, row, endpoint_amount_metrics[kind]);
	}
}

void endpoint_slots_add(struct endpoint_slots *parts, const struct slots *slots,
			const struct profile *chunk)
{
	double duration_ns = (double)profile_duration_ns(chunk);
	AUTO(profile_deinit) struct profile filtered;
	AUTO(table_deinit) struct table table;

	profile_init(&filtered);
	filter_apply(slots->filter, chunk, &filtered);
	table_init(&table, &filtered, BY_ENDPOINT);
	VEC_EACH(span, &chunk->spans) {
		for (int64_t at_ns = span->start_ns; at_ns < span->end_ns;) {
			struct span slot = slots_span(slots, slots_index(slots, at_ns));

			add_share(parts, slot.start_ns, &table,
				  (double)(MIN(slot.end_ns, span->end_ns) - at_ns) / duration_ns);
			at_ns = slot.end_ns;
		}
	}
}

/* Outside any request, threads mostly wait for the next one, so that part goes last. */
static double rank_of(const struct endpoint_slot *part)
{
	const double *amounts = part->amounts;

	return *part->endpoint ? amounts[AMOUNT_CPU] + amounts[AMOUNT_WAIT] + amounts[AMOUNT_AWAIT]
			       : -1;
}

static int compare_parts(const void *a_pointer, const void *b_pointer)
{
	const struct endpoint_slot *a = a_pointer, *b = b_pointer;

	return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(rank_of(b), rank_of(a)) ?: strcmp(a->endpoint, b->endpoint);
}

void endpoint_slots_sort(struct endpoint_slots *parts)
{
	if (parts->all.len)
		qsort(parts->all.items, parts->all.len, sizeof(*parts->all.items), compare_parts);
}

void endpoint_slots_deinit(struct endpoint_slots *parts)
{
	intern_deinit(&parts->names);
	intern_deinit(&parts->keys);
	vec_deinit(&parts->all);
}
