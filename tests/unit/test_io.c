#include "common/base/io.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

TEST(test_each_layer_puts_its_words_before_an_error)
{
	struct error err;

	assert_false(fail(&err, ERR_INVALID, "%d bytes are unreadable", 8));
	assert_false(wrap(&err, "reading %s", "a name"));
	assert_string_equal(err.message, "reading a name: 8 bytes are unreadable");
	assert_int_equal(err.kind, ERR_INVALID);
}

TEST(test_a_long_error_is_cut_and_a_null_one_is_ignored)
{
	struct error err;

	fail(&err, ERR_LIMIT, "%*s", 2 * ERROR_MESSAGE_BYTES, "");
	wrap(&err, "%*s", 2 * ERROR_MESSAGE_BYTES, "");
	assert_int_equal(strlen(err.message), ERROR_MESSAGE_BYTES - 1);
	assert_false(fail(NULL, ERR_LIMIT, "unseen") || wrap(NULL, "unseen"));
}

TEST(test_a_missing_file_is_not_found)
{
	AUTO(buffer_deinit) struct buffer content = { 0 };
	struct error err;

	assert_false(io_read_file(AT_FDCWD, "/no/such/file", 100, &content, &err));
	assert_int_equal(err.kind, ERR_NOT_FOUND);
	assert_int_equal(err.os_errno, ENOENT);
	assert_non_null(strstr(err.message, "/no/such/file"));
}

TEST(test_a_file_is_read_whole_up_to_exactly_the_limit)
{
	static char data[300001];
	AUTO(fd_release) int fd = memfd_create("test", MFD_CLOEXEC);
	AUTO(buffer_deinit) struct buffer content = { 0 };
	uint64_t seed = 1;
	struct error err;

	for (size_t i = 0; i < sizeof(data); i++)
		data[i] = (char)random_next(&seed);
	assert_true(io_write_all(fd, data, sizeof(data), &err));
	lseek(fd, 0, SEEK_SET);
	assert_true(io_read_to_end(fd, sizeof(data), &content, &err));
	assert_int_equal(content.len, sizeof(data));
	assert_memory_equal(content.data, data, sizeof(data));

	lseek(fd, 0, SEEK_SET);
	assert_false(io_read_to_end(fd, sizeof(data) - 1, &content, &err));
	assert_int_equal(err.kind, ERR_LIMIT);
}

TEST(test_a_full_disk_fails_a_write)
{
	AUTO(fd_release) int fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
	struct error err;

	assert_false(io_write_all(fd, "x", 1, &err));
	assert_int_equal(err.os_errno, ENOSPC);
}

TEST(test_releasing_a_descriptor_closes_it_and_keeps_errno)
{
	int fd = memfd_create("test", MFD_CLOEXEC), number = fd;

	errno = EDOM;
	fd_release(&fd);
	fd_release(&fd);
	assert_int_equal(errno, EDOM);
	assert_int_equal(fd, -1);
	assert_int_equal(fcntl(number, F_GETFD), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_layer_puts_its_words_before_an_error),
		cmocka_unit_test(test_a_long_error_is_cut_and_a_null_one_is_ignored),
		cmocka_unit_test(test_a_missing_file_is_not_found),
		cmocka_unit_test(test_a_file_is_read_whole_up_to_exactly_the_limit),
		cmocka_unit_test(test_a_full_disk_fails_a_write),
		cmocka_unit_test(test_releasing_a_descriptor_closes_it_and_keeps_errno),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
