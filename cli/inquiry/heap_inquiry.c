#include "cli/inquiry/heap_inquiry.h"

#include "cli/inquiry/selection.h"
#include "cli/query/evaluate.h"
#include "cli/query/facts.h"

#include <inttypes.h>
#include <math.h>

bool heap_inquiry_check(const struct profile *profile, const json_t *recording,
			enum column_id needed, struct error *err)
{
	const char *name = fact_text(recording, "name");
	const json_t *note;
	size_t index;

	if (column_available(needed, profile->measured))
		return true;
	if (fact_is_dumps(recording))
		return fail(err, ERR_UNSUPPORTED,
			    "tracemalloc dumps do not say which blocks were freed. Try: profctl "
			    "growth %s",
			    fact_text(recording, "file"));
	if (json_is_true(json_object_get(recording, "heap"))) {
		json_array_foreach(json_object_get(recording, "notes"), index, note)
			if (json_is_string(note) && strstr(json_string_value(note), "heap"))
				return fail(err, ERR_UNSUPPORTED, "%s has no heap samples: %s",
					    name, json_string_value(note));
		return fail(err, ERR_UNAVAILABLE, "%s has no heap samples from that time%s", name,
			    fact_is_live(recording) ? " yet. Try again in a few seconds" : "");
	}
	if (fact_is_live(recording) && !json_object_get(recording, "fleet"))
		return fail(
			err, ERR_UNSUPPORTED,
			"the heap of %s is not sampled. Switch that on, without a restart: sudo "
			"profd attach --heap %" PRId64,
			name, fact_integer(recording, "pid"));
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
