/* cmocka with the headers that it needs first, and repeatable random numbers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

// Both cmocka and common/base/error.h have a fail(); tests want profd's.
#pragma push_macro("fail")
#undef fail
#include <cmocka.h>
#undef fail
#pragma pop_macro("fail")

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* splitmix64. The seed is the state. */
static inline uint64_t random_next(uint64_t *seed)
{
	uint64_t bits = *seed += UINT64_C(0x9e3779b97f4a7c15);

	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return bits ^ bits >> 31;
}

static inline uint32_t random_below(uint64_t *seed, size_t limit)
{
	return (uint32_t)(random_next(seed) % limit);
}
