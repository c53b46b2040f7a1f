/* The samples follow the kernel's drm-usage-stats; none was captured from a device. */
#include "daemon/gpu/fdinfo.h"
#include "tests/unit/unit.h"

#define HEAD "pos:\t0\nflags:\t02100002\nmnt_id:\t24\nino:\t606\n"
#define AMDGPU HEAD "drm-driver:\tamdgpu\ndrm-client-id:\t41\ndrm-pdev:\t0000:03:00.0\n"
#define I915 HEAD "drm-driver:\ti915\ndrm-pdev:\t0000:00:02.0\ndrm-client-id:\t7\n"
#define XE HEAD "drm-driver:\txe\ndrm-client-id:\t3\ndrm-pdev:\t0000:4d:00.0\n"

static struct fdinfo parse(const char *text)
{
	struct fdinfo info = { 0 };

	assert_true(fdinfo_parse(text, &info));
	return info;
}

static uint64_t busy_in_1000_ns(const char *earlier, const char *later)
{
	struct fdinfo before = parse(earlier), after = parse(later);

	return fdinfo_busy_ns(&before, &after, 1000);
}

static void test_memory_is_the_devices_own_and_is_counted_once(void **state)
{
	(void)state;
	assert_int_equal(
		parse(AMDGPU "drm-memory-vram:\t2048 KiB\ndrm-memory-gtt: \t8 KiB\n").memory_bytes,
		2 << 20);
	assert_int_equal(parse(AMDGPU "drm-total-vram:\t9 MiB\ndrm-resident-vram:\t3 MiB\n"
				      "drm-memory-vram:\t3072 KiB\ndrm-shared-vram:\t1 MiB\n")
				 .memory_bytes,
			 3 << 20);
	assert_int_equal(parse(XE "drm-total-system:\t4 KiB\ndrm-total-vram0:\t512\n"
				  "drm-total-vram1:\t1 KiB\ndrm-total-cycles-rcs:\t99999\n")
				 .memory_bytes,
			 1536);
}

static void test_an_integrated_gpu_has_the_hosts_memory(void **state)
{
	(void)state;
	assert_int_equal(parse(I915 "drm-resident-system0:\t5 MiB\ndrm-resident-stolen-system0:\t0")
				 .memory_bytes,
			 5 << 20);
	assert_false(parse(I915 "drm-engine-render:\t1 ns\n").has_memory);
}

static void test_the_busiest_engine_counts_over_its_capacity(void **state)
{
	(void)state;
	assert_int_equal(
		busy_in_1000_ns(I915 "drm-engine-render:\t100 ns\ndrm-engine-video:\t0 ns\n",
				I915 "drm-engine-render:\t400 ns\ndrm-engine-video:\t800 ns\n"
				     "drm-engine-capacity-video:\t2\n"),
		400);
	assert_int_equal(busy_in_1000_ns(AMDGPU, AMDGPU "drm-engine-compute:\t250 ns\n"), 250);
}

static void test_cycles_are_a_share_of_the_elapsed_time(void **state)
{
	(void)state;
	assert_int_equal(busy_in_1000_ns(XE "drm-cycles-ccs:\t10\ndrm-total-cycles-ccs:\t5000\n",
					 XE "drm-cycles-ccs:\t70\ndrm-total-cycles-ccs:\t5100\n"
					    "drm-engine-capacity-ccs:\t4\n"),
			 150);
}

static void test_a_counter_that_falls_back_is_not_counted_again(void **state)
{
	struct fdinfo high = parse(AMDGPU "drm-engine-gfx:\t500 ns\n");
	struct fdinfo low = parse(AMDGPU "drm-engine-gfx:\t300 ns\n");
	struct fdinfo last = parse(AMDGPU "drm-engine-gfx:\t600 ns\n");

	(void)state;
	assert_int_equal(fdinfo_busy_ns(&high, &low, 1000), 0);
	assert_int_equal(fdinfo_busy_ns(&low, &last, 1000), 100);
}

static void test_nonsense_is_passed_over(void **state)
{
	struct fdinfo info =
		parse(AMDGPU "\n:\ndrm-engine-gfx:\t-1 ns\ndrm-engine-dma\n"
			     "drm-memory-vram:\t18446744073709551 MiB\n"
			     "drm-engine-a-name-that-is-much-too-long-for-an-engine:\t1 ns\n");

	(void)state;
	assert_int_equal(info.engine_count, 0);
	assert_false(info.has_memory);
	assert_string_equal(info.device, "0000:03:00.0");
	assert_false(fdinfo_parse(HEAD, &info));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_memory_is_the_devices_own_and_is_counted_once),
		cmocka_unit_test(test_an_integrated_gpu_has_the_hosts_memory),
		cmocka_unit_test(test_the_busiest_engine_counts_over_its_capacity),
		cmocka_unit_test(test_cycles_are_a_share_of_the_elapsed_time),
		cmocka_unit_test(test_a_counter_that_falls_back_is_not_counted_again),
		cmocka_unit_test(test_nonsense_is_passed_over),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
