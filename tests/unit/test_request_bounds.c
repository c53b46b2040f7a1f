/* A slow request's true time lies between its duration and that plus its unseen time. */
#include "common/base/clock.h"
#include "daemon/reader/endpoints/anchors.h"
#include "daemon/reader/endpoints/requests.h"
#include "tests/unit/unit.h"

#define KEY 0x1000
#define NO_KEY 0
#define UNSTAMPED 0
/* Times are in milliseconds from this one. */
#define ORIGIN_NS (1000000 * NS_PER_S)

struct scene {
	struct tally tally;
	struct image *image;
	struct image_thread *thread;
	uint32_t stacks[2];
};

static int64_t at(int64_t ms)
{
	return ORIGIN_NS + ms * NS_PER_MS;
}

static void scene_init(struct scene *scene)
{
	tally_init(&scene->tally);
	scene->image = xcalloc(1, sizeof(*scene->image));
	scene->image->mem.fd = scene->image->maps_fd = -1;
	scene->image->process.command = xstrdup("server");
	scene->image->process.directory = xstrdup("/");
	scene->image->anchors = xcalloc(1, sizeof(struct anchors));
	scene->thread = image_thread(scene->image, 7);
	scene->stacks[0] = tally_marker(&scene->tally, NO_STACK, FRAME_CUT);
	scene->stacks[1] = tally_marker(&scene->tally, NO_STACK, FRAME_SKIPPED);
}

static void scene_deinit(struct scene *scene)
{
	requests_end(&scene->tally, scene->image, at(0));
	image_destroy(scene->image);
	profile_deinit(&scene->tally.chunk);
	profile_deinit(&scene->tally.catalogue);
	vec_deinit(&scene->tally.copier.stacks);
	vec_deinit(&scene->tally.copier.frames);
}

static struct place place_of(uint32_t stack, uint64_t key, uint64_t stamp)
{
	return (struct place){ stack, .request = { "GET /", .key = key, .stamp = stamp } };
}

/* A sample each 10 ms, from the first time to the last. */
static void run(struct scene *scene, int64_t first_ms, int64_t last_ms, uint64_t key,
		uint64_t stamp)
{
	for (int64_t ms = first_ms; ms <= last_ms; ms += 10) {
		struct place place = place_of(scene->stacks[0], key, stamp);

		requests_note_sample(&scene->tally, scene->image, scene->thread, &place,
				     &(struct record_sample){ .time_ns = at(ms),
							      .amounts.user_ns = 10 * NS_PER_MS });
	}
}

/* It finds the request awaiting in that stack, or nowhere. */
static void look(struct scene *scene, int64_t ms, struct request_look how, uint32_t stack)
{
	struct place place = place_of(stack, KEY, 1);

	how.taken = (struct span){ at(ms), at(ms) };
	requests_begin_look(scene->image, how);
	if (stack != NO_STACK)
		requests_note_task(&scene->tally, scene->image, scene->thread, &place, true);
	requests_end_look(scene->image);
}

static const struct request_look at_all = { .stride = 1, .is_whole = true };

static const struct slow_request *only_request(struct scene *scene, int64_t ms)
{
	requests_end_chunk(&scene->tally, scene->image, at(ms));
	assert_int_equal(scene->tally.chunk.requests.len, 1);
	return scene->tally.chunk.requests.items;
}

static void check_bounds(const struct slow_request *request, int64_t least_ms, int64_t most_ms)
{
	assert_int_equal(request->flags, 0);
	assert_int_equal(request_duration_ns(request) / NS_PER_MS, least_ms);
	assert_int_equal((request_duration_ns(request) + request->unseen_ns) / NS_PER_MS, most_ms);
}

TEST(test_middleware_with_no_stamp_may_be_part_of_the_request)
{
	AUTO(scene_deinit) struct scene scene;

	scene_init(&scene);
	run(&scene, 0, 0, NO_KEY, UNSTAMPED);
	run(&scene, 10, 490, KEY, UNSTAMPED);
	run(&scene, 500, 600, KEY, 1);
	run(&scene, 610, 990, KEY, UNSTAMPED);
	run(&scene, 1000, 1000, KEY, 2);
	check_bounds(only_request(&scene, 1000), 100, 1000);
}

TEST(test_samples_may_arrive_after_the_polls_that_followed_them)
{
	AUTO(scene_deinit) struct scene scene;

	scene_init(&scene);
	run(&scene, 0, 0, NO_KEY, UNSTAMPED);
	run(&scene, 200, 200, NO_KEY, UNSTAMPED);
	run(&scene, 50, 150, KEY, 1);
	check_bounds(only_request(&scene, 1000), 100, 200);
}

