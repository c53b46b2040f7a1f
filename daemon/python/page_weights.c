#include "daemon/python/page_weights.h"

#include <string.h>

/* A shared page has at least two users. */
#define SHARE_MAX 0.5

static double weight_per_byte(const struct page_weights *weights, uint32_t flags)
{
	if (flags & PAGE_SWAPPED)
		return 0;
	return flags & PAGE_SHARED ? weights->share : 1;
}

static raddr_t end_of(const struct page_run *run)
{
	return run->start + run->bytes;
}

/* The index of the first run that ends after the address, or the count. */
static size_t find_run(struct page_weights *weights, raddr_t address)
{
	const struct page_run *runs = weights->runs;
	size_t low = 0, high = weights->count, latest = weights->latest;

	if (latest < high && address < end_of(&runs[latest]) &&
	    (!latest || address >= end_of(&runs[latest - 1])))
		return latest;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (address < end_of(&runs[middle]))
			high = middle;
		else
			low = middle + 1;
	}
	weights->latest = low;
	return low;
}

static double weight_below(struct page_weights *weights, raddr_t address)
{
	size_t index = find_run(weights, address);

	if (index == weights->count)
		return weights->weight;
	const struct page_run *run = &weights->runs[index];

	if (address <= run->start || run->flags & PAGE_COPY)
		return weights->before[index];
	return weights->before[index] +
	       (double)(address - run->start) * weight_per_byte(weights, run->flags);
}

double page_weights_of(struct page_weights *weights, struct address_range range)
{
	double below = weight_below(weights, range.start);

	return weight_below(weights, range.end) - below;
}

/* Returns how many bytes it has filled in. */
static size_t read_part(struct page_weights *weights, raddr_t address, uint8_t *out, size_t bytes)
{
	struct remote_block part = { address, out, bytes };

	for (size_t i = find_run(weights, address);
	     i < weights->count && weights->runs[i].start < address + part.bytes; i++) {
		const struct page_run *run = &weights->runs[i];

		if (!(run->flags & PAGE_SWAPPED))
			continue;
		if (run->start > address) {
			part.bytes = run->start - address;
			break;
		}
		bytes = MIN(bytes, end_of(run) - address);
		memset(out, 0, bytes);
		return bytes;
	}
	weights->mem->read(weights->mem, &part, 1);
	return part.bytes;
}

static void read_unswapped(struct remote *unswapped, struct remote_block *blocks, size_t count)
{
	struct page_weights *weights = (struct page_weights *)unswapped;

	for (struct remote_block *block = blocks; block < blocks + count; block++) {
		size_t done = 0;

		for (size_t got = 1; got && done < block->bytes; done += got)
			got = read_part(weights, block->address + done,
					(uint8_t *)block->data + done, block->bytes - done);
		block->bytes = done;
	}
}

struct remote *page_weights_unswapped(struct page_weights *weights)
{
	return weights->has_swap ? &weights->unswapped : weights->mem;
}

void page_weights_init(struct page_weights *weights, const struct page_list *list,
		       const struct page_run *runs, size_t count, struct remote *mem)
{
	*weights = (struct page_weights){
		{ read_unswapped }, mem, runs, count, .before = xcalloc(count, sizeof(double)),
		.share = SHARE_MAX
	};
	for (const struct page_run *run = runs; run < runs + count; run++) {
		weights->has_swap |= run->flags & PAGE_SWAPPED;
		weights->resident_bytes += run->flags & PAGE_SWAPPED ? 0 : run->bytes;
		weights->shared_bytes += run->flags & PAGE_SHARED ? run->bytes : 0;
	}
	// Only PSS tells among how many the pages are divided.
	if (list->pss_bytes && weights->shared_bytes) {
		double own_bytes = (double)(weights->resident_bytes - weights->shared_bytes);
		double share = ((double)list->anonymous_pss_bytes - own_bytes) /
			       (double)weights->shared_bytes;

		weights->share = CLAMP(share, 0, SHARE_MAX);
	}
	for (size_t i = 0; i < count; i++) {
		weights->before[i] = weights->weight;
		*(runs[i].flags & PAGE_COPY ? &weights->copy_weight : &weights->weight) +=
			runs[i].bytes * weight_per_byte(weights, runs[i].flags);
	}
}

void page_weights_deinit(struct page_weights *weights)
{
	free(weights->before);
}
