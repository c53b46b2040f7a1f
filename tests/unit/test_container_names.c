#include "common/base/text.h"
#include "daemon/supervisor/process/match.h"
#include "daemon/supervisor/process/naming.h"
#include "daemon/supervisor/recording/runs.h"
#include "tests/unit/unit.h"

#include <stdio.h>

static struct container container_of(const char *name, const char *pod, const char *namespace,
				     const char *image, const char *id)
{
	const char *const texts[] = { name, pod, namespace, image, id };
	struct container container = { 0 };

	for (enum container_field field = 0; field < CONTAINER_FIELD_COUNT; field++)
		container_set(&container, field, texts[field]);
	return container;
}

static bool fits(enum match_part part, const char *text, const struct container *container)
{
	AUTO(match_deinit) struct match match = { 0 };

	assert_true(match_set(&match, part, text, NULL));
	return match_test_container(&match, container);
}

TEST(patterns_are_read_as_people_write_them)
{
	static const struct {
		enum match_part part;
		const char *yes[8], *no[6];
	} cases[] = {
		{ MATCH_CONTAINER,
		  { "app", "/app", "a*", "0123ab", "0123abcd" },
		  { "ap", "0123a", "123abc", "app@*" } },
		{ MATCH_POD,
		  { "web-1", "web-*", "shop/web-1", "*/web-?", "shop/*" },
		  { "web", "shop", "bank/web-1" } },
		{ MATCH_NAMESPACE, { "shop", "*" }, { "sho" } },
		{ MATCH_IMAGE,
		  { "python", "python:3.*", "library/python", "r.io:5000/library/python",
		    "r.io:5000/*", "*@sha256:ab" },
		  { "r.io", "ython", "library", "python:3" } },
		{ MATCH_ANNOTATION,
		  { "a.io/b=true", "a.io/b = \"true\"", "a.io/b='true'", "a.io/b=*" },
		  { "a.io/b=", "a.io/b=True", "a.io=*", "a.io/*=true" } },
	};
	AUTO(container_deinit)
	struct container container = container_of(
		"app", "web-1", "shop", "r.io:5000/library/python:3.12@sha256:ab", "0123abcdef");

	container.annotations = json_pack("{s:s}", "a.io/b", "true");
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		for (const char *const *text = cases[i].yes; *text; text++) {
			assert_true(fits(cases[i].part, *text, &container));
			assert_false(fits(cases[i].part, *text, NULL));
			assert_false(fits(cases[i].part, *text, &(struct container){ 0 }));
		}
		for (const char *const *text = cases[i].no; *text; text++)
			assert_false(fits(cases[i].part, *text, &container));
	}
}

TEST(a_users_container_passes_for_nobody_elses)
{
	AUTO(container_deinit)
	struct container container = container_of("app@bob", "web", "shop", "python", "0123abcdef");

	container_set_user(&container, "alice");
	assert_true(fits(MATCH_CONTAINER, "*@alice", &container));
	assert_false(fits(MATCH_CONTAINER, "app@bob*", &container));
	assert_false(fits(MATCH_CONTAINER, "0123ab", &container));
	for (enum match_part part = MATCH_CONTAINER; part <= MATCH_IMAGE; part++)
		assert_false(fits(part, "*", &container));
}

TEST(a_pinned_container_is_not_its_namesake_in_a_pod)
{
	AUTO(container_deinit) struct container alone = container_of("app", NULL, NULL, "a", "1");
	AUTO(container_deinit) struct container again = container_of("app", NULL, NULL, "b", "2");
	AUTO(container_deinit)
	struct container in_pod = container_of("app", "web", "shop", "a", "1");
	AUTO(match_deinit) struct match match = { 0 };

	match_pin(&match, &alone, false);
	assert_true(match_test_container(&match, &again));
	assert_false(match_test_container(&match, &in_pod));
}

TEST(any_text_gives_a_printable_name_that_matches_itself)
{
	uint64_t seed = 1;

	for (int round = 0; round < 2000; round++) {
		char text[400] = "";

		for (size_t i = 0, len = 1 + random_below(&seed, round % 2 ? 3 : 399); i < len; i++)
			text[i] = (char)(1 + random_below(&seed, 255));
		AUTO(container_deinit)
		struct container container =
			container_of(text, text, round % 3 ? text : NULL, text, text);
		AUTO(mem_release) char *name = naming_from_container(&container);
		AUTO(mem_release) char *image = text_printable(container.fields[CONTAINER_IMAGE]);
		AUTO(match_deinit) struct match match = { 0 };

		assert_true(naming_check(name, NULL));
		assert_string_equal(image, container.fields[CONTAINER_IMAGE]);
		match_pin(&match, &container, false);
		assert_true(match_test_container(&match, &container));
	}
}

TEST(runs_keep_only_what_is_true_however_many_they_are)
{
	AUTO(runs_deinit) container_run_vec runs = { 0 };

	for (int64_t restart = 0; restart < 100; restart++) {
		char id[16];

		snprintf(id, sizeof(id), "%d", (int)restart);
		AUTO(container_deinit)
		struct container container =
			container_of("app", "web", "shop", restart < 90 ? "old" : "new", id);

		runs_note(&runs, &container, 10 * restart + 5);
		runs_note(&runs, &container, 10 * restart + 7);
	}
	AUTO(container_deinit) struct container shared = runs_shared(&runs);

	assert_int_equal(runs.len, 32);
	assert_string_equal(shared.fields[CONTAINER_POD], "web");
	assert_null(shared.fields[CONTAINER_IMAGE]);
	assert_int_equal(runs.items[0].start_ns, 5);
	assert_null(runs.items[0].container.fields[CONTAINER_ID]);
	assert_string_equal(runs.items[0].container.fields[CONTAINER_IMAGE], "old");
	for (size_t i = 1; i < runs.len; i++)
		assert_int_equal(runs.items[i - 1].end_ns, runs.items[i].start_ns);
	assert_int_equal(runs.items[31].end_ns, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(patterns_are_read_as_people_write_them),
		cmocka_unit_test(a_users_container_passes_for_nobody_elses),
		cmocka_unit_test(a_pinned_container_is_not_its_namesake_in_a_pod),
		cmocka_unit_test(any_text_gives_a_printable_name_that_matches_itself),
		cmocka_unit_test(runs_keep_only_what_is_true_however_many_they_are),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
