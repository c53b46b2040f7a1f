#include "cli/view/badge.h"

#include <stdio.h>

#define SOLE_REASON_SHARE 0.9
#define LEAST_REASON_SHARE 0.1

static bool blocks(const struct answer *answer, const struct table_row *row, struct place place)
{
	VEC_EACH(blocker, &answer->blockers)
		if (blocker->place.file == place.file && blocker->place.line == place.line &&
		    *place.file)
			return true;
	return !*place.library && blocking_matters(&row->sums);
}

const char *badge_of(const struct answer *answer, const struct table_row *row)
{
	enum grouping by = answer->table.by;

	if (!row)
		return "";
	if (by == BY_FUNCTION || by == BY_STACK || by == BY_TASK || by == BY_ENDPOINT)
		return blocking_matters(&row->sums) ? "BLOCKS" : "";
	if (by != BY_LINE && by != BY_SOURCE_LINE)
		return "";
	struct place place = table_place(&answer->table, row);

	if (answer_leak(answer, row))
		return blocks(answer, row, place) ? "LEAK BLOCKS" : "LEAK";
	return blocks(answer, row, place) ? "BLOCKS" : "";
}

struct short_text badge_wait_reason(const struct answer *answer, const struct sums *sums)
{
	static const char *const names[STORED_COLUMN_COUNT] = {
		[COLUMN_GIL_WAIT] = "GIL",   [COLUMN_SLEEP_WAIT] = "sleep",
		[COLUMN_LOCK_WAIT] = "lock", [COLUMN_SOCKET_WAIT] = "socket",
		[COLUMN_DISK_WAIT] = "disk", [COLUMN_CHILD_WAIT] = "child",
		[COLUMN_CPU_WAIT] = "CPU",   [COLUMN_AWAIT] = "await",
	};
	enum column_id most = COLUMN_GIL_WAIT;
	uint64_t rest_ns = sums->own[COLUMN_WAIT];
	struct short_text out = { "" };

	for (enum column_id id = COLUMN_GIL_WAIT; id <= COLUMN_CPU_WAIT; id++) {
		most = sums->own[id] > sums->own[most] ? id : most;
		rest_ns -= MIN(rest_ns, sums->own[id]);
	}
	uint64_t most_ns = sums->own[most];

	// Awaits for a thread pool were not added to the waiting, so the column can be too much.
	if (answer->query.filter.request_waits && MIN(rest_ns, sums->own[COLUMN_AWAIT]) > most_ns) {
		most = COLUMN_AWAIT;
		most_ns = MIN(rest_ns, sums->own[COLUMN_AWAIT]);
	}
	double share = (double)most_ns / (double)MAX(sums->own[COLUMN_WAIT], 1);

	if (share >= SOLE_REASON_SHARE)
		snprintf(out.text, sizeof(out.text), "%s", names[most]);
	else if (share >= LEAST_REASON_SHARE)
		snprintf(out.text, sizeof(out.text), "%s %.0f%%", names[most], 100 * share);
	return out;
}
