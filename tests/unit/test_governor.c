/* The governor, against a made-up machine on which the cost of a sample is known. */
#include "common/base/clock.h"
#include "daemon/collect/model/governor.h"
#include "tests/unit/unit.h"

#define CAP_PPM 20000
#define WINDOW_NS (500 * NS_PER_MS)

struct machine {
	struct governor governor;
	int64_t now_ns, cpu_ns;
	int64_t busy_cores;
};

static struct machine machine_with(uint32_t asked_hz, uint32_t cap_ppm)
{
	struct machine machine = { .now_ns = NS_PER_S, .busy_cores = 1 };

	governor_configure(&machine.governor, asked_hz, cap_ppm);
	governor_update(&machine.governor, machine.now_ns, 0);
	return machine;
}

/* Returns the true cost over that time, in parts per million of the sampled CPU time. */
static int64_t run(struct machine *machine, int64_t seconds, int64_t sample_ns, int64_t fixed_ns)
{
	struct governor *governor = &machine->governor;
	int64_t before_ns = machine->cpu_ns;

	for (int64_t left_ns = seconds * NS_PER_S; left_ns > 0; left_ns -= WINDOW_NS) {
		machine->now_ns += WINDOW_NS;
		machine->cpu_ns += fixed_ns + machine->busy_cores * WINDOW_NS * sample_ns /
						      governor_period_ns(governor);
		governor->fixed_ns += fixed_ns;
		governor->sampled_ns += machine->busy_cores * WINDOW_NS;
		assert_true(governor_due(governor, machine->now_ns));
		governor_update(governor, machine->now_ns, machine->cpu_ns);
	}
	return (machine->cpu_ns - before_ns) / (seconds * machine->busy_cores * 1000);
}

TEST(cheap_samples_keep_their_rate_and_the_cost_is_reported)
{
	struct machine machine = machine_with(100, CAP_PPM);

	run(&machine, 10, 100 * NS_PER_US, 0);
	assert_int_equal(machine.governor.rate_hz, 100);
	assert_in_range(machine.governor.cost_ppm, 9999, 10001);
}

TEST(any_cost_settles_just_under_the_cap_and_the_rate_comes_back)
{
	for (int64_t sample_ns = 30 * NS_PER_US; sample_ns < 2 * NS_PER_MS; sample_ns *= 2) {
		struct machine machine = machine_with(1000, CAP_PPM);

		run(&machine, 10, sample_ns, 0);
		assert_in_range(run(&machine, 20, sample_ns, 0), CAP_PPM * 3 / 4, CAP_PPM);
		run(&machine, 5, NS_PER_US, 0);
		assert_int_equal(machine.governor.rate_hz, 1000);
	}
}

TEST(the_cap_is_a_share_of_all_the_busy_cores)
{
	struct machine machine = machine_with(100, CAP_PPM);

	machine.busy_cores = 16;
	run(&machine, 10, 150 * NS_PER_US, 0);
	assert_int_equal(machine.governor.rate_hz, 100);
}

TEST(one_burst_is_let_pass)
{
	struct machine machine = machine_with(100, CAP_PPM);

	run(&machine, 5, 50 * NS_PER_US, 0);
	machine.cpu_ns += 25 * NS_PER_MS;
	run(&machine, 1, 50 * NS_PER_US, 0);
	assert_int_equal(machine.governor.rate_hz, 100);
}

TEST(work_that_no_rate_would_spare_leaves_half_of_the_cap_to_samples)
{
	struct machine machine = machine_with(1000, CAP_PPM);

	run(&machine, 20, 100 * NS_PER_US, 100 * NS_PER_MS);
	assert_in_range(machine.governor.rate_hz, 75, 100);
	assert_true(machine.governor.cost_ppm > 200000);
}

TEST(short_lives_are_sampled_at_any_rate_and_do_not_lower_it)
{
	struct machine slow = machine_with(2, CAP_PPM), usual = machine_with(100, CAP_PPM);

	assert_int_equal(governor_period_at_age_ns(&slow.governor, 30 * NS_PER_MS), 10 * NS_PER_MS);
	assert_int_equal(governor_period_at_age_ns(&slow.governor, 60 * NS_PER_S), NS_PER_S / 2);
	for (int window = 0; window < 20; window++) {
		usual.governor.samples = 100;
		usual.governor.young_samples = 95;
		governor_update(&usual.governor, usual.now_ns += WINDOW_NS,
				usual.cpu_ns += 40 * NS_PER_MS);
	}
	assert_int_equal(usual.governor.rate_hz, 100);
}

TEST(the_rate_has_a_floor_and_no_cap_means_no_change)
{
	struct machine capped = machine_with(100, CAP_PPM), uncapped = machine_with(100, 0);

	run(&capped, 10, 100 * NS_PER_MS, 0);
	run(&uncapped, 10, 5 * NS_PER_MS, 0);
	assert_int_equal(capped.governor.rate_hz, 2);
	assert_int_equal(uncapped.governor.rate_hz, 100);
}

TEST(a_storm_of_faults_raises_about_one_trigger_a_period_and_then_is_forgotten)
{
	struct machine machine = machine_with(100, CAP_PPM);
	struct governor *governor = &machine.governor;
	int64_t triggers = 0;

	// A fault comes each microsecond, for a minute.
	for (int64_t end_ns = machine.now_ns + 60 * NS_PER_S; machine.now_ns < end_ns; triggers++) {
		machine.now_ns += governor_fault_period(governor, machine.now_ns) * NS_PER_US;
		governor_count_fault_trigger(governor);
	}
	assert_in_range(triggers, 6000, 6300);
	assert_int_equal(governor_fault_period(governor, machine.now_ns + 3 * NS_PER_S),
			 SHORTEST_FAULT_PERIOD);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cheap_samples_keep_their_rate_and_the_cost_is_reported),
		cmocka_unit_test(any_cost_settles_just_under_the_cap_and_the_rate_comes_back),
		cmocka_unit_test(the_cap_is_a_share_of_all_the_busy_cores),
		cmocka_unit_test(one_burst_is_let_pass),
		cmocka_unit_test(short_lives_are_sampled_at_any_rate_and_do_not_lower_it),
		cmocka_unit_test(work_that_no_rate_would_spare_leaves_half_of_the_cap_to_samples),
		cmocka_unit_test(the_rate_has_a_floor_and_no_cap_means_no_change),
		cmocka_unit_test(
			a_storm_of_faults_raises_about_one_trigger_a_period_and_then_is_forgotten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
