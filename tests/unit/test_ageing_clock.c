#include "common/base/clock.h"
#include "common/base/macro.h"
#include "daemon/supervisor/history/ageing_clock.h"
#include "tests/unit/unit.h"

#define MINUTE (60 * NS_PER_S)
#define DAY (1440 * MINUTE)
#define START (20000 * DAY)

/* As at a pass that many minutes after the daemon started, with the wall clock off by so much. */
static int64_t read_at(struct ageing_clock *clock, int64_t minutes, int64_t off_ns)
{
	return ageing_clock_read(clock, START + minutes * MINUTE + off_ns, 1 + minutes * MINUTE);
}

TEST(a_short_leap_ages_nothing)
{
	const int64_t leaps[] = { 40 * DAY, -19000 * DAY };

	for (size_t i = 0; i < ARRAY_LEN(leaps); i++) {
		struct ageing_clock clock = { .reached_ns = START };

		assert_int_equal(read_at(&clock, 0, 0), START);
		assert_true(read_at(&clock, 1, leaps[i]) <= START + MINUTE);
		read_at(&clock, 2, 0);
		assert_int_equal(read_at(&clock, 3, 0), START + 3 * MINUTE);
	}
}

TEST(a_leap_that_lasts_is_followed_by_an_hour_each_minute)
{
	struct ageing_clock clock = { .reached_ns = START };

	assert_int_equal(read_at(&clock, 0, DAY), START);
	for (int minutes = 1; minutes <= 24; minutes++)
		assert_int_equal(read_at(&clock, minutes, DAY), START + MINUTE * 60 * minutes);
	assert_int_equal(read_at(&clock, 25, DAY), START + DAY + 25 * MINUTE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_short_leap_ages_nothing),
		cmocka_unit_test(a_leap_that_lasts_is_followed_by_an_hour_each_minute),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
