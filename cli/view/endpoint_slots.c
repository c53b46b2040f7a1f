#include "cli/view/endpoint_slots.h"

#include "cli/query/endpoints.h"
#include "cli/query/moment.h"
#include "cli/view/numbers.h"
#include "common/base/clock.h"

#define ROWS_PER_SLOT 5

static const char *const headings[AMOUNT_COUNT] = { "CPU%", "WAIT%", "AWAITING", "ALLOC/s" };

static bool is_measured(const struct slots *slots, enum endpoint_amount kind)
{
	return metric_available(endpoint_amount_metrics[kind], slots->measured);
}

static void add_rate(struct grid *grid, enum endpoint_amount kind, double per_ns)
{
	if (per_ns == 0)
		grid_add(grid, STYLE_DIM, "-");
	else if (kind == AMOUNT_ALLOC)
		grid_add(grid, STYLE_PLAIN, units_bytes(per_ns * NS_PER_S).text);
	else if (kind == AMOUNT_AWAIT)
		grid_take(grid, STYLE_PLAIN, xasprintf("%.2f", per_ns));
	else
		grid_add(grid, STYLE_PLAIN, numbers_percent(per_ns).text);
}

bool endpoint_slots_draw(struct canvas *canvas, const struct endpoint_slots *parts,
			 const struct slots *slots)
{
	AUTO(grid_deinit) struct grid grid = { 0 };
	size_t rank = 0;
	bool is_cut = false;

	grid_add_column(&grid, (struct grid_column){ .heading = "TIME" });
	for (enum endpoint_amount kind = 0; kind < AMOUNT_COUNT; kind++) {
		struct grid_column column = { .right = true, .min_width = 6 };

		snprintf(column.heading, sizeof(column.heading), "%s", headings[kind]);
		if (is_measured(slots, kind))
			grid_add_column(&grid, column);
	}
	grid_add_column(&grid, (struct grid_column){ "ENDPOINT", .narrowest = 24 });
	VEC_EACH(part, &parts->all) {
		const struct slot *slot = &slots->all.items[slots_index(slots, part->start_ns)];

		rank = part != parts->all.items && part[-1].start_ns == part->start_ns ? rank + 1
										       : 0;
		if (rank >= ROWS_PER_SLOT && *part->endpoint) {
			is_cut = true;
			continue;
		}
		grid_add(&grid, STYLE_PLAIN, rank ? "" : moment_text(part->start_ns).text);
		for (enum endpoint_amount kind = 0; kind < AMOUNT_COUNT; kind++)
			if (is_measured(slots, kind))
				add_rate(&grid, kind,
					 part->amounts[kind] / (double)MAX(slot->recorded_ns, 1));
		grid_add(&grid, *part->endpoint ? STYLE_PLACE : STYLE_DIM,
			 *part->endpoint ? part->endpoint : NO_ENDPOINT);
	}
	grid_draw(&grid, canvas, GRID_NO_CURSOR);
	return is_cut;
}
