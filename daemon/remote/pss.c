#include "daemon/remote/pss.h"

#include "common/base/io.h"
#include "daemon/remote/pagemap.h"

#include <fcntl.h>
#include <string.h>

/* The walk of this much takes about as long as a sample does. */
#define WALKED_MAX_BYTES ((uint64_t)64 << 20)
#define ROLLUP_MAX_BYTES 8192
#define PROBES_MAX 4096
#define PAGES_WANTED 1024
#define PAGES_NEEDED 64
/* So small a part of the pages may have an unknown number of sharers, and count in full. */
#define UNKNOWN_SHARE_MAX 0.05
/* Multiples of the golden ratio spread evenly over a range, wherever the series is cut off. */
#define GOLDEN_STEP UINT64_C(0x9e3779b97f4a7c15)

static uint64_t rollup_bytes(const char *text, const char *key)
{
	const char *at = strstr(text, key);

	return at ? strtoull(at + strlen(key), NULL, 10) * 1024 : 0;
}

static bool walk(int dir, struct pss *out)
{
	AUTO(buffer_deinit) struct buffer text = { 0 };

	if (!io_read_file(dir, "smaps_rollup", ROLLUP_MAX_BYTES, &text, NULL) || !text.len)
		return false;
	*out = (struct pss){ .rss_bytes = rollup_bytes(text.data, "\nRss:"),
			     .bytes = rollup_bytes(text.data, "\nPss:"),
			     .anonymous_bytes = rollup_bytes(text.data, "\nPss_Anon:"),
			     .swap_bytes = rollup_bytes(text.data, "\nSwapPss:") };
	return true;
}

/* The mappings lie end to end on a line, and the probes spread over that line. */
struct stretch {
	struct address_range range;
	uint64_t line_start, line_bytes;
};

struct sampler {
	int pagemap_fd, counts_fd;
	uint64_t rss_bytes, line_bytes;
	VEC(struct stretch) stretches;
	size_t pages;
	double unknown_weight;
	struct mean {
		double shares, weight;
	} anonymous, file;
};

static void add_stretch(void *context, const struct maps_entry *map)
{
	struct sampler *sampler = context;
	// A vast reservation would otherwise draw all the probes away from what is resident.
	uint64_t line_bytes = MIN(map->range.end - map->range.start, sampler->rss_bytes);

	if (!map->readable)
		return;
	vec_push(&sampler->stretches,
		 (struct stretch){ map->range, sampler->line_bytes, line_bytes });
	sampler->line_bytes += line_bytes;
}

static int find_on_line(const void *key, const void *item)
{
	const struct stretch *stretch = item;
	uint64_t place = *(const uint64_t *)key;

	if (place < stretch->line_start)
		return -1;
	return place - stretch->line_start >= stretch->line_bytes;
}

static bool read_entry(int fd, uint64_t index, uint64_t *out)
{
	return pread(fd, out, sizeof(*out), (off_t)(index * sizeof(*out))) == sizeof(*out);
}

static void probe(struct sampler *sampler, uint64_t fraction)
{
	uint64_t place = (uint64_t)((__uint128_t)fraction * sampler->line_bytes >> 64);
	const struct stretch *stretch =
		bsearch(&place, sampler->stretches.items, sampler->stretches.len, sizeof(*stretch),
			find_on_line);
	double weight =
		(double)(stretch->range.end - stretch->range.start) / (double)stretch->line_bytes;
	raddr_t address =
		stretch->range.start + (uint64_t)((double)(place - stretch->line_start) * weight);
	uint64_t entry, sharers = 1;

	if (!read_entry(sampler->pagemap_fd, address / (uint64_t)getpagesize(), &entry) ||
	    !(entry & PAGEMAP_PRESENT))
		return;
	if (!(entry & PAGEMAP_EXCLUSIVE) &&
	    !(entry & PAGEMAP_FRAME &&
	      read_entry(sampler->counts_fd, entry & PAGEMAP_FRAME, &sharers)))
		sampler->unknown_weight += weight;
	// The page of zeroes and the memory of devices are no part of RSS.
	if (!sharers)
		return;
	struct mean *mean = entry & PAGEMAP_FILE ? &sampler->file : &sampler->anonymous;

	mean->shares += weight / (double)sharers;
	mean->weight += weight;
	sampler->pages++;
}

static uint64_t share_of(uint64_t bytes, struct mean mean)
{
	return mean.weight > 0 ? (uint64_t)((double)bytes * mean.shares / mean.weight) : bytes;
}

static bool sample(int dir, const struct proc_status *status, struct pss *out)
{
	AUTO(fd_release) int maps = openat(dir, "maps", O_RDONLY | O_CLOEXEC);
	AUTO(fd_release) int pagemap = openat(dir, "pagemap", O_RDONLY | O_CLOEXEC);
	AUTO(fd_release) int counts = open("/proc/kpagecount", O_RDONLY | O_CLOEXEC);
	struct sampler sampler = { pagemap, counts, .rss_bytes = status->rss_bytes };

	if (maps_each(maps, add_stretch, &sampler, NULL) && sampler.line_bytes)
		for (uint64_t i = 1; i <= PROBES_MAX && sampler.pages < PAGES_WANTED; i++)
			probe(&sampler, i * GOLDEN_STEP);
	vec_deinit(&sampler.stretches);
	if (sampler.pages < PAGES_NEEDED ||
	    sampler.unknown_weight >
		    UNKNOWN_SHARE_MAX * (sampler.anonymous.weight + sampler.file.weight))
		return false;
	uint64_t anonymous_bytes = MIN(status->anonymous_bytes, status->rss_bytes);

	*out = (struct pss){ .rss_bytes = status->rss_bytes,
			     .anonymous_bytes = share_of(anonymous_bytes, sampler.anonymous),
			     .swap_bytes = status->swap_bytes,
			     .sampled = true };
	out->bytes =
		out->anonymous_bytes + share_of(status->rss_bytes - anonymous_bytes, sampler.file);
	return true;
}

bool pss_read(int dir, const struct proc_status *status, uint64_t fallback_max_bytes,
	      struct pss *out)
{
	// The walk visits the entries of pages in swap too.
	uint64_t walked_bytes = status->rss_bytes + status->swap_bytes;
	struct proc_status now;

	if (walked_bytes > WALKED_MAX_BYTES && sample(dir, status, out))
		return true;
	if (walked_bytes <= fallback_max_bytes && walk(dir, out))
		return true;
	*out = (struct pss){ .rss_bytes = status->rss_bytes, .swap_bytes = status->swap_bytes };
	return procfs_status(dir, &now, NULL) && now.rss_bytes;
}
