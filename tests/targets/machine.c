/* What machine.py needs done to the processor's own registers. */
#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <unistd.h>

/*
 * void hold(char *values, int *state, int has_sve) loads every register that it can from `values`,
 * sets *state to 1, spins until it is 0, and writes the registers back.
 */
#if defined(__x86_64__)
__asm__(".macro move op\n"
	".set at, 0\n"
	".irp r, rax,rbx,rdx,rbp,r8,r9,r10,r11,r12,r13,r14,r15\n"
	"\\op mov, %\\r; .set at, at + 8\n"
	".endr\n"
	".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
	"\\op movups, %xmm\\n; .set at, at + 16\n"
	".endr\n"
	".endm\n"
	".macro load how, r; \\how at(%rdi), \\r; .endm\n"
	".macro store how, r; \\how \\r, at(%rdi); .endm\n"
	".globl hold; hold: .irp r, rbx,rbp,r12,r13,r14,r15; push %\\r; .endr\n"
	"move load\n"
	// The carry flag, and the far end of the red zone.
	"stc; mov %rax, -128(%rsp); movl $1, (%rsi)\n"
	"1: mov (%rsi), %ecx; jrcxz 2f; jmp 1b\n"
	"2: sbb $-1, %rbx; sub -128(%rsp), %rax; add %rax, %rdx; add -128(%rsp), %rax\n"
	"move store\n"
	".irp r, r15,r14,r13,r12,rbp,rbx; pop %\\r; .endr; ret\n");
#else
__asm__(".arch armv8-a+sve\n"
	".macro move op\n"
	".irp n, 4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30\n"
	"\\op x\\n, [x0, 8 * \\n]\n"
	".endr\n"
	"add x3, x0, 256\n"
	".irp n, 0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
	"cbz w2, 8f; \\op z\\n, [x3, \\n, mul vl]; b 9f; 8: \\op q\\n, [x3, 16 * \\n]; 9:\n"
	".endr\n"
	"cbz w2, 9f; .irp n, 0,7,15; \\op p\\n, [x3, 64 + \\n, mul vl]; .endr; 9:\n"
	".endm\n"
	".macro kept op; .irp n, 19,20,21,22,23,24,25,26,27,28,29,30\n"
	"\\op x\\n, [sp, 8 * (\\n - 19)]\n"
	".endr; .endm\n"
	".globl hold; .type hold, %function; hold: sub sp, sp, 96; kept str\n"
	"move ldr\n"
	"mov w3, 1; cmp w3, w3; str w3, [x1]\n"
	"1: ldr w3, [x1]; cbnz w3, 1b\n"
	"csinc x4, x4, x4, eq\n"
	"move str\n"
	"kept ldr; add sp, sp, 96; ret\n");
#endif

static void raise_an_ignored_signal(int number)
{
	(void)number;
	raise(SIGWINCH);
}

/* The errno of a wait whose handler leaves an ignored signal to arrive just as it returns. */
int interrupt_a_wait(void)
{
	struct sigaction action = { .sa_handler = raise_an_ignored_signal };
	struct itimerval often = { { 0, 20000 }, { 0, 20000 } };
	struct epoll_event event;
	int poller = epoll_create1(0);

	sigfillset(&action.sa_mask);
	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	int error = epoll_wait(poller, &event, 1, 3000) < 0 ? errno : 0;

	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	close(poller);
	return error;
}
