#include "cli/inquiry/heap_inquiry.h"

#include "cli/inquiry/selection.h"
#include "cli/query/evaluate.h"

#include <inttypes.h>
#include <math.h>

bool heap_inquiry_check(const struct profile *profile, const struct recording *recording,
			enum column_id needed, struct error *err)
{
	const char *name = recording->name;

	if (column_available(needed, profile->measured))
		return true;
	if (recording->is_dumps)
		return fail(err, ERR_UNSUPPORTED,
			    "tracemalloc dumps do not say which blocks were freed. Try: profctl "
			    "growth %s",
			    recording->file);
	if (recording->heap) {
		VEC_EACH(note, &recording->notes)
			if (**note && strstr(*note, "heap"))
				return fail(err, ERR_UNSUPPORTED, "%s has no heap samples: %s",
					    name, *note);
		return fail(err, ERR_UNAVAILABLE, "%s has no heap samples from that time%s", name,
			    recording_is_live(recording) ? " yet. Try again in a few seconds" : "");
	}
	if (recording_is_live(recording) && !recording->is_fleet)
		return fail(
			err, ERR_UNSUPPORTED,
			"the heap of %s is not sampled. Switch that on, without a restart: sudo "
			"profd attach --heap %" PRId64,
			name, recording->pid);
	return fail(err, ERR_UNSUPPORTED,
		    "the heap of %s was not sampled. Record it with: sudo profd attach --heap PID",
		    name);
}

bool heap_inquiry_load(struct inquiry *inquiry, struct query *query, enum column_id needed,
		       struct error *err)
{
	inquiry->source.step_ns = SOURCE_COARSEST_NS;
	return selection_load(&inquiry->source, query, &inquiry->profile, NULL, NULL, err) &&
	       heap_inquiry_check(&inquiry->profile, inquiry->source.recording, needed, err);
}

void heap_inquiry_answer(struct inquiry *inquiry, const struct query *query)
{
	struct answer *answer = &inquiry->answer;

	evaluate_query(answer, query, &inquiry->profile, inquiry->source.recording);
	if (!inquiry->profile.rows.len || answer->table.rows.len)
		answer_drop_emptiness(answer);
}

json_t *heap_inquiry_json(double amount)
{
	return json_integer(llround(CLAMP(amount, -0x1p62, 0x1p62)));
}
