/* Verdicts on random seccomp filters, against what the kernel does with the same call. */
#include "common/base/macro.h"
#include "daemon/arch/machine.h"
#include "daemon/heap/filter_code.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <linux/audit.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define FILTERS 1500
#define MOST_STEPS 64
#define USED_SCRATCH_WORDS 3
#define FIRST_ARGUMENT offsetof(struct seccomp_data, args)
#define ADDRESS offsetof(struct seccomp_data, instruction_pointer)
#define NOT_TAKEN (-1)

#define PICK(seed, array) (array)[random_below(seed, ARRAY_LEN(array))]
#define STEP(...) ((struct sock_filter)BPF_STMT(__VA_ARGS__))

struct filter {
	struct sock_filter code[MOST_STEPS];
	unsigned short count;
};

static const uint32_t results[] = {
	SECCOMP_RET_ALLOW,	 SECCOMP_RET_ALLOW | 7,	   SECCOMP_RET_LOG,
	SECCOMP_RET_ERRNO,	 SECCOMP_RET_ERRNO | 1,	   SECCOMP_RET_ERRNO | 13,
	SECCOMP_RET_KILL_THREAD, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_TRAP,
	SECCOMP_RET_TRACE,	 SECCOMP_RET_USER_NOTIF,   SECCOMP_RET_ALLOW - 0x10000,
};

/* Most are small, so that comparisons often find two equal. */
static uint32_t random_word(uint64_t *seed)
{
	uint32_t kind = random_below(seed, 8);

	if (kind < 5)
		return random_below(seed, 4);
	return kind == 5 ? PICK(seed, results) : (uint32_t)random_next(seed);
}

static struct sock_filter random_move(uint64_t *seed)
{
	static const uint16_t codes[] = {
		BPF_LD | BPF_LEN,   BPF_LDX | BPF_LEN,	BPF_LD | BPF_MEM, BPF_LDX | BPF_MEM,
		BPF_MISC | BPF_TAX, BPF_MISC | BPF_TXA, BPF_ST,		  BPF_STX,
	};

	if (random_below(seed, 4))
		return STEP(PICK(seed, codes), random_below(seed, USED_SCRATCH_WORDS));
	return STEP(random_below(seed, 2) ? BPF_LD : BPF_LDX, random_word(seed));
}

/* `after` steps follow it. Any word but the address of the call may be loaded. */
static struct sock_filter random_step(uint64_t *seed, unsigned after)
{
	static const uint16_t operations[] = { BPF_ADD, BPF_SUB, BPF_MUL, BPF_DIV, BPF_AND,
					       BPF_OR,	BPF_XOR, BPF_LSH, BPF_RSH, BPF_NEG };
	static const uint16_t tests[] = { BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET };
	uint16_t source = random_below(seed, 2) ? BPF_X : BPF_K, operation = PICK(seed, operations);
	uint32_t kind = random_below(seed, 16), word = random_word(seed);
	uint32_t offset = 4 * random_below(seed, 14);

	if (kind < 3)
		return STEP(BPF_LD | BPF_ABS, offset < ADDRESS ? offset : offset + 8);
	if (kind < 7)
		return random_move(seed);
	if (kind < 11 && (operation == BPF_LSH || operation == BPF_RSH))
		return STEP(BPF_ALU | operation | source, word % 32);
	if (kind < 11)
		return STEP(BPF_ALU | operation | (operation == BPF_NEG ? 0 : source),
			    word ?: operation == BPF_DIV);
	if (kind == 11)
		return STEP(BPF_JMP | BPF_JA, random_below(seed, MIN(after, 3)));
	return (struct sock_filter){ BPF_JMP | PICK(seed, tests) | source,
				     (uint8_t)random_below(seed, MIN(after, 4)),
				     (uint8_t)random_below(seed, after), word };
}

static void add(struct filter *filter, struct sock_filter step)
{
	filter->code[filter->count++] = step;
}

/* It lets every call but getppid pass. Its end turns the low bits of A into a result. */
static struct filter random_filter(uint64_t *seed)
{
	struct filter filter = { { BPF_STMT(BPF_LD | BPF_ABS, 0),
				   BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 1, 0),
				   BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW) },
				 3 };

	for (uint32_t word = 0; word < USED_SCRATCH_WORDS; word++) {
		add(&filter, STEP(BPF_LD | BPF_ABS, (uint32_t)FIRST_ARGUMENT + 8 * word));
		add(&filter, STEP(BPF_ST, word));
	}
	for (unsigned left = 1 + random_below(seed, 30); left > 0; left--)
		add(&filter, random_step(seed, left));
	add(&filter, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JSET, 1, 0, 1));
	add(&filter, STEP(BPF_RET, PICK(seed, results)));
	add(&filter, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JSET, 2, 0, 1));
	add(&filter, STEP(BPF_LD, PICK(seed, results)));
	add(&filter,
	    random_below(seed, 2) ? STEP(BPF_RET | BPF_A, 0) : STEP(BPF_RET, PICK(seed, results)));
	return filter;
}

