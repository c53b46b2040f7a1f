/* The heap's budget, on a clock of the test's own. */
#include "common/base/clock.h"
#include "daemon/heap/budget.h"
#include "tests/unit/unit.h"

#define CAP_PPM 20000
#define TURN_NS (25 * NS_PER_MS)
#define START_NS (1000 * NS_PER_S)

#define ASSERT_NEAR(value, expected, margin) \
	assert_float_equal((float)(value), (float)(expected), (float)(margin))

struct load {
	struct heap_budget budget;
	uint32_t cap_ppm;
	int64_t now_ns, cpu_ns;
};

static struct load load_under(uint32_t cap_ppm)
{
	struct load load = { .cap_ppm = cap_ppm, .now_ns = START_NS };

	heap_budget_pay(&load.budget, cap_ppm, load.now_ns, 0);
	return load;
}

/* Offers work at a steady rate, obeys the halvings, and returns how much was done each second. */
static double offer(struct load *load, enum heap_work work, double per_s, int seconds, int cores)
{
	double done = 0;

	for (int64_t end_ns = load->now_ns + seconds * NS_PER_S; load->now_ns < end_ns;) {
		double amount = per_s * TURN_NS / NS_PER_S /
				(double)(1U << heap_budget_halvings(&load->budget, work));

		heap_budget_spend(&load->budget, work, amount);
		done += amount;
		load->now_ns += TURN_NS;
		load->cpu_ns += cores * TURN_NS;
		heap_budget_pay(&load->budget, load->cap_ppm, load->now_ns, load->cpu_ns);
	}
	return done / seconds;
}

static double settled_rate(uint32_t cap_ppm, double per_s, int cores)
{
	struct load load = load_under(cap_ppm);

	offer(&load, WORK_SAMPLES, per_s, 30, cores);
	return offer(&load, WORK_SAMPLES, per_s, 100, cores);
}

TEST(test_a_burst_of_some_gigabytes_is_not_thinned)
{
	struct load load = load_under(CAP_PPM);

	heap_budget_spend(&load.budget, WORK_SAMPLES, (double)(UINT64_C(3) << 30) / (128 << 10));
	assert_int_equal(heap_budget_halvings(&load.budget, WORK_SAMPLES), 0);
}

TEST(test_a_light_load_is_never_thinned)
{
	ASSERT_NEAR(settled_rate(CAP_PPM, 500, 1), 500, 1);
}

TEST(test_a_lasting_load_gets_the_same_share_however_much_it_asks)
{
	double share = settled_rate(CAP_PPM, 2e4, 1);

	assert_true(share < 2e4 / 2);
	ASSERT_NEAR(settled_rate(CAP_PPM, 2e6, 1), share, share / 10);
}

TEST(test_the_share_grows_with_the_cap_and_with_the_cores_in_use)
{
	double share = settled_rate(CAP_PPM, 1e6, 1);

	ASSERT_NEAR(settled_rate(2 * CAP_PPM, 1e6, 1), 2 * share, share / 10);
	ASSERT_NEAR(settled_rate(CAP_PPM, 1e6, 4), 4 * share, share / 10);
	ASSERT_NEAR(settled_rate(CAP_PPM, 1e6, 0), share, share / 10);
}

TEST(test_the_agents_own_time_stays_under_half_of_the_cap)
{
	int64_t spent_ns = 0;

	for (enum heap_work work = 0; work < WORK_COUNT; work++) {
		struct load load = load_under(CAP_PPM);

		for (int turn = 0; turn < 8000; turn++) {
			if (turn == 4000)
				load.budget.spent_ns = 0;
			for (int i = 0; i < 1000 && !heap_budget_halvings(&load.budget, work); i++)
				heap_budget_spend(&load.budget, work, 100);
			heap_budget_pay(&load.budget, CAP_PPM, load.now_ns += TURN_NS, 0);
		}
		spent_ns += load.budget.spent_ns;
	}
	assert_in_range(spent_ns, 1, 4000 * TURN_NS / 1000000 * CAP_PPM / 2);
}

TEST(test_thinning_ends_soon_after_the_load_and_spares_other_work)
{
	struct load load = load_under(CAP_PPM);

	heap_budget_spend(&load.budget, WORK_SAMPLES, 1e15);
	assert_in_range(heap_budget_halvings(&load.budget, WORK_SAMPLES), 1, 12);
	assert_int_equal(heap_budget_halvings(&load.budget, WORK_FRAMES), 0);
	offer(&load, WORK_SAMPLES, 0, 15, 1);
	assert_int_equal(heap_budget_halvings(&load.budget, WORK_SAMPLES), 0);
}

TEST(test_lifting_the_cap_ends_thinning_at_once)
{
	struct load load = load_under(CAP_PPM);

	heap_budget_spend(&load.budget, WORK_SAMPLES, 1e9);
	heap_budget_pay(&load.budget, 0, load.now_ns, 0);
	heap_budget_spend(&load.budget, WORK_SAMPLES, 1e9);
	assert_int_equal(heap_budget_halvings(&load.budget, WORK_SAMPLES), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_burst_of_some_gigabytes_is_not_thinned),
		cmocka_unit_test(test_a_light_load_is_never_thinned),
		cmocka_unit_test(test_a_lasting_load_gets_the_same_share_however_much_it_asks),
		cmocka_unit_test(test_the_share_grows_with_the_cap_and_with_the_cores_in_use),
		cmocka_unit_test(test_the_agents_own_time_stays_under_half_of_the_cap),
		cmocka_unit_test(test_thinning_ends_soon_after_the_load_and_spares_other_work),
		cmocka_unit_test(test_lifting_the_cap_ends_thinning_at_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
