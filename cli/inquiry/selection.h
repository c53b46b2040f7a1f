/* Reads the chunks of a source that a query's period takes. */
#pragma once

#include "cli/query/answer.h"
#include "cli/source/source.h"

/*
 * Resolves the period, and gives each of its chunks in turn. If a time was typed and nothing was
 * recorded then, the error says when something was.
 */
MUST_CHECK bool selection_read(struct source *source, struct query *query, piece_fn *on_piece,
			       void *context, struct error *err);

/* Adds them, with the period's marks and windows, to a profile. `on_piece` may be NULL. */
MUST_CHECK bool selection_load(struct source *source, struct query *query, struct profile *into,
			       piece_fn *on_piece, void *context, struct error *err);
