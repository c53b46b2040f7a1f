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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_parts_merged_in_any_order_and_grouping_give_the_whole),
		cmocka_unit_test(
			test_the_empty_profile_changes_nothing_and_the_source_is_left_alone),
		cmocka_unit_test(test_the_first_name_and_the_latest_rate_are_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
