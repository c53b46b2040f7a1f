/*
 * pprof's gzipped protocol buffer. Messages that follow one another read as one, so each sample,
 * location and string goes out as a small Profile of its own.
 */
#include "cli/export/amount.h"
#include "cli/export/export.h"
#include "cli/query/facts.h"
#include "pprof.pb-c.h"

#include <zlib.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define ZLIB_MEMORY_LEVEL 8

struct writer {
	FILE *out;
	z_stream zip;
	const struct profile *profile;
	struct intern strings, functions, locations;
};

static void put_bytes(struct writer *writer, uint8_t *data, size_t bytes, int flush)
{
	uint8_t block[BUFSIZ];

	writer->zip.next_in = data;
	writer->zip.avail_in = (uInt)bytes;
	do {
		writer->zip.next_out = block;
		writer->zip.avail_out = sizeof(block);
		deflate(&writer->zip, flush);
		fwrite(block, 1, sizeof(block) - writer->zip.avail_out, writer->out);
	} while (!writer->zip.avail_out);
}

static void put_part(struct writer *writer, const Pprof__Profile *part)
{
	AUTO(mem_release) uint8_t *data = xcalloc(pprof__profile__get_packed_size(part) + 1, 1);

	put_bytes(writer, data, pprof__profile__pack(part, data), Z_NO_FLUSH);
}

/* pprof prints names to the terminal as they are, so they are made safe for that here. */
static int64_t add_string(struct writer *writer, const char *text)
{
	AUTO(mem_release) char *printable = text_printable(text);
	uint32_t known = intern_count(&writer->strings);
	uint32_t id = intern_add(&writer->strings, printable, strlen(printable));
	Pprof__Profile part = PPROF__PROFILE__INIT;

	part.n_string_table = 1;
	part.string_table = &printable;
	if (id == known)
		put_part(writer, &part);
	return id;
}

static uint64_t add_function(struct writer *writer, uint32_t function_id)
{
	const struct function *function = profile_function(writer->profile, function_id);
	uint32_t known = intern_count(&writer->functions);
	Pprof__Function message = PPROF__FUNCTION__INIT, *list = &message;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	message.id = intern_add(&writer->functions, &function_id, sizeof(function_id)) + 1;
	if (message.id <= known)
		return message.id;
	message.name = add_string(writer, profile_string(writer->profile, function->name));
	message.filename = add_string(writer, profile_string(writer->profile, function->file));
	message.start_line = function->first_line;
	part.n_function = 1;
	part.function = &list;
	put_part(writer, &part);
	return message.id;
}

static uint64_t add_location(struct writer *writer, const struct frame *frame)
{
	const int64_t key[] = { frame->function, frame->line };
	uint32_t known = intern_count(&writer->locations);
	Pprof__Location message = PPROF__LOCATION__INIT, *list = &message;
	Pprof__Line line = PPROF__LINE__INIT, *lines = &line;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	message.id = intern_add(&writer->locations, key, sizeof(key)) + 1;
	if (message.id <= known)
		return message.id;
	line.function_id = add_function(writer, frame->function);
	line.line = frame->line;
	message.n_line = part.n_location = 1;
	message.line = &lines;
	part.location = &list;
	put_part(writer, &part);
	return message.id;
}

static Pprof__Label make_label(struct writer *writer, const char *key, const char *text)
{
	Pprof__Label label = PPROF__LABEL__INIT;

	label.key = add_string(writer, key);
	label.str = add_string(writer, text);
	return label;
}

static void put_sample(struct writer *writer, const struct row *row, int64_t value)
{
	const struct profile *profile = writer->profile;
	const struct thread *thread = profile_thread(profile, row->thread);
	// As text, because pprof groups and filters by text labels only.
	AUTO(mem_release)
	char *pid = xasprintf("%d", profile_process(profile, thread->process)->pid);
	AUTO(mem_release) char *tid = xasprintf("%d", thread->tid);
	Pprof__Label labels[3], *label_list[] = { &labels[0], &labels[1], &labels[2] };
	Pprof__Sample sample = PPROF__SAMPLE__INIT, *list = &sample;
	Pprof__Profile part = PPROF__PROFILE__INIT;
	VEC(uint64_t) locations = { 0 };

	labels[0] = make_label(writer, "pid", pid);
	labels[1] = make_label(writer, "tid", tid);
	labels[2] = make_label(writer, "thread", profile_string(profile, thread->name));
	for (uint32_t id = row->stack; id != NO_CALLER; id = profile_stack(profile, id)->caller) {
		const struct frame *frame =
			profile_frame(profile, profile_stack(profile, id)->frame);

		vec_push(&locations, add_location(writer, frame));
	}
	sample.n_location_id = locations.len;
	sample.location_id = locations.items;
	sample.n_label = ARRAY_LEN(labels) - !thread->name;
	sample.label = label_list;
	sample.n_value = part.n_sample = 1;
	sample.value = &value;
	part.sample = &list;
	put_part(writer, &part);
	vec_deinit(&locations);
}

static void put_header(struct writer *writer, const struct answer *answer)
{
	metric_id metric = answer->query.sort;
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT, *types = &type;
	Pprof__Profile part = PPROF__PROFILE__INIT;
	AUTO(mem_release) int64_t *comments = xcalloc(answer->notes.len + 1, sizeof(*comments));

	type.type = add_string(writer, amount_name(metric).text);
	type.unit = add_string(writer, amount_unit(metric));
	VEC_EACH(note, &answer->notes)
		comments[part.n_comment++] = add_string(writer, *note);
	part.comment = comments;
	part.n_sample_type = 1;
	part.sample_type = &types;
	part.period_type = &type;
	part.period = metric_info(metric)->unit == UNIT_NS ? (int64_t)answer_sample_ns(answer) : 1;
	part.time_nanos = profile_extent(answer->whole).start_ns;
	part.duration_nanos = profile_duration_ns(answer->whole);
	put_part(writer, &part);
}

void pprof_write(FILE *out, const struct answer *answer)
{
	struct writer writer = { .out = out, .profile = answer->profile };

	// With these arguments it fails only for want of memory.
	if (deflateInit2(&writer.zip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
			 ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		abort();
	add_string(&writer, "");
	VEC_EACH(row, &answer->profile->rows) {
		uint64_t amount = amount_of(answer->query.sort, row);

		if (amount)
			put_sample(&writer, row, (int64_t)MIN(amount, INT64_MAX));
	}
	put_header(&writer, answer);
	put_bytes(&writer, NULL, 0, Z_FINISH);
	deflateEnd(&writer.zip);
	intern_deinit(&writer.strings);
	intern_deinit(&writer.functions);
	intern_deinit(&writer.locations);
}