static struct filter_call random_call(uint64_t *seed)
{
	struct filter_call call = { .data = { .nr = SYS_getppid, .arch = MACHINE_AUDIT_ARCH } };

	for (size_t i = 0; i < ARRAY_LEN(call.data.args); i++)
		call.data.args[i] = (uint64_t)random_word(seed) << 32 | random_word(seed);
	return call;
}

/* A call that is handed to a tracer or a supervisor fails with ENOSYS, since there is neither. */
static void try_call(struct filter *filter, const struct filter_call *call, volatile int *out)
{
	struct sock_fprog program = { filter->count, filter->code };
	const __u64 *words = call->data.args;

	signal(SIGSYS, SIG_DFL);
	prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program, 0, 0) < 0)
		return;
	*out = FILTER_MAY_KILL;
	long result = machine_call(SYS_getppid, (long)words[0], (long)words[1], (long)words[2],
				   (long)words[3], (long)words[4], (long)words[5]);

	if (result != -ENOSYS)
		*out = result > 0 ? FILTER_ALLOWS : FILTER_FAILS;
}

/* An enum filter_verdict, or NOT_TAKEN. */
static int kernels_verdict(struct filter *filter, const struct filter_call *call)
{
	int *shared =
		mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(shared, MAP_FAILED);
	*shared = NOT_TAKEN;
	pid_t child = fork();

	if (child == 0) {
		try_call(filter, call, shared);
		_exit(0);
	}
	assert_int_equal(waitpid(child, NULL, 0), child);
	int verdict = *shared;

	munmap(shared, sizeof(int));
	return verdict;
}

static int judge(const struct filter *filter, const struct filter_call *call)
{
	return (int)filter_code_judge(filter->code, filter->count, call);
}

TEST(test_the_verdict_is_the_kernels_and_no_milder_for_what_is_unknown)
{
	unsigned seen[FILTER_MAY_KILL + 1] = { 0 }, allowed_all_the_same = 0;

	for (uint64_t number = 1; number <= FILTERS; number++) {
		uint64_t seed = number;
		struct filter filter = random_filter(&seed);
		struct filter_call call = random_call(&seed);
		int truth = kernels_verdict(&filter, &call);

		assert_int_not_equal(truth, NOT_TAKEN);
		assert_int_equal(judge(&filter, &call), truth);
		seen[truth]++;
		// Whatever stands in the place of an unknown argument must have no say.
		for (int turn = 0; turn < 20; turn++) {
			struct filter_call vague = call, other = random_call(&seed);

			for (size_t i = 0; i < ARRAY_LEN(call.data.args); i++) {
				if (random_below(&seed, 3))
					continue;
				vague.data.args[i] = other.data.args[i];
				vague.unknown_words |= filter_words_at(FIRST_ARGUMENT + 8 * i);
			}
			assert_true(judge(&filter, &vague) >= truth);
			allowed_all_the_same +=
				vague.unknown_words && judge(&filter, &vague) == FILTER_ALLOWS;
		}
	}
	for (size_t verdict = 0; verdict < ARRAY_LEN(seen); verdict++)
		assert_true(seen[verdict] > FILTERS / 10);
	assert_true(allowed_all_the_same > FILTERS);
}

TEST(test_a_filter_on_the_address_of_the_call_may_kill)
{
	struct filter filter = { { BPF_STMT(BPF_LD | BPF_ABS, ADDRESS + 4),
				   BPF_JUMP(BPF_JMP | BPF_JEQ, 0, 0, 1),
				   BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
				   BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS) },
				 4 };
	struct filter_call call = { 0 };

	assert_int_equal(judge(&filter, &call), FILTER_ALLOWS);
	call.unknown_words = filter_words_at(ADDRESS);
	assert_int_equal(judge(&filter, &call), FILTER_MAY_KILL);
}

/* The sanitizers watch the bounds. A filter that is cut short runs off its end. */
TEST(test_damaged_code_is_judged_within_its_bounds)
{
	for (uint64_t number = 1; number <= 20 * (uint64_t)FILTERS; number++) {
		uint64_t seed = number;
		struct filter filter = random_filter(&seed);
		struct filter_call call = random_call(&seed);
		struct filter cut = filter;

		cut.count = (unsigned short)random_below(&seed, 10);
		assert_int_equal(judge(&cut, &call), FILTER_MAY_KILL);
		for (int flips = 0; flips < 4; flips++)
			((uint8_t *)filter.code)[random_below(&seed, filter.count * (size_t)8)] ^=
				(uint8_t)(1 << random_below(&seed, 8));
		assert_in_range(judge(&filter, &call), FILTER_ALLOWS, FILTER_MAY_KILL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_verdict_is_the_kernels_and_no_milder_for_what_is_unknown),
		cmocka_unit_test(test_a_filter_on_the_address_of_the_call_may_kill),
		cmocka_unit_test(test_damaged_code_is_judged_within_its_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
