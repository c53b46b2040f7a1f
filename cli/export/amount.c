#include "cli/export/amount.h"

#include "cli/query/footprint.h"
#include "common/base/text.h"

#include <stdio.h>

#define PAGE_BYTES 4096

uint64_t amount_of(metric_id metric, const struct row *row)
{
	uint64_t needs = metric_info(metric)->needs, sum = 0;

	for (unsigned column = 0; column < STORED_COLUMN_COUNT; column++)
		if (needs & COLUMN_BIT(column))
			sum += row->values[column];
	return sum;
}

struct short_text amount_text(metric_id metric, double amount)
{
	static const char *const sizes[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	enum column_unit unit = metric_info(metric)->unit;
	struct short_text out;
	size_t size = 0;

	if (unit == UNIT_BYTES) {
		for (; amount >= 1024 && size + 1 < ARRAY_LEN(sizes); size++)
			amount /= 1024;
		snprintf(out.text, sizeof(out.text), "%.*f %s", size > 0, amount, sizes[size]);
	} else if (unit != UNIT_NS) {
		snprintf(out.text, sizeof(out.text), "%.0f", amount);
	} else if (amount >= 999.5e6) {
		snprintf(out.text, sizeof(out.text), "%.2f s", amount / 1e9);
	} else {
		snprintf(out.text, sizeof(out.text), "%.3g ms", amount / 1e6);
	}
	return out;
}

struct short_text amount_name(metric_id metric)
{
	const char *name = metric_info(metric)->name;
	bool has_unit = text_ends_with(name, "_s") || text_ends_with(name, "_bytes");
	size_t len = has_unit ? (size_t)(strrchr(name, '_') - name) : strlen(name);
	struct short_text out;

	snprintf(out.text, sizeof(out.text), "%.*s", (int)len, name);
	return out;
}

const char *amount_title(metric_id metric)
{
	static const char *const titles[METRIC_COUNT] = {
		[COLUMN_PYTHON] = "Python time",
		[COLUMN_NATIVE] = "native time",
		[COLUMN_SYSTEM] = "system time",
		[COLUMN_UNSPLIT] = "unsplit time",
		[COLUMN_WAIT] = "waiting",
		[COLUMN_TOUCHED] = "memory touched",
		[COLUMN_GIL] = "holding the GIL",
		[COLUMN_GC] = "collecting garbage",
		[COLUMN_GIL_WAIT] = "waiting for the GIL",
		[COLUMN_SLEEP_WAIT] = "sleeping",
		[COLUMN_LOCK_WAIT] = "waiting for locks",
		[COLUMN_SOCKET_WAIT] = "waiting for sockets",
		[COLUMN_DISK_WAIT] = "waiting for disks",
		[COLUMN_CHILD_WAIT] = "waiting for children",
		[COLUMN_CPU_WAIT] = "waiting for a CPU",
		[COLUMN_GIL_BLOCK] = "keeping others from the GIL",
		[COLUMN_AWAIT] = "awaiting",
		[COLUMN_LOOP_BLOCK] = "blocking the loop",
		[COLUMN_ALLOC] = "allocated",
		[COLUMN_ALLOC_COUNT] = "blocks allocated",
		[COLUMN_PYTHON_ALLOC] = "allocated by Python",
		[COLUMN_FREED] = "freed",
		[COLUMN_FREED_COUNT] = "blocks freed",
		[COLUMN_COPY] = "copied",
		[COLUMN_LIVE] = "live heap",
		[COLUMN_LIVE_COUNT] = "live blocks",
		[COLUMN_AT_PEAK] = "heap at its peak",
		[COLUMN_GPU] = "GPU time",
		[COLUMN_CPU] = "CPU time",
		[METRIC_WALL] = "wall time",
	};

	for (metric_id own = 0; own < METRIC_COUNT; own++)
		if (titles[own] && metric_with_callees(own) == metric_with_callees(metric))
			return titles[own];
	return metric_info(metric)->name;
}

const char *amount_unit(metric_id metric)
{
	enum column_unit unit = metric_info(metric)->unit;

	return unit == UNIT_NS ? "nanoseconds" : unit == UNIT_BYTES ? "bytes" : "count";
}

uint64_t amount_count(const struct answer *answer, uint64_t amount)
{
	enum column_unit unit = metric_info(answer->query.sort)->unit;
	uint64_t each = unit == UNIT_NS ? answer_sample_ns(answer) : 1;

	if (unit == UNIT_BYTES)
		each = metric_is_heap(answer->query.sort)
			       ? footprint_of(answer->whole).interval_bytes ?: PAGE_BYTES
			       : PAGE_BYTES;
	return MAX((amount + each / 2) / each, 1);
}

const char *amount_count_noun(metric_id metric)
{
	if (metric_is_heap(metric) && metric_info(metric)->unit == UNIT_COUNT)
		return "block";
	return metric == COLUMN_TOUCHED ? "page" : "sample";
}
