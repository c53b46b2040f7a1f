/* The agent's memory, as its own code sees it. Any of that may run in any thread. */
#pragma once

#include "common/base/macro.h"
#include "daemon/arch/machine.h"
#include "daemon/heap/agent/agent.h"

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)
#define ADD(variable, value) __atomic_fetch_add(&(variable), value, __ATOMIC_RELAXED)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SLOW_PATH static __attribute__((noinline, cold))
#define MILLISECONDS(count) ((count)*INT64_C(1000000))

/* Nothing relocates the agent, so all that it declares must be reached relative to its code. */
#pragma GCC visibility push(hidden)

extern struct agent agent;
extern const struct agent_header agent_header;

#define LASTING agent.lasting
#define CONTROL agent.count.exchange.control
#define STATUS agent.count.exchange.status
/* The function that a hook stands in for, as a pointer of this type. */
#define REAL(type, function) ((type)LASTING.real[function])

/* A word of the program's, whatever type it has there. */
typedef uint64_t __attribute__((may_alias)) any_word;

ALWAYS_INLINE uint64_t word_at(uint64_t address)
{
	return LOAD(*(const any_word *)address);
}

ALWAYS_INLINE bool swap_word(uint64_t address, uint64_t from, uint64_t to)
{
	return word_at(address) == from &&
	       __atomic_compare_exchange_n((any_word *)address, &from, to, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_RELAXED);
}

ALWAYS_INLINE bool is_within(struct agent_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

/* `hook` is an enum agent_hook, or an enum agent_function for that function's usual one. */
ALWAYS_INLINE uint64_t hook_address(uint32_t hook)
{
	return (uint64_t)&agent_header + agent_header.hooks[hook];
}
