/* Works out what one seccomp filter would do with a system call, without making the call. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>

/* From the mildest to the worst. */
enum filter_verdict {
	FILTER_ALLOWS,
	FILTER_FAILS,	/* the call returns without having been made */
	FILTER_MAY_KILL /* or raise a signal, or hand the call to another process */
};

struct filter_call {
	struct seccomp_data data;
	/* Bit N is set if the Nth 32-bit word of `data` could be anything. */
	uint16_t unknown_words;
};

/* The bits of `unknown_words` for the 64-bit member of `struct seccomp_data` at this offset. */
static inline uint16_t filter_words_at(size_t offset)
{
	return (uint16_t)(3U << offset / sizeof(uint32_t));
}

/*
 * The verdict is exact if all words are known. Otherwise it is at least as bad as for any values
 * of the unknown ones. An instruction that is not understood may kill.
 */
enum filter_verdict filter_code_judge(const struct sock_filter *code, size_t count,
				      const struct filter_call *call);
