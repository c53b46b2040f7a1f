/*
 * What profd knows of the processor. Freestanding, so that the agent can include it. Two more files
 * are written for each: ptrace/registers_ARCH.c and native/guess_ARCH.c.
 *
 *   MACHINE_ELF, _JUMP_SLOT, _DATA_SLOT   constants of <elf.h>
 *   MACHINE_AUDIT_ARCH                    a constant of <linux/audit.h>, as seccomp filters see it
 *   MACHINE_DWARF_SP, _FP, _SPARE, _PC    DWARF's numbers for struct captured_registers
 *   MACHINE_DWARF_FIRST_PUSHED, _LAST_    the other registers that a function must preserve
 *   MACHINE_MUSL_TID_OFFSET               where musl's descriptor of a thread has its id
 *   MACHINE_CALL_PUSHES_BYTES             0 where a call leaves its return address in `spare`
 *   MACHINE_ADDRESS_BITS                  of what a program maps, unless it asks for more
 *   MACHINE_CODE_MASK                     the bits of a return address that are no signature
 *   MACHINE_BREAKPOINT_BYTES              0 where perf's breakpoints must not be used
 *   MACHINE_PERF_REGISTERS                those to ask perf for, as bits of <asm/perf_regs.h>
 *   MACHINE_FORGETS_CALLS                 the kernel has left a system call before a ptrace stop
 *
 * For the agent, which touches no floating-point register:
 *
 *   machine_call, machine_stack_pointer
 *   machine_relax       for the body of a loop that waits
 *   machine_expect_new_code   before running code that another processor has just written
 *   MACHINE_VDSO_CLOCK  the name of clock_gettime in the vDSO
 *   MACHINE_BOOT_CODE   calls boot(argument) between any two instructions of a thread, which then
 *                       goes on without the tracer's help. The other half is registers_divert.
 *   MACHINE_BOOT_CALLS  the system calls of that code, as rows like those of heap/agent/calls.h
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

#if defined(__x86_64__)
#include "daemon/arch/x86_64.h"
#elif defined(__aarch64__) && !defined(__AARCH64EB__)
#include "daemon/arch/aarch64.h"
#else
#error "profd runs on x86-64 and aarch64"
#endif
