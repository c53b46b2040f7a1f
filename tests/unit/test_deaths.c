#include "common/profile/chunk.h"
#include "tests/unit/unit.h"

static void add(struct profile *profile, int64_t time_ns, int32_t status, bool has_details)
{
	struct death death = { time_ns, profile_add_process(profile, (struct process){ 0 }),
			       DEATH_STATUS, status, .has_details = has_details };

	vec_push(&profile->deaths, death);
}

static bool holds(const struct profile *profile, int64_t time_ns)
{
	VEC_EACH(death, &profile->deaths)
		if (death->time_ns == time_ns)
			return true;
	return false;
}

static void test_a_crash_loop_is_counted_and_crowds_out_no_other_death(void **state)
{
	AUTO(profile_deinit) struct profile profile;
	uint64_t seed = 1, counted = 0;

	(void)state;
	profile_init(&profile);
	for (int64_t time_ns = 1; time_ns <= 1000; time_ns++) {
		add(&profile, time_ns, time_ns == 500 ? 2 : 1, time_ns % 10 == 1);
		if (!random_below(&seed, 30))
			profile_thin_deaths(&profile);
	}
	profile_thin_deaths(&profile);
	assert_int_equal(profile.deaths.len, DEATHS_KEPT_ALIKE + 1);
	assert_true(holds(&profile, 1) && holds(&profile, 500) && holds(&profile, 991));
	VEC_EACH(death, &profile.deaths) {
		assert_true(death->has_details || death->status == 2);
		counted += 1 + death->left_out;
	}
	assert_int_equal(counted, 1000);
}

static void test_a_death_that_names_what_its_chunk_lacks_is_damage(void **state)
{
	static const struct death damaged[] = {
		{ .process = 1 },
		{ .time_ns = -1 },
		{ .sender_name = 1 },
		{ .thread_count = 1, .threads = { { .thread = 1, .stack = NO_CALLER } } },
		{ .thread_count = 1, .threads = { { .stack = 0 } } },
		{ .thread_count = 1, .threads = { { .stack = NO_CALLER, .age_ns = -1 } } },
		{ .line_count = 1 },
	};

	(void)state;
	for (size_t i = 0; i <= ARRAY_LEN(damaged); i++) {
		AUTO(buffer_deinit) struct buffer chunk = { 0 };
		AUTO(profile_deinit) struct profile profile;
		AUTO(profile_deinit) struct profile copy;
		bool is_sound = i == ARRAY_LEN(damaged);
		struct error err;

		profile_init(&profile);
		profile_init(&copy);
		add(&profile, 1, 1, true);
		profile_add_thread(&profile, (struct thread){ 0 });
		if (!is_sound)
			vec_push(&profile.deaths, damaged[i]);
		chunk_encode(&profile, &chunk);
		assert_int_equal(chunk_decode(chunk.data, chunk.len, &copy, &err), is_sound);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_crash_loop_is_counted_and_crowds_out_no_other_death),
		cmocka_unit_test(test_a_death_that_names_what_its_chunk_lacks_is_damage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
