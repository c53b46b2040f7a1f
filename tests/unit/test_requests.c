#include "common/base/clock.h"
#include "tests/unit/model.h"
#include "tests/unit/unit.h"

#include <stdio.h>

#define MINUTE_NS (60 * NS_PER_S)

/* The request's one stack is named after its duration, so that it tells whose it is. */
static void add(struct profile *profile, int64_t end_ns, int64_t duration_ns, uint32_t endpoint)
{
	char name[32];

	snprintf(name, sizeof(name), "GET /%u", endpoint);
	struct thread thread = { .process = profile_add_process(profile, (struct process){ 0 }),
				 .endpoint = profile_add_string(profile, name) };

	profile_add_request(profile,
			    (struct slow_request){ .start_ns = end_ns - duration_ns,
						   .end_ns = end_ns,
						   .thread = profile_add_thread(profile, thread) });
	snprintf(name, sizeof(name), "%jd", (intmax_t)duration_ns);
	uint32_t stack =
		profile_add_stack(profile, NO_CALLER, profile_add_marker_frame(profile, name));

	profile_add_request_part(profile,
				 (struct request_part){ stack, .wait_ns = (uint64_t)duration_ns });
}

static void assert_owns_its_part(const struct profile *profile, const struct slow_request *request)
{
	const struct request_part *part = &profile->request_parts.items[request->first_part];
	const struct frame *frame =
		profile_frame(profile, profile_stack(profile, part->stack)->frame);
	const char *name =
		profile_string(profile, profile_function(profile, frame->function)->name);

	assert_int_equal(request->part_count, 1);
	assert_int_equal(part->wait_ns, request_duration_ns(request));
	assert_int_equal(strtoll(name, NULL, 10), request_duration_ns(request));
}

TEST(test_one_slow_endpoint_does_not_crowd_out_the_others)
{
	AUTO(profile_deinit) struct profile profile;

	profile_init(&profile);
	for (uint32_t i = 0; i < 100; i++) {
		add(&profile, MINUTE_NS + i, 1000 + i, 0);
		add(&profile, MINUTE_NS + i, 100 + i, 1 + i / 2);
	}
	add(&profile, 2 * MINUTE_NS, 1, 0);
	assert_true(profile_keep_slowest_requests(&profile));
	profile_drop_unused_stacks(&profile);
	const int64_t expected[] = { 1099, 1098, 1097, 1096, 1095, 1094, 1093, 1092, 1091, 1090,
				     199,  197,	 195,  193,  191,  189,	 187,  185,  183,  1 };

	assert_int_equal(profile.requests.len, ARRAY_LEN(expected));
	assert_int_equal(profile.request_parts.len, ARRAY_LEN(expected));
	assert_int_equal(intern_count(&profile.stacks), ARRAY_LEN(expected));
	for (size_t i = 0; i < ARRAY_LEN(expected); i++) {
		assert_int_equal(request_duration_ns(&profile.requests.items[i]), expected[i]);
		assert_owns_its_part(&profile, &profile.requests.items[i]);
	}
	assert_false(profile_keep_slowest_requests(&profile));
}

TEST(test_the_same_requests_stay_however_they_were_rolled_up)
{
	for (uint64_t first_seed = 0; first_seed < 100; first_seed++) {
		AUTO(profile_deinit) struct profile whole;
		struct profile parts[8];
		uint64_t seed = first_seed;

		profile_init(&whole);
		for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
			profile_init(&parts[i]);
			for (uint32_t n = random_below(&seed, 80); n > 0; n--)
				add(&parts[i], (1 + random_below(&seed, 6)) * MINUTE_NS / 2,
				    random_below(&seed, 30),
				    random_below(&seed, 1 + random_below(&seed, 25)));
			profile_merge(&whole, &parts[i]);
		}
		for (size_t left = ARRAY_LEN(parts) - 1; left > 0; left--) {
			AUTO(profile_deinit) struct profile from = parts[left];

			profile_keep_slowest_requests(&from);
			profile_merge(&parts[random_below(&seed, left)], &from);
		}
		AUTO(profile_deinit) struct profile sum = parts[0];

		profile_keep_slowest_requests(&sum);
		profile_keep_slowest_requests(&whole);
		assert_int_equal(sum.requests.len, whole.requests.len);
		for (size_t i = 0; i < sum.requests.len; i++) {
			const struct slow_request *a = &sum.requests.items[i],
						  *b = &whole.requests.items[i];

			assert_int_equal(a->start_ns, b->start_ns);
			assert_int_equal(a->end_ns, b->end_ns);
			assert_string_equal(
				profile_string(&sum, profile_thread(&sum, a->thread)->endpoint),
				profile_string(&whole,
					       profile_thread(&whole, b->thread)->endpoint));
			assert_owns_its_part(&sum, a);
		}
	}
}

TEST(test_dropping_unused_stacks_changes_nothing_else)
{
	for (uint64_t first_seed = 0; first_seed < 100; first_seed++) {
		AUTO(mem_release) struct model *model = xcalloc(1, sizeof(*model));
		AUTO(profile_deinit) struct profile profile;
		uint64_t seed = first_seed;

		profile_init(&profile);
		profile_add_stack(&profile, NO_CALLER,
				  profile_add_marker_frame(&profile, "unused"));
		model_fill(model, &profile, &seed);
		uint32_t before = intern_count(&profile.stacks);

		profile_drop_unused_stacks(&profile);
		assert_int_equal(intern_count(&profile.stacks), before - 1);
		model_assert_matches(model, &profile);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_one_slow_endpoint_does_not_crowd_out_the_others),
		cmocka_unit_test(test_the_same_requests_stay_however_they_were_rolled_up),
		cmocka_unit_test(test_dropping_unused_stacks_changes_nothing_else),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
