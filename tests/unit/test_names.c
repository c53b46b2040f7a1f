#include "common/base/text.h"
#include "daemon/native/cython.h"
#include "daemon/native/demangle.h"
#include "tests/unit/unit.h"

TEST(test_symbols_read_as_in_the_source)
{
	static const char *const cases[][2] = {
		{ "memcpy", "memcpy" },
		{ "clock_nanosleep@GLIBC_2.2.5", "clock_nanosleep" },
		{ "parse.isra.0.cold", "parse" },
		{ "main.(*Server).run", "main.(*Server).run" },
		{ "_ZN8geometry4GridIdE6refineEl.cold", "geometry::Grid<double>::refine" },
		{ "_ZN6ledger5books6Ledger7balance17h5d2f0c8a9b1e3f47E.llvm.12",
		  "ledger::books::Ledger::balance" },
		{ "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar" },
		{ "_Znot valid", "_Znot valid" },
		{ "", "" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO(buffer_deinit) struct buffer name = { 0 };

		demangle(cases[i][0], &name);
		assert_string_equal(name.data, cases[i][1]);
	}
}

TEST(test_a_name_that_doubles_again_and_again_is_cut)
{
	AUTO(buffer_deinit) struct buffer symbol = { 0 };
	AUTO(buffer_deinit) struct buffer name = { 0 };

	buffer_puts(&symbol, "_Z1fI1AIiiE");
	for (const char *earlier = "123456789ABCDEFGHIJKLMNOPQRS"; *earlier; earlier++)
		buffer_printf(&symbol, "S0_IS%c_S%c_E", *earlier, *earlier);
	buffer_puts(&symbol, "Evv");
	demangle(symbol.data, &name);
	assert_true(text_starts_with(name.data, "f<A<int, int>, A<A<int, int>"));
	assert_true(text_ends_with(name.data, "\u2026"));
	assert_in_range(name.len, 1, 600);
}

TEST(test_cython_functions_have_their_python_names)
{
	static const char *const cases[][2] = {
		{ "__pyx_f_6solver_helper", "helper" },
		{ "__pyx_pw_3pkg_3sub_6solver_11run_all", "run_all" },
		{ "__pyx_pf_6solver_4read_all", "read_all" },
		{ "__pyx_pf_6solver_4Grid_2__call__", "Grid.__call__" },
		{ "__pyx_pf_6solver_4Grid___init__", "Grid.__init__" },
		{ "__pyx_fuse_0_1__pyx_f_6solver_dot", "dot" },
		{ "__pyx_f_99999999999999999999999x", "x" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO(buffer_deinit) struct buffer name = { 0 };

		assert_int_not_equal(cython_name(cases[i][0], "/lib/solver.abi3.so", &name),
				     CYTHON_NONE);
		assert_string_equal(name.data, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_symbols_read_as_in_the_source),
		cmocka_unit_test(test_a_name_that_doubles_again_and_again_is_cut),
		cmocka_unit_test(test_cython_functions_have_their_python_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
