#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "common/base/intern.h"
#include "common/base/map.h"
#include "tests/unit/unit.h"

#include <stdio.h>

TEST(test_buffer_stays_terminated_through_every_change)
{
	AUTO(buffer_deinit) struct buffer buf = { 0 };

	buffer_puts(&buf, "hello");
	buffer_printf(&buf, ", %*s", 5000, "world");
	assert_int_equal(strlen(buf.data), 5007);
	buffer_consume(&buf, 5002);
	assert_string_equal(buf.data, "world");
	buffer_truncate(&buf, 3);
	assert_string_equal(buf.data, "wor");
}

TEST(test_taking_an_empty_buffer_gives_an_empty_string)
{
	struct buffer buf = { 0 };
	AUTO(mem_release) char *text = buffer_take(&buf);

	assert_string_equal(text, "");
	assert_null(buf.data);
}

TEST(test_cursor_stays_put_when_asked_for_too_much)
{
	struct cursor cur = cursor_over("abcdef", 6);
	char out[4];

	assert_true(cursor_read(&cur, out, 4));
	assert_memory_equal(out, "abcd", 4);
	assert_false(cursor_read(&cur, out, 3));
	assert_null(cursor_take(&cur, SIZE_MAX));
	assert_memory_equal(cursor_take(&cur, 2), "ef", 2);
}

TEST(test_vector_keeps_its_items_as_it_grows_and_shrinks)
{
	VEC(int) numbers = { 0 };
	int sum = 0;

	for (int i = 1; i <= 100; i++)
		vec_push(&numbers, i);
	vec_swap_remove(&numbers, 0);
	assert_int_equal(numbers.items[0], 100);
	VEC_EACH(number, &numbers)
		sum += *number;
	assert_int_equal(sum, 5049);
	vec_deinit(&numbers);
}

TEST(test_map_agrees_with_an_array_under_random_changes)
{
	enum {
		KEYS = 500
	};
	static char values[KEYS];
	AUTO(map_deinit) struct map map = { 0 };
	void *expected[KEYS] = { 0 };
	uint64_t seed = 1;
	size_t held = 0, visited = 0;

	for (int step = 0; step < 50000; step++) {
		uint32_t index = random_below(&seed, KEYS);
		// Keys that differ only in high bits, as addresses do, provoke collisions.
		uint64_t key = (uint64_t)(index + 1) << 32;

		assert_ptr_equal(map_get(&map, key), expected[index]);
		held -= expected[index] != NULL;
		if (random_below(&seed, 2)) {
			expected[index] = &values[random_below(&seed, KEYS)];
			map_put(&map, key, expected[index]);
			held++;
		} else {
			assert_ptr_equal(map_remove(&map, key), expected[index]);
			expected[index] = NULL;
		}
		assert_int_equal(map.len, held);
	}
	MAP_EACH(slot, &map) {
		assert_ptr_equal(slot->value, expected[(slot->key >> 32) - 1]);
		visited++;
	}
	assert_int_equal(visited, held);
	assert_null(map_get(&map, 0));
}

TEST(test_interned_bytes_keep_their_number_and_their_address)
{
	AUTO(intern_deinit) struct intern table = { 0 };
	const void *first = intern_get(&table, intern_add(&table, "a\0b", 3));
	uint32_t id;

	for (uint32_t i = 0; i < 40000; i++) {
		char text[16];
		int len = snprintf(text, sizeof(text), "%u", i % 20000);

		id = intern_add(&table, text, (size_t)len);
		assert_int_equal(id, i % 20000 + 1);
		assert_string_equal(intern_get(&table, id), text);
		assert_int_equal((uintptr_t)intern_get(&table, id) % 8, 0);
	}
	assert_ptr_equal(intern_get(&table, 0), first);
	assert_true(intern_find(&table, "a\0b", 3, &id));
	assert_int_equal(id, 0);
	assert_false(intern_find(&table, "a\0c", 3, &id));
}

TEST(test_an_entry_may_be_empty_or_larger_than_a_block)
{
	enum {
		LARGE = 3 << 20
	};
	AUTO(intern_deinit) struct intern table = { 0 };
	AUTO(mem_release) char *large = memset(xcalloc(LARGE + 1, 1), 'x', LARGE);

	assert_int_equal(intern_add(&table, "", 0), 0);
	assert_int_equal(intern_add(&table, large, LARGE), 1);
	assert_int_equal(intern_add(&table, "after", 5), 2);
	assert_string_equal(intern_get(&table, 0), "");
	assert_string_equal(intern_get(&table, 1), large);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_buffer_stays_terminated_through_every_change),
		cmocka_unit_test(test_taking_an_empty_buffer_gives_an_empty_string),
		cmocka_unit_test(test_cursor_stays_put_when_asked_for_too_much),
		cmocka_unit_test(test_vector_keeps_its_items_as_it_grows_and_shrinks),
		cmocka_unit_test(test_map_agrees_with_an_array_under_random_changes),
		cmocka_unit_test(test_interned_bytes_keep_their_number_and_their_address),
		cmocka_unit_test(test_an_entry_may_be_empty_or_larger_than_a_block),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
