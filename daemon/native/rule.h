/* How to get from a function's frame to its caller's: libdw's answer, boiled down for reuse. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct Dwarf_CFI_s;

enum rule_base {
	BASE_NONE,
	BASE_SP,
	BASE_FP,
	BASE_SPARE,
	BASE_CFA,
	BASE_COUNT,
};

struct rule_address {
	enum rule_base base;
	int32_t offset;
};

struct frame_rule {
	/* The address just above the frame. With BASE_NONE there is no usable rule. */
	struct rule_address cfa;
	bool cfa_is_stored;  /* it is the word at that address, plus `cfa_addend` */
	bool cfa_is_too_low; /* a guess that leaves out part of the frame */
	int32_t cfa_addend;
	struct rule_address pc, fp, spare; /* where the caller's are saved, if they are */
	uint32_t pushed_bytes;		   /* by the call and by saving registers */
	bool is_outermost;
	bool is_signal;	   /* its caller was interrupted, and is not at a call */
	uint64_t function; /* where the function starts, or 0 */
};

/* Leaves `function` at 0. */
struct frame_rule rule_at(struct Dwarf_CFI_s *frames, uint64_t address);
