/* The weights of ticks, against made-up threads whose true CPU time is known. */
#include "common/base/clock.h"
#include "daemon/collect/model/account.h"
#include "tests/unit/unit.h"

#define PERIOD_NS (10 * NS_PER_MS)
#define LAG_NS (4 * NS_PER_MS)

static int64_t random_ns(uint64_t *seed, int64_t limit_ns)
{
	return random_below(seed, (size_t)limit_ns);
}

/* The thread's clock runs at `clock_percent` of the truth. Returns all that its ticks weighed. */
static int64_t charge_life(uint64_t *seed, int64_t life_ns, int64_t period_ns,
			   int64_t clock_percent)
{
	int64_t first_ns = 1 + random_ns(seed, period_ns), charged_ns = 0;
	struct account account = { 0 };

	account_start_clock(&account, 0, period_ns - first_ns);
	for (int64_t clock_ns = first_ns, true_ns;
	     (true_ns = clock_ns * 100 / clock_percent) <= life_ns; clock_ns += period_ns) {
		int64_t weight_ns =
			account_tick(&account, period_ns, true_ns - true_ns % LAG_NS, LAG_NS);

		assert_in_range(weight_ns, period_ns / 2, period_ns * 3 / 2);
		charged_ns += weight_ns;
	}
	return charged_ns;
}

TEST(lives_of_any_length_are_right_on_average)
{
	uint64_t seed = 1;

	for (int64_t life_ns = PERIOD_NS / 10; life_ns < 20 * PERIOD_NS;
	     life_ns = life_ns * 5 / 2) {
		int64_t sum_ns = 0;

		for (int i = 0; i < 100000; i++)
			sum_ns += charge_life(&seed, life_ns, PERIOD_NS, 100);
		assert_in_range(sum_ns / 1000 / (life_ns / 1000), 97000, 103000);
	}
}

TEST(a_clock_that_drifts_is_held_to_the_schedulers_count)
{
	uint64_t seed = 2;

	for (int64_t percent = 80; percent <= 140; percent += 20)
		for (int64_t period_ns = 100 * NS_PER_US; period_ns <= 100 * NS_PER_MS;
		     period_ns *= 10)
			assert_in_range(charge_life(&seed, 60 * NS_PER_S, period_ns, percent),
					59700 * NS_PER_MS, 60300 * NS_PER_MS);
}

TEST(a_count_that_only_lags_changes_no_weight)
{
	struct account account = { 0 };

	for (int64_t true_ns = NS_PER_MS; true_ns < NS_PER_S; true_ns += NS_PER_MS)
		assert_int_equal(
			account_tick(&account, NS_PER_MS, true_ns - true_ns % LAG_NS, LAG_NS),
			NS_PER_MS);
	assert_int_equal(account_tick(&account, PERIOD_NS, COUNT_UNKNOWN, LAG_NS), PERIOD_NS);
}

TEST(the_time_of_many_lost_ticks_does_not_go_to_later_lines)
{
	struct account account = { 0 };
	int64_t charged_ns = 0;

	for (int64_t tick = 1; tick <= 100; tick++)
		charged_ns +=
			account_tick(&account, PERIOD_NS, 5 * NS_PER_S + tick * PERIOD_NS, LAG_NS);
	assert_in_range(charged_ns, NS_PER_S, NS_PER_S + 2 * PERIOD_NS);
}

TEST(counts_are_taken_once_and_never_backwards)
{
	struct account account = { 0 };

	assert_int_equal(account_take_cpu(&account, 70), 70);
	assert_int_equal(account_take_cpu(&account, 60), 0);
	assert_int_equal(account_take_cpu(&account, 100), 30);
	assert_int_equal(account_take_queued(&account, 40).queued_ns, 40);
	assert_int_equal(account_take_queued(&account, 40).queued_ns, 0);
}

TEST(waits_never_take_a_thread_past_the_time_that_has_passed)
{
	struct account account = { .opened_ns = NS_PER_S };
	int64_t now_ns = NS_PER_S, wall_ns = 0;
	uint64_t seed = 3;

	for (int i = 0; i < 10000; i++) {
		int64_t passed_ns = 1 + random_ns(&seed, PERIOD_NS),
			cpu_ns = random_ns(&seed, passed_ns);
		// Each wait is claimed up to twice over, as when it is seen both as sleep and in a
		// queue.
		uint64_t claimed_ns =
			(uint64_t)(passed_ns - cpu_ns + random_ns(&seed, passed_ns - cpu_ns));

		now_ns += passed_ns;
		struct amounts charged = account_charge(
			&account, (struct amounts){ (uint64_t)cpu_ns, .wait_ns = claimed_ns },
			now_ns);

		wall_ns += (int64_t)(charged.user_ns + charged.wait_ns);
		assert_int_equal(charged.user_ns, cpu_ns);
		assert_int_equal(wall_ns, now_ns - NS_PER_S);
	}
}

TEST(not_even_a_wait_for_a_cpu_gives_a_thread_more_time_than_has_passed)
{
	struct account account = { 0 };
	struct amounts sleep = { .wait_ns = 100 };

	assert_int_equal(account_charge(&account, sleep, 100).wait_ns, 100);
	struct amounts queued = account_charge(&account, account_take_queued(&account, 30), 110);

	assert_int_equal(queued.wait_ns, 10);
	assert_int_equal(queued.queued_ns, 10);
	assert_int_equal(account_charge(&account, sleep, 210).wait_ns, 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			not_even_a_wait_for_a_cpu_gives_a_thread_more_time_than_has_passed),
		cmocka_unit_test(lives_of_any_length_are_right_on_average),
		cmocka_unit_test(a_clock_that_drifts_is_held_to_the_schedulers_count),
		cmocka_unit_test(a_count_that_only_lags_changes_no_weight),
		cmocka_unit_test(the_time_of_many_lost_ticks_does_not_go_to_later_lines),
		cmocka_unit_test(counts_are_taken_once_and_never_backwards),
		cmocka_unit_test(waits_never_take_a_thread_past_the_time_that_has_passed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
