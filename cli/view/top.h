/*
 * The state of `top`, what keys do to it (top.c) and how it looks (top_draw.c). It knows neither
 * the terminal nor where its data comes from.
 */
#pragma once

#include "cli/model/recording.h"
#include "cli/view/key.h"
#include "cli/view/listing.h"

/* The source screen. Its place is kept by name, since ids change with each new profile. */
struct top_source {
	char *file; /* NULL while the list is shown */
	char *function, *library;
	int32_t first_line, line;
	struct listing listing;
	struct table callers; /* of the function, largest first */
	struct viewport viewport;
};

struct top {
	struct query query; /* the filter's patterns are borrowed */
	int64_t window_ns;  /* what query.last_ns is when it is not 0 */
	bool frozen, helping, typing;
	bool has_endpoints; /* some were seen, so their key is worth a hint */
	struct buffer search;
	char *trouble; /* why the data is stale; or NULL */

	const struct profile *profile;
	const struct recording *recording;
	const struct leaks *leaks; /* the caller's to set, before top_set_data; or NULL */
	char *owner;		   /* what the filter's `owner` points to */
	struct code_cache code;
	struct answer answer;

	row_vec rows;
	struct viewport viewport;
	char *followed; /* names the row that the cursor keeps to; NULL keeps it at the top */
	struct top_source source;
};

/* `query.last_ns` is the window, or 0 for the period's bounds. */
void top_init(struct top *top, const struct query *query, struct code_cache code);
void top_deinit(struct top *top);

/* Must come before the others, and whenever the data changes. `trouble` may be NULL. */
void top_set_data(struct top *top, const struct profile *profile, const struct recording *recording,
		  const char *trouble);
/* False to quit. If query.last_ns or query.period has changed, the caller is to load that. */
bool top_press(struct top *top, int key);

/* What the callers of the source screen are ranked by. */
metric_id top_callers_metric(const struct top *top);

/* Draws exactly `height` lines, and scrolls so that the cursor is among them. */
void top_draw(struct top *top, struct canvas *canvas, size_t height);

#define TOP_CALLERS_MAX 5
#define TOP_WINDOW_NS (60 * NS_PER_S)
