/* See machine.h. */
#pragma once

#define MACHINE_ELF EM_X86_64
#define MACHINE_JUMP_SLOT R_X86_64_JUMP_SLOT
#define MACHINE_DATA_SLOT R_X86_64_GLOB_DAT
#define MACHINE_AUDIT_ARCH AUDIT_ARCH_X86_64

#define MACHINE_DWARF_SP 7
#define MACHINE_DWARF_FP 6
#define MACHINE_DWARF_SPARE 3 /* RBX, by which the loader's stubs find their frames */
#define MACHINE_DWARF_PC 16
#define MACHINE_DWARF_FIRST_PUSHED 12
#define MACHINE_DWARF_LAST_PUSHED 15

#define MACHINE_MUSL_TID_OFFSET 0x30
#define MACHINE_CALL_PUSHES_BYTES 8
#define MACHINE_ADDRESS_BITS 47
#define MACHINE_CODE_MASK UINT64_MAX
#define MACHINE_BREAKPOINT_BYTES 8
#define MACHINE_PERF_REGISTERS 0x1c6 /* BX, CX, BP, SP and IP */
#define MACHINE_FORGETS_CALLS false

ALWAYS_INLINE long machine_call(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

ALWAYS_INLINE uint64_t machine_stack_pointer(void)
{
	uint64_t sp;

	__asm__("mov %%rsp, %0" : "=r"(sp));
	return sp;
}

ALWAYS_INLINE void machine_relax(void)
{
	__asm__ volatile("pause");
}

ALWAYS_INLINE void machine_expect_new_code(void)
{
}

#define MACHINE_VDSO_CLOCK "__vdso_clock_gettime"

/*
 * The tracer has stepped over the 128 bytes that a function may use below its stack pointer, and
 * pushed the argument and the address to go on at.
 */
#define MACHINE_BOOT_CODE                                                  \
	"pushfq; push %rax; push %rcx; push %rdx; push %rsi; push %rdi\n"  \
	"push %r8; push %r9; push %r10; push %r11; push %rbp\n"            \
	"mov %rsp, %rbp; mov 96(%rsp), %rdi; and $-16, %rsp; cld\n"        \
	"call boot\n"                                                      \
	"mov %rbp, %rsp; pop %rbp; pop %r11; pop %r10; pop %r9; pop %r8\n" \
	"pop %rdi; pop %rsi; pop %rdx; pop %rcx; pop %rax; popfq\n"        \
	"ret $136\n"
#define MACHINE_BOOT_CALLS(X)
