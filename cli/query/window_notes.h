/* What a reader should know of the windows in an answer. */
#pragma once

#include "cli/query/answer.h"

/* Openings that are missing from the figures, or that have lost their names. */
void window_notes_warn(const struct answer *answer, note_vec *notes);
/* How exact the figures of a table by window are. */
void window_notes_qualify(const struct answer *answer, note_vec *notes);

/* Says that a recording had too many names. */
#define WINDOW_NOTE_OTHERS                                                                      \
	"a recording takes 10,000 names of windows an hour, and this had more: the rest count " \
	"as " WINDOW_OTHERS ". Leave ids out of the names"