TEST(test_a_look_proves_nothing_of_a_thread_outside_the_loop)
{
	AUTO(scene_deinit) struct scene scene;

	scene_init(&scene);
	run(&scene, 0, 0, NO_KEY, UNSTAMPED);
	for (int64_t ms = 0; ms <= 900; ms += 50) {
		look(&scene, ms, at_all, NO_STACK);
		if (ms == 300 || ms == 600)
			run(&scene, ms, ms, KEY, 1);
	}
	run(&scene, 900, 900, NO_KEY, UNSTAMPED);
	check_bounds(only_request(&scene, 1000), 300, 900);
}

TEST(test_a_request_ends_with_its_thread_and_is_cut_short_with_its_process)
{
	for (int is_killed = 0; is_killed < 2; is_killed++) {
		AUTO(scene_deinit) struct scene scene;

		scene_init(&scene);
		run(&scene, 0, 0, NO_KEY, UNSTAMPED);
		run(&scene, 10, 110, KEY, 1);
		requests_end_thread(scene.image, scene.thread, at(150));
		image_forget_thread(scene.image, 7);
		requests_end(&scene.tally, scene.image, at(is_killed ? 151 : 900));
		if (is_killed)
			assert_int_equal(only_request(&scene, 1000)->flags, REQUEST_CUT_SHORT);
		else
			check_bounds(only_request(&scene, 1000), 100, 150);
	}
}

/* Its turn comes at each 20th look. The looks are far apart at first, and then close. */
TEST(test_a_request_in_a_crowd_stays_one)
{
	for (int is_busy = 0; is_busy < 2; is_busy++) {
		AUTO(scene_deinit) struct scene scene;
		int64_t ms = 0;

		scene_init(&scene);
		for (size_t turn = 0; turn < 120; turn++) {
			bool is_there = turn % 20 == 3 && turn > 20 && turn < 80;
			bool has_run = is_busy || turn <= 20 || turn >= 80;

			ms += turn % 20 < 15 ? 75 : 25;
			look(&scene, ms, (struct request_look){ .phase = turn % 20, 20, has_run },
			     is_there ? scene.stacks[0] : NO_STACK);
			requests_end_chunk(&scene.tally, scene.image, at(ms));
		}
		// A round takes 1250 ms. Nothing can end while the process does not run.
		check_bounds(only_request(&scene, ms), is_busy ? 2500 : 3450, 6175);
	}
}

TEST(test_the_first_look_does_not_outweigh_the_others)
{
	AUTO(scene_deinit) struct scene scene;

	scene_init(&scene);
	for (int64_t ms = 0; ms <= 1500; ms += 50)
		look(&scene, ms, at_all, ms > 1000 ? NO_STACK : scene.stacks[ms >= 100]);
	assert_int_equal(only_request(&scene, 1500)->flags, REQUEST_BEGAN_UNSEEN);
	assert_in_range(scene.tally.chunk.request_parts.items[0].await_ns / NS_PER_MS, 900, 950);
}

TEST(test_a_step_of_the_clock_makes_no_request_slow)
{
	for (int64_t step_ms = -60000; step_ms <= 60000; step_ms += 120000) {
		AUTO(scene_deinit) struct scene scene;

		scene_init(&scene);
		run(&scene, 0, 0, KEY, 1);
		requests_note_clock_step(scene.image);
		run(&scene, step_ms + 10, step_ms + 10, KEY, 1);
		requests_end_chunk(&scene.tally, scene.image, at(step_ms + 10));
		run(&scene, step_ms + 20, step_ms + 20, KEY, 1);
		run(&scene, step_ms + 30, step_ms + 130, KEY, 2);
		run(&scene, step_ms + 140, step_ms + 140, NO_KEY, UNSTAMPED);
		check_bounds(only_request(&scene, step_ms + 1000), 100, 120);
	}
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_middleware_with_no_stamp_may_be_part_of_the_request),
		cmocka_unit_test(test_samples_may_arrive_after_the_polls_that_followed_them),
		cmocka_unit_test(test_a_look_proves_nothing_of_a_thread_outside_the_loop),
		cmocka_unit_test(
			test_a_request_ends_with_its_thread_and_is_cut_short_with_its_process),
		cmocka_unit_test(test_a_request_in_a_crowd_stays_one),
		cmocka_unit_test(test_the_first_look_does_not_outweigh_the_others),
		cmocka_unit_test(test_a_step_of_the_clock_makes_no_request_slow),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
