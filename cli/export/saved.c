/* Writes .profd files, whose layout is in common/profile/saved.h. */
#include "common/profile/saved.h"

#include "cli/export/envelope.h"
#include "cli/export/export.h"
#include "common/base/text.h"

#include <math.h>

static void put_record(FILE *out, enum saved_kind kind, struct span span, const void *payload,
		       size_t bytes)
{
	struct saved_record record = {
		.kind = kind,
		.bytes = (uint32_t)bytes,
		.span = span,
		.payload_check = saved_payload_check(payload, bytes),
	};

	record.record_check = saved_record_check(&record);
	fwrite(&record, sizeof(record), 1, out);
	fwrite(payload, 1, bytes, out);
}

void saved_begin(FILE *out)
{
	struct saved_header header = { .version = SAVED_VERSION };

	memcpy(header.magic, SAVED_MAGIC, sizeof(header.magic));
	fwrite(&header, sizeof(header), 1, out);
}

void saved_add_chunk(FILE *out, struct span span, const void *data, size_t bytes)
{
	put_record(out, SAVED_CHUNK, span, data, bytes);
}

static void count_bad_exits(json_t *recording, const struct profile *profile)
{
	uint64_t count = 0;
	int64_t last_ns = 0;

	VEC_EACH(death, &profile->deaths) {
		count += 1 + death->left_out;
		last_ns = MAX(last_ns, death->time_ns);
	}
	json_object_del(recording, "bad_exits");
	json_object_del(recording, "last_bad_exit_ns");
	if (count)
		json_object_update_new(recording,
				       json_pack("{s:I, s:I}", "bad_exits",
						 (json_int_t)MIN(count, INT64_MAX),
						 "last_bad_exit_ns", (json_int_t)last_ns));
}

void saved_end(FILE *out, const struct answer *answer)
{
	AUTO(recording_release)
	struct recording *copy = recording_adopt(json_deep_copy(answer->recording->json));
	json_t *recording = copy->json;
	struct span extent = profile_extent(answer->whole);

	VEC_EACH(process, &copy->processes)
		json_object_set_new(process->json, "alive", json_false());
	// The facts are to describe the file, which may hold only a part of the recording.
	json_object_set_new(recording, "state", json_string("saved"));
	json_object_set_new(recording, "samples", envelope_samples(answer->whole));
	count_bad_exits(recording, answer->whole);
	if (extent.end_ns) {
		json_object_set_new(recording, "start_ns", json_integer(extent.start_ns));
		json_object_set_new(recording, "end_ns", json_integer(extent.end_ns));
	}
	if (!isnan(answer_cost(answer)))
		json_object_set_new(recording, "cost", json_real(answer_cost(answer)));
	json_object_del(recording, "file");
	if (answer->query.period.since_ns || answer->query.period.window)
		json_object_del(recording, "launched");

	AUTO(mem_release) char *text = json_dumps(recording, JSON_COMPACT);

	put_record(out, SAVED_END, extent, text, strlen(text));
}
