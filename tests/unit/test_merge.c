#include "tests/unit/model.h"
#include "tests/unit/unit.h"

#define SEEDS 200
#define MOST_PARTS 6

TEST(test_parts_merged_in_any_order_and_grouping_give_the_whole)
{
	for (uint64_t first_seed = 0; first_seed < SEEDS; first_seed++) {
		AUTO(mem_release) struct model *model = xcalloc(1, sizeof(*model));
		struct profile parts[MOST_PARTS];
		uint64_t seed = first_seed;

		for (size_t i = 0; i < MOST_PARTS; i++) {
			profile_init(&parts[i]);
			model_fill(model, &parts[i], &seed);
		}
		for (size_t left = MOST_PARTS - 1; left > 0; left--) {
			uint32_t chosen = random_below(&seed, left + 1);
			AUTO(profile_deinit) struct profile from = parts[chosen];

			parts[chosen] = parts[left];
			profile_merge(&parts[random_below(&seed, left)], &from);
		}
		model_assert_matches(model, &parts[0]);
		profile_deinit(&parts[0]);
	}
}

TEST(test_the_empty_profile_changes_nothing_and_the_source_is_left_alone)
{
	for (uint64_t first_seed = 0; first_seed < SEEDS; first_seed++) {
		AUTO(mem_release) struct model *model = xcalloc(1, sizeof(*model));
		AUTO(profile_deinit) struct profile full;
		AUTO(profile_deinit) struct profile empty;
		uint64_t seed = first_seed;

		profile_init(&full);
		profile_init(&empty);
		model_fill(model, &full, &seed);
		profile_merge(&full, &empty);
		profile_merge(&empty, &full);
		model_assert_matches(model, &full);
		model_assert_matches(model, &empty);
	}
}

TEST(test_the_first_name_and_the_latest_rate_are_kept)
{
	AUTO(profile_deinit) struct profile early;
	AUTO(profile_deinit) struct profile late;

	profile_init(&early);
	profile_init(&late);
	early.name = profile_add_string(&early, "web");
	early.rate_hz = 99;
	late.name = profile_add_string(&late, "other");
	late.rate_hz = 19;
	profile_merge(&early, &late);
	assert_string_equal(profile_string(&early, early.name), "web");
	assert_int_equal(early.rate_hz, 19);
}

struct second {
	int32_t pid;
	const char *function;
	int64_t time_ns;
	uint64_t live_bytes, peak_bytes;
};

static struct row *row_of(struct profile *profile, int32_t pid, const char *function)
{
	struct thread thread = { .process = profile_add_process(profile,
								(struct process){ .pid = pid }) };

	return profile_add_row(
		profile,
		profile_add_stack(profile, NO_CALLER, profile_add_marker_frame(profile, function)),
		profile_add_thread(profile, thread));
}

static void merge_second(struct profile *into, struct second second)
{
	AUTO(profile_deinit) struct profile part;

	profile_init(&part);
	struct row *row = row_of(&part, second.pid, second.function);

	row->values[COLUMN_ALLOC] = 1;
	row->values[COLUMN_LIVE] = second.live_bytes;
	row->values[COLUMN_AT_PEAK] = row->values[COLUMN_MAX_LIVE] = second.peak_bytes;
	vec_push(&part.heaps, (struct heap_state){ .peak_stack = row->stack,
						   .time_ns = second.time_ns,
						   .live_bytes = second.live_bytes,
						   .peak_bytes = second.peak_bytes });
	profile_merge(into, &part);
}

TEST(test_each_process_keeps_its_latest_heap_and_its_highest_peak)
{
	const struct second seconds[] = {
		{ 1, "early", 1, 10, 20 },
		{ 1, "high", 2, 30, 90 },
		{ 1, "late", 3, 40, 50 },
		{ 2, "early", 1, 7, 8 },
	};

	for (size_t order = 0; order < 2 * ARRAY_LEN(seconds); order++) {
		AUTO(profile_deinit) struct profile sum;

		profile_init(&sum);
		// Every rotation, forwards and backwards.
		for (size_t i = 0; i < ARRAY_LEN(seconds); i++)
			merge_second(&sum, seconds[(order / 2 + (order % 2 ? 3 * i : i)) % 4]);
		for (size_t i = 0; i < ARRAY_LEN(seconds); i++) {
			const struct row *row = row_of(&sum, seconds[i].pid, seconds[i].function);
			const struct heap_state *heap =
				profile_find_heap(&sum, profile_thread(&sum, row->thread)->process);
			bool latest = i >= 2, highest = i % 2;

			assert_int_equal(row->values[COLUMN_ALLOC], 1);
			assert_int_equal(row->values[COLUMN_MAX_LIVE], seconds[i].peak_bytes);
			assert_int_equal(row->values[COLUMN_LIVE],
					 latest ? seconds[i].live_bytes : 0);
			assert_int_equal(row->values[COLUMN_AT_PEAK],
					 highest ? seconds[i].peak_bytes : 0);
			assert_int_equal(heap->live_bytes == seconds[i].live_bytes, latest);
			assert_int_equal(heap->peak_stack == row->stack, highest);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_parts_merged_in_any_order_and_grouping_give_the_whole),
		cmocka_unit_test(
			test_the_empty_profile_changes_nothing_and_the_source_is_left_alone),
		cmocka_unit_test(test_the_first_name_and_the_latest_rate_are_kept),
		cmocka_unit_test(test_each_process_keeps_its_latest_heap_and_its_highest_peak),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
