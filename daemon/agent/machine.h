/* All that the agent needs to know of the processor. */
#pragma once

#include <stdint.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

#ifndef __x86_64__
#error "the agent runs on x86-64"
#endif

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

/* uint64_t agent_peek(uint64_t address), which gives 0 if the tracer has to rescue it. */
#define MACHINE_PEEK_CODE                     \
	"agent_peek: mov (%rdi), %rax; ret\n" \
	"agent_peek_recovered: xor %eax, %eax; ret\n"

/*
 * Calls boot(argument) between any two instructions of a thread. The tracer has stepped over the
 * 128 bytes that a function may use below its stack pointer, and pushed the argument and the
 * address to go on at. Nothing in the agent touches a floating-point register.
 */
#define MACHINE_BOOT_CODE                                                  \
	"pushfq; push %rax; push %rcx; push %rdx; push %rsi; push %rdi\n"  \
	"push %r8; push %r9; push %r10; push %r11; push %rbp\n"            \
	"mov %rsp, %rbp; mov 96(%rsp), %rdi; and $-16, %rsp; cld\n"        \
	"call boot\n"                                                      \
	"mov %rbp, %rsp; pop %rbp; pop %r11; pop %r10; pop %r9; pop %r8\n" \
	"pop %rdi; pop %rsi; pop %rdx; pop %rcx; pop %rax; popfq\n"        \
	"ret $136\n"
