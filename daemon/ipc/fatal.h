/* A signal that may end a recorded process. BPF programs include this file too. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define FATAL_NAME_BYTES 16

/* These numbers are the same on every supported processor, and BPF has no <signal.h>. */
#define FATAL_SIGKILL 9
/* INT, QUIT, ILL, TRAP, ABRT, BUS, FPE, SEGV and TERM, whose handlers commonly end the process. */
#define FATAL_EVEN_IF_HANDLED \
	(1 << 2 | 1 << 3 | 1 << 4 | 1 << 5 | 1 << 6 | 1 << 7 | 1 << 8 | 1 << 11 | 1 << 15)
/* CHLD, CONT, STOP, TSTP, TTIN, TTOU, URG and WINCH. */
#define FATAL_NEVER (1 << 17 | 1 << 18 | 1 << 19 | 1 << 20 | 1 << 21 | 1 << 22 | 1 << 23 | 1 << 28)

static inline bool fatal_signal_is_likely(int number, bool is_handled)
{
	uint32_t bit = number < 32 ? UINT32_C(1) << number : 0;

	return is_handled ? bit & FATAL_EVEN_IF_HANDLED : !(bit & FATAL_NEVER);
}

/* ILL, TRAP, BUS, FPE, SEGV and SYS: the kernel sends these to the thread that is at fault. */
static inline bool fatal_signal_is_fault(int number)
{
	return number == 4 || number == 5 || number == 7 || number == 8 || number == 11 ||
	       number == 31;
}

/* Whether a signal with that si_code comes from a call: SI_USER, SI_QUEUE or SI_TKILL. */
static inline bool fatal_code_has_sender(int code)
{
	return code == 0 || code == -1 || code == -6;
}

struct fatal_signal {
	int32_t number;
	uint32_t has_sender; /* or else the kernel raised it */
	int32_t sender_pid;  /* 0 if it has none in the tracer's pid namespace */
	uint32_t sender_uid;
	int32_t raising_tid; /* the thread of the process itself that caused it, or 0 */
	uint32_t padding;
	char sender_name[FATAL_NAME_BYTES];
	/* For the kernel's SIGKILL: of the cgroup that was nearest to its limit. Otherwise 0. */
	uint64_t limit_bytes, used_bytes;
};
