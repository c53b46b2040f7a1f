#include "common/profile/histogram.h"
#include "tests/unit/unit.h"

#include <math.h>

#define MOST_DURATIONS 500

static int by_size(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

TEST(quantiles_of_merged_parts_are_within_the_stated_error)
{
	for (uint64_t round = 0; round < 500; round++) {
		uint64_t seed = round, all[MOST_DURATIONS];
		size_t count = 1 + random_below(&seed, MOST_DURATIONS);
		uint32_t shift = 1 + random_below(&seed, 56);
		struct histogram parts[2] = { 0 };

		for (size_t i = 0; i < count; i++) {
			all[i] = random_next(&seed) >> shift >> random_below(&seed, 8);
			histogram_add(&parts[random_below(&seed, 2)], (int64_t)all[i]);
		}
		histogram_merge(&parts[0], &parts[1]);
		qsort(all, count, sizeof(*all), by_size);
		assert_int_equal(parts[0].count, count);
		assert_int_equal(parts[0].min_ns, all[0]);
		assert_int_equal(parts[0].max_ns, all[count - 1]);
		assert_true(parts[0].buckets.items[parts[0].buckets.len - 1].index <
			    HISTOGRAM_BUCKETS);
		for (size_t rank = 0; rank < count; rank++) {
			double share = ((double)rank + 0.5) / (double)count;
			double seen = (double)histogram_quantile_ns(&parts[0], share);

			assert_true(fabs(seen - (double)all[rank]) <=
				    HISTOGRAM_ERROR * (double)all[rank]);
		}
		histogram_deinit(&parts[0]);
		histogram_deinit(&parts[1]);
	}
}

TEST(the_variance_is_that_of_the_durations)
{
	struct histogram histogram = { 0 };

	for (int i = 0; i < 1000; i++)
		histogram_add(&histogram, i % 2 ? 3000000 : 1000000);
	assert_true(fabs(histogram_variance(&histogram) / 1e12 - 1) < 0.1);
	histogram_deinit(&histogram);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(quantiles_of_merged_parts_are_within_the_stated_error),
		cmocka_unit_test(the_variance_is_that_of_the_durations),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
