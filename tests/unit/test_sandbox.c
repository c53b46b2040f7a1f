/* Each attempt is made twice, in a child: it must work outside the sandbox and fail inside. */
#include "daemon/sys/sandbox.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum outcome {
	WORKED,
	REFUSED = 40,
	NO_SANDBOX
};

static enum outcome try_in_child(bool (*attempt)(void), bool confined)
{
	int status = 0;
	pid_t child = fork();

	if (child == 0) {
		if (confined && !sandbox_enter(NULL))
			_exit(NO_SANDBOX);
		_exit(attempt() ? WORKED : REFUSED);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status));
	return (enum outcome)WEXITSTATUS(status);
}

static void assert_only_outside(bool (*attempt)(void))
{
	assert_int_equal(try_in_child(attempt, false), WORKED);
	assert_int_equal(try_in_child(attempt, true), REFUSED);
}

static bool open_a_path(void)
{
	return open("/dev/null", O_RDONLY) >= 0;
}

static bool make_a_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM, 0) >= 0;
}

static bool run_a_program(void)
{
	return execl("/bin/true", "true", NULL) == 0;
}

static bool make_a_process(void)
{
	return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) >= 0;
}

static bool send_a_signal(void)
{
	return kill(getpid(), 0) == 0;
}

static bool read_a_process(void)
{
	char from = 1, to = 0;

	return process_vm_readv(getpid(), &(struct iovec){ &to, 1 }, 1, &(struct iovec){ &from, 1 },
				1, 0) == 1;
}

/* There is no such command, so the kernel says EINVAL if the call gets as far as that. */
static bool call_bpf(void)
{
	return syscall(SYS_bpf, -1, NULL, 0) < 0 && errno != EPERM;
}

static bool map_code(void)
{
	return mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
	       MAP_FAILED;
}

static bool map_data(void)
{
	return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
	       MAP_FAILED;
}

TEST(no_path_or_socket_can_be_opened)
{
	assert_only_outside(open_a_path);
	assert_only_outside(make_a_socket);
}

TEST(nothing_can_be_run)
{
	assert_only_outside(run_a_program);
	assert_only_outside(make_a_process);
	assert_only_outside(map_code);
}

TEST(no_process_can_be_reached)
{
	assert_only_outside(send_a_signal);
	assert_only_outside(read_a_process);
}

TEST(bpf_is_out_of_reach)
{
	// Where the machine itself refuses the call, a refusal inside would prove nothing.
	if (try_in_child(call_bpf, false) != WORKED)
		skip();
	assert_only_outside(call_bpf);
}

TEST(plain_memory_is_to_be_had)
{
	assert_int_equal(try_in_child(map_data, true), WORKED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_path_or_socket_can_be_opened),
		cmocka_unit_test(nothing_can_be_run),
		cmocka_unit_test(no_process_can_be_reached),
		cmocka_unit_test(bpf_is_out_of_reach),
		cmocka_unit_test(plain_memory_is_to_be_had),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
