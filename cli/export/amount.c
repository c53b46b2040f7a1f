#include "cli/export/amount.h"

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
		[COLUMN_PYTHON] = "Python time",     [COLUMN_NATIVE] = "native time",
		[COLUMN_SYSTEM] = "system time",     [COLUMN_WAIT] = "waiting",
		[COLUMN_TOUCHED] = "memory touched", [COLUMN_CPU] = "CPU time",
		[COLUMN_CPU_TOTAL] = "CPU time",     [METRIC_WALL] = "wall time",
		[METRIC_WALL_TOTAL] = "wall time",
	};

	return titles[metric] ? titles[metric] : metric_info(metric)->name;
}

const char *amount_unit(metric_id metric)
{
	enum column_unit unit = metric_info(metric)->unit;

	return unit == UNIT_NS ? "nanoseconds" : unit == UNIT_BYTES ? "bytes" : "count";
}

uint64_t amount_count(const struct answer *answer, uint64_t amount)
{
	enum column_unit unit = metric_info(answer->query.sort)->unit;
	uint64_t each = unit == UNIT_NS	     ? answer_sample_ns(answer)
			: unit == UNIT_BYTES ? PAGE_BYTES
					     : 1;

	return MAX((amount + each / 2) / each, 1);
}
