/* See machine.h. */
#pragma once

#define MACHINE_ELF EM_AARCH64
#define MACHINE_JUMP_SLOT R_AARCH64_JUMP_SLOT
#define MACHINE_DATA_SLOT R_AARCH64_GLOB_DAT
#define MACHINE_AUDIT_ARCH AUDIT_ARCH_AARCH64

#define MACHINE_DWARF_SP 31
#define MACHINE_DWARF_FP 29
#define MACHINE_DWARF_SPARE 30 /* the link register */
#define MACHINE_DWARF_PC 30
#define MACHINE_DWARF_FIRST_PUSHED 19
#define MACHINE_DWARF_LAST_PUSHED 28

#define MACHINE_MUSL_TID_OFFSET 0x20
#define MACHINE_CALL_PUSHES_BYTES 0
#define MACHINE_ADDRESS_BITS 48
#define MACHINE_CODE_MASK ((UINT64_C(1) << MACHINE_ADDRESS_BITS) - 1)
/*
 * The kernel gets past a breakpoint by a single step, with the flag that ptrace steps by.
 * PTRACE_CONT clears it, which leaves the thread's breakpoints off, and a step over a system call
 * is a SIGTRAP.
 */
#define MACHINE_BREAKPOINT_BYTES 0
#define MACHINE_PERF_REGISTERS UINT64_C(0x1e0000000) /* X29, LR, SP and PC */
#define MACHINE_FORGETS_CALLS true

/* Calls that do not exist here get numbers from a range that the kernel leaves unused. */
#define SYS_epoll_wait 244
#define SYS_open 245
#define SYS_pause 246
#define SYS_poll 247
#define SYS_select 248
#define SYS_vfork 249

ALWAYS_INLINE long machine_call(long number, long a, long b, long c, long d, long e, long f)
{
	register long x8 __asm__("x8") = number;
	register long x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;

	__asm__ volatile("svc 0"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			 : "memory");
	return x0;
}

ALWAYS_INLINE uint64_t machine_stack_pointer(void)
{
	uint64_t sp;

	__asm__("mov %0, sp" : "=r"(sp));
	return sp;
}

ALWAYS_INLINE void machine_relax(void)
{
	__asm__ volatile("yield");
}

ALWAYS_INLINE void machine_expect_new_code(void)
{
	__asm__ volatile("isb" : : : "memory");
}

#define MACHINE_VDSO_CLOCK "__kernel_clock_gettime"

/*
 * No jump back can do without a register, and any system call may clear the SVE registers. So the
 * tracer has put a signal's frame at the stack pointer, and rt_sigreturn (139) restores everything.
 * Only the thread can fill in its alternate stack, 144 bytes in, which sigaltstack (132) does.
 */
#define MACHINE_BOOT_CODE                                  \
	"bl boot\n"                                        \
	"mov x0, 0; add x1, sp, 144; mov x8, 132; svc 0\n" \
	"mov x8, 139; svc 0\n"
#define MACHINE_BOOT_CALLS(X)                                     \
	X(get_signal_stack, false, sigaltstack, 0, a, a, a, a, a) \
	X(restore_registers, false, rt_sigreturn, a, a, a, a, a, a)
