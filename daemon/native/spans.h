/* Stretches of addresses, each with a number, searched by address. All zeroes is an empty set. */
#pragma once

#include "common/base/vec.h"

#include <stdint.h>

/* Further ones are left out. */
#define SPANS_MAX ((size_t)4 << 20)

struct code_span {
	uint64_t start, end, value;
};

typedef VEC(struct code_span) span_vec;

void spans_add(span_vec *spans, struct code_span span);
/* Once all are added. Of those that start together, the one with the least value is found. */
void spans_sort(span_vec *spans);
/* NULL if none holds the address. */
const struct code_span *spans_find(const span_vec *spans, uint64_t address);
