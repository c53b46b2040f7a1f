#include "cli/query/window_notes.h"

#include "cli/query/moment.h"

#include <inttypes.h>

#define NOTEWORTHY_LATE_PARTS 20

static bool lacks_old_openings(const struct answer *answer)
{
	const struct recording *recording = answer->recording;

	// The openings that are left out are older than any that is listed.
	return recording->windows.len && !recording->windows.items[0].summed &&
	       recording->windows_since_ns > profile_extent(answer->whole).start_ns &&
	       recording->windows_since_ns <= recording->windows.items[0].end_ns;
}

void window_notes_warn(const struct answer *answer, note_vec *notes)
{
	const struct profile *whole = answer->whole;
	bool has_others = false;
	uint64_t lost = 0, late = 0, counted = 0;

	if (answer->query.by != BY_WINDOW && !answer->query.period.window)
		return;
	VEC_EACH(sum, &whole->window_sums) {
		const char *name = profile_string(whole, sum->name);

		has_others |= text_equal(name, WINDOW_OTHERS);
		*(text_equal(name, WINDOW_LOST)	  ? &lost
		  : text_equal(name, WINDOW_LATE) ? &late
						  : &counted) += sum->closed.count;
	}
	if (has_others)
		vec_push(notes, xstrdup(WINDOW_NOTE_OTHERS));
	if (lost)
		vec_push(notes,
			 xasprintf("%" PRIu64 " openings of windows came faster than the daemon "
				   "could take them, and are left out",
				   lost));
	if (late > counted / NOTEWORTHY_LATE_PARTS)
		vec_push(notes, xasprintf("the daemon heard late of %" PRIu64
					  " openings of windows, so some of their samples may lie "
					  "outside them",
					  late));
	if (lacks_old_openings(answer))
		vec_push(notes,
			 xasprintf("an older profd did not keep every window that closed before "
				   "%s, so counts and durations are wrong until then",
				   moment_text(answer->recording->windows_since_ns).text));
}

void window_notes_qualify(const struct answer *answer, note_vec *notes)
{
	if (answer->query.by != BY_WINDOW)
		return;
	if (answer->table.profile->window_sums.len)
		vec_push(notes,
			 xasprintf("CPU time is sampled; COUNT, WALL/EACH and MAX are measured, "
				   "and P50 and P99 are within %.1f%%",
				   100 * HISTOGRAM_ERROR));
	else
		vec_push(notes, xstrdup("no window was opened. See: man profd-python"));
}
