#include "common/base/clock.h"
#include "common/base/units.h"
#include "tests/unit/unit.h"

#include <string.h>

TEST(test_durations_read_as_people_type_them)
{
	static const struct {
		const char *text;
		int64_t ms;
	} cases[] = {
		{ "30", 30000 },       { "1.5s", 1500 },     { "250ms", 250 },
		{ " 5 MIN ", 300000 }, { "1h30m", 5400000 }, { "2 days", 172800000 },
		{ ".5", 500 },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		int64_t ns = 0;

		assert_true(units_parse_duration(cases[i].text, &ns, NULL));
		assert_int_equal(ns, cases[i].ms * NS_PER_MS);
	}
}

TEST(test_a_bad_duration_is_quoted_and_changes_nothing)
{
	static const char *const cases[] = { "",     "s",   "-5s",  "5 parsecs",    "1.2.3", "1h30",
					     "1e9s", "nan", "0x10", "99999999999d", "6M" };

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct error err;
		int64_t ns = 7;

		assert_false(units_parse_duration(cases[i], &ns, &err));
		assert_int_equal(ns, 7);
		assert_int_equal(err.kind, ERR_USAGE);
		assert_non_null(strstr(err.message, cases[i]));
	}
}

TEST(test_integers_are_whole_decimal_and_in_range)
{
	static const char *const bad[] = { "", "0", "101", "9x", "1.5", "99999999999999999999" };
	int64_t value = 0;

	assert_true(units_parse_integer("100", 1, 100, &value, NULL));
	assert_true(units_parse_integer(" 010 ", 1, 100, &value, NULL));
	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_false(units_parse_integer(bad[i], 1, 100, &value, NULL));
	assert_int_equal(value, 10);
}

TEST(test_sizes_fit_four_columns)
{
	assert_string_equal(units_bytes(512).text, "512B");
	assert_string_equal(units_bytes(4096).text, "4.0K");
	assert_string_equal(units_bytes(412 << 20).text, "412M");
	for (uint64_t bytes = 1; bytes < UINT64_MAX / 2; bytes += bytes / 300 + 1)
		assert_in_range(strlen(units_bytes((double)bytes).text), 2, 4);
}

TEST(test_durations_print_in_a_fitting_unit)
{
	assert_string_equal(units_duration(250 * NS_PER_MS).text, "250 ms");
	assert_string_equal(units_duration(NS_PER_S - 1).text, "1.0 s");
	assert_string_equal(units_duration(720 * NS_PER_S).text, "12 min");
	assert_string_equal(units_duration(12600 * NS_PER_S).text, "3.5 h");
	assert_string_equal(units_duration(172800 * NS_PER_S).text, "2.0 d");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_durations_read_as_people_type_them),
		cmocka_unit_test(test_a_bad_duration_is_quoted_and_changes_nothing),
		cmocka_unit_test(test_integers_are_whole_decimal_and_in_range),
		cmocka_unit_test(test_sizes_fit_four_columns),
		cmocka_unit_test(test_durations_print_in_a_fitting_unit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
