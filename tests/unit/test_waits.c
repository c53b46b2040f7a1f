/* The reasons that a live test cannot bring about on every machine. */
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_state_and_the_call_give_the_reason),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
