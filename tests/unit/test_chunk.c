#include "common/profile/chunk.h"
#include "tests/unit/model.h"
#include "tests/unit/unit.h"

#include <string.h>
#include <zstd.h>

#define SEEDS 200

/* A random profile as a chunk, and the model of what it holds. */
struct example {
	struct model model;
	struct buffer chunk;
	struct profile decoded;
};

static void example_add_chunk(struct example *example, uint64_t *seed)
{
	AUTO(profile_deinit) struct profile profile;

	profile_init(&profile);
	model_fill(&example->model, &profile, seed);
	buffer_truncate(&example->chunk, 0);
	chunk_encode(&profile, &example->chunk);
	assert_true(chunk_decode(example->chunk.data, example->chunk.len, &example->decoded, NULL));
}

static struct example *example_create(uint64_t seed)
{
	struct example *example = xcalloc(1, sizeof(*example));

	profile_init(&example->decoded);
	buffer_puts(&example->chunk, "");
	example_add_chunk(example, &seed);
	return example;
}

static void example_release(struct example **example)
{
	buffer_deinit(&(*example)->chunk);
	profile_deinit(&(*example)->decoded);
	free(*example);
}

static void assert_refused(struct example *example, const void *data, size_t bytes,
			   enum error_kind kind)
{
	struct error err;

	assert_false(chunk_decode(data, bytes, &example->decoded, &err));
	assert_int_equal(err.kind, kind);
}

TEST(test_decoding_chunks_adds_up_what_was_encoded)
{
	for (uint64_t first_seed = 0; first_seed < SEEDS; first_seed++) {
		AUTO(example_release) struct example *example = example_create(first_seed);
		uint64_t seed = ~first_seed;

		model_assert_matches(&example->model, &example->decoded);
		example_add_chunk(example, &seed);
		example_add_chunk(example, &seed);
		model_assert_matches(&example->model, &example->decoded);
	}
}

TEST(test_a_chunk_cut_anywhere_is_refused_and_adds_nothing)
{
	for (uint64_t seed = 0; seed < 4; seed++) {
		AUTO(example_release) struct example *example = example_create(seed);

		for (size_t bytes = 0; bytes < example->chunk.len; bytes++)
			assert_refused(example, example->chunk.data, bytes, ERR_INVALID);
		model_assert_matches(&example->model, &example->decoded);
	}
}

TEST(test_a_flipped_bit_never_changes_a_number)
{
	for (uint64_t first_seed = 0; first_seed < 10 * (uint64_t)SEEDS; first_seed++) {
		AUTO(example_release) struct example *example = example_create(first_seed % 10);
		AUTO(profile_deinit) struct profile read;
		uint8_t *bytes = (uint8_t *)example->chunk.data;
		uint64_t seed = first_seed;

		bytes[random_below(&seed, example->chunk.len)] ^= (uint8_t)(1U << first_seed % 8);
		profile_init(&read);
		// A few bits of the compressed form mean nothing.
		if (chunk_decode(bytes, example->chunk.len, &read, NULL))
			model_assert_matches(&example->model, &read);
		else
			assert_int_equal(read.rows.len + intern_count(&read.strings), 1);
	}
}

/* In protobuf a field that is appended replaces the earlier one. Returns the new chunk's length. */
static size_t with_field(const struct buffer *chunk, const char *field, char *out, size_t out_bytes)
{
	static char packed[1 << 16];
	size_t len = ZSTD_decompress(packed, sizeof(packed) - 16, chunk->data, chunk->len);

	assert_false(ZSTD_isError(len));
	len += (size_t)(stpcpy(packed + len, field) - (packed + len));
	return ZSTD_compress(out, out_bytes, packed, len, 1);
}

TEST(test_a_newer_version_is_told_from_damage)
{
	AUTO(example_release) struct example *example = example_create(1);
	const char version_field[] = { 0x08, CHUNK_VERSION + 1, 0 };
	static char changed[1 << 16];
	size_t bytes = with_field(&example->chunk, version_field, changed, sizeof(changed));

	assert_refused(example, changed, bytes, ERR_UNSUPPORTED);
}

TEST(test_a_field_from_a_later_release_is_passed_over)
{
	AUTO(example_release) struct example *example = example_create(1);
	AUTO(profile_deinit) struct profile read;
	static char changed[1 << 16];
	size_t bytes = with_field(&example->chunk, "\xf8\x7f\x01", changed, sizeof(changed));

	profile_init(&read);
	assert_true(chunk_decode(changed, bytes, &read, NULL));
	model_assert_matches(&example->model, &read);
}

static bool survives_at_depth(int depth)
{
	AUTO(profile_deinit) struct profile profile;
	AUTO(buffer_deinit) struct buffer chunk = { 0 };
	uint32_t stack = NO_CALLER;

	profile_init(&profile);
	while (depth--)
		stack = profile_add_stack(&profile, stack, profile_add_marker_frame(&profile, "f"));
	chunk_encode(&profile, &chunk);
	return chunk_decode(chunk.data, chunk.len, &profile, NULL);
}

TEST(test_stacks_are_accepted_up_to_the_stated_depth)
{
	assert_true(survives_at_depth(PROFILE_MAX_DEPTH));
	assert_false(survives_at_depth(PROFILE_MAX_DEPTH + 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_decoding_chunks_adds_up_what_was_encoded),
		cmocka_unit_test(test_a_chunk_cut_anywhere_is_refused_and_adds_nothing),
		cmocka_unit_test(test_a_flipped_bit_never_changes_a_number),
		cmocka_unit_test(test_a_newer_version_is_told_from_damage),
		cmocka_unit_test(test_a_field_from_a_later_release_is_passed_over),
		cmocka_unit_test(test_stacks_are_accepted_up_to_the_stated_depth),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
