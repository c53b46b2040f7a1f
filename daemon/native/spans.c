#include "daemon/native/spans.h"

void spans_add(span_vec *spans, struct code_span span)
{
	// A linker leaves what it has discarded at address 0.
	if (span.start && span.start < span.end && spans->len < SPANS_MAX)
		vec_push(spans, span);
}

static int compare(const void *left, const void *right)
{
	const struct code_span *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->value < b->value) - (a->value > b->value);
}

void spans_sort(span_vec *spans)
{
	if (spans->len)
		qsort(spans->items, spans->len, sizeof(*spans->items), compare);
}

const struct code_span *spans_find(const span_vec *spans, uint64_t address)
{
	size_t low = 0, high = spans->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (spans->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < spans->items[low - 1].end ? &spans->items[low - 1] : NULL;
}
