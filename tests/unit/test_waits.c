/* The waits that a live test cannot bring about on every machine. */
#include "common/base/clock.h"
#include "daemon/reader/model/gil_blame.h"
#include "daemon/reader/model/waits.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <sys/syscall.h>

TEST(test_the_state_and_the_call_give_the_reason)
{
	static const struct {
		struct captured_wait wait;
		const char *reason;
	} cases[] = {
		{ { SYS_fsync, .state = 'D' }, "disk" },
		{ { SYS_read, .state = 'D' }, "disk" },
		{ { SYS_read, .state = 'S' }, "socket" },
		{ { -1, .state = 'D' }, "disk" },
		{ { SYS_vfork, .state = 'D' }, "child" },
		{ { SYS_munmap, .state = 'D' }, "unknown" },
		{ { SYS_fcntl, { 3, F_SETLKW }, 'S' }, "lock" },
		{ { SYS_clock_nanosleep, .state = 'T' }, "unknown" },
		{ { INT64_MAX, .state = 'S' }, "unknown" },
		{ { -1, .state = 'S' }, "unknown" },
	};
	struct gils none = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_string_equal(wait_reason_names[wait_reason_of(&cases[i].wait, &none)],
				    cases[i].reason);
}

/* Three threads take turns of a second with the GIL, and the other two wait all that time. */
TEST(test_a_wait_goes_to_the_nearest_holder_in_any_order_of_arrival)
{
	AUTO(profile_deinit) struct profile chunk;
	struct gil_blame blame = { 0 };

	profile_init(&chunk);
	for (uint32_t row = 0; row < 4; row++)
		profile_add_row(&chunk, row, 0);
	for (int32_t turn = 3; turn > 0; turn--) {
		for (int32_t tid = 1; tid <= 3; tid++)
			gil_blame_add_stretch(tid == turn ? &blame.holds : &blame.waits,
					      (struct gil_sighting){ turn * NS_PER_S, NS_PER_S, tid,
								     (uint32_t)turn });
	}
	// Nobody waits for this holder, and no holder is near this wait but the waiter itself.
	vec_push(&blame.holds, (struct gil_sighting){ 5 * NS_PER_S, 10 * NS_PER_MS, 1, 0 });
	vec_push(&blame.waits, (struct gil_sighting){ 5 * NS_PER_S, 7, 1, 0 });

	assert_int_equal(gil_blame_settle(&blame, &chunk), 7);
	for (uint32_t row = 0; row < 4; row++)
		assert_int_equal(chunk.rows.items[row].values[COLUMN_GIL_BLOCK],
				 row ? 2 * NS_PER_S : 0);
	assert_int_equal(gil_blame_settle(&blame, &chunk), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_state_and_the_call_give_the_reason),
		cmocka_unit_test(test_a_wait_goes_to_the_nearest_holder_in_any_order_of_arrival),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
