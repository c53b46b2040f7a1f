#include "common/base/text.h"
#include "tests/unit/unit.h"

#include <limits.h>
#include <locale.h>
#include <wchar.h>
#include <wctype.h>

static void assert_becomes(char *(*convert)(const char *), const char *text, const char *expected)
{
	AUTO(mem_release) char *got = convert(text);

	assert_string_equal(got, expected);
}

TEST(test_every_character_is_coded_as_the_c_library_codes_it)
{
	AUTO(buffer_deinit) struct buffer ours = { 0 };

	for (uint32_t point = 1; point <= 0x10ffff; point = point == 0xd7ff ? 0xe000 : point + 1) {
		char theirs[MB_LEN_MAX + 1] = "";
		size_t len = wcrtomb(theirs, (wchar_t)point, NULL);
		uint32_t decoded = 0;

		text_append_code_point(&ours, point);
		assert_string_equal(ours.data, theirs);
		assert_int_equal(text_decode(theirs, &decoded), len);
		assert_int_equal(decoded, point);
		buffer_truncate(&ours, 0);
	}
}

TEST(test_undecodable_bytes_become_escapes)
{
	assert_becomes(text_valid_utf8, "données\n", "données\n");
	assert_becomes(text_valid_utf8, "a\xff-", "a\\xff-");
	assert_becomes(text_valid_utf8, "cut \xe2\x82", "cut \\xe2\\x82");
	assert_becomes(text_valid_utf8, "long \xc0\xaf", "long \\xc0\\xaf");
	assert_becomes(text_valid_utf8, "half \xed\xa0\x80", "half \\xed\\xa0\\x80");
	assert_becomes(text_valid_utf8, "high \xf4\x90\x80\x80", "high \\xf4\\x90\\x80\\x80");
}

TEST(test_what_steers_a_terminal_becomes_an_escape)
{
	assert_becomes(text_printable, "計算 \x1b[2J\n", "計算 \\x1b[2J\\n");
	assert_becomes(text_printable, "\xc2\x9b", "\\u009b");
	assert_becomes(text_printable, "\xe2\x80\xae\xe2\x80\xac", "\\u202e\\u202c");
}

TEST(test_any_bytes_come_out_as_valid_text_without_controls)
{
	uint64_t seed = 1;

	for (int round = 0; round < 20000; round++) {
		char raw[12] = "";
		wchar_t wide[8 * sizeof(raw)];

		for (size_t i = 0; i + 1 < sizeof(raw); i++)
			raw[i] = (char)random_next(&seed);
		AUTO(mem_release) char *shown = text_printable(raw);

		assert_in_range(mbstowcs(wide, shown, ARRAY_LEN(wide)), 0, ARRAY_LEN(wide) - 1);
		for (const wchar_t *at = wide; *at; at++)
			assert_false(iswcntrl((wint_t)*at));
	}
}

TEST(test_ends_of_text)
{
	assert_true(text_ends_with("out.pb.gz", ".gz"));
	assert_false(text_ends_with("gz", ".gz"));
	assert_string_equal(text_basename("/srv/app.py"), "app.py");
	assert_string_equal(text_basename("<string>"), "<string>");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_character_is_coded_as_the_c_library_codes_it),
		cmocka_unit_test(test_undecodable_bytes_become_escapes),
		cmocka_unit_test(test_what_steers_a_terminal_becomes_an_escape),
		cmocka_unit_test(test_any_bytes_come_out_as_valid_text_without_controls),
		cmocka_unit_test(test_ends_of_text),
	};

	if (!setlocale(LC_ALL, "C.UTF-8"))
		return 1;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
