/*
 * pprof's gzipped protocol buffer. Messages that follow one another read as one, so each sample,
 * location and string goes out as a small Profile of its own.
 */
#include "cli/export/amount.h"
#include "cli/export/export.h"
#include "cli/query/footprint.h"
#include "pprof.pb-c.h"

#include <xxhash.h>
#include <zlib.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define ZLIB_MEMORY_LEVEL 8
#define MAPPING_ID 1
#define ADDRESS_LIMIT (UINT64_C(1) << 62)

/* The sample types of Go's heap profiles, in their order. Scrapers look for these names. */
static const struct {
	metric_id metric;
	const char *name;
} heap_types[] = {
	{ COLUMN_ALLOC_COUNT, "alloc_objects" },
	{ COLUMN_ALLOC, "alloc_space" },
	{ COLUMN_LIVE_COUNT, "inuse_objects" },
	{ COLUMN_LIVE, "inuse_space" },
};

typedef VEC(Pprof__Label) label_vec;

struct writer {
	FILE *out;
	z_stream zip;
	const struct profile *profile;
	struct pprof_style style;
	struct intern strings, functions, locations;
	metric_id types[METRIC_COUNT];
	size_t type_count;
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
	message.filename =
		add_string(writer, profile_string(writer->profile, function_home(function)));
	message.start_line = function->first_line;
	part.n_function = 1;
	part.function = &list;
	put_part(writer, &part);
	return message.id;
}

/* Scrapers that take one profile from the next know a location only by its address. */
static uint64_t address_of(const struct profile *profile, const struct frame *frame)
{
	const struct function *function = profile_function(profile, frame->function);
	AUTO(mem_release)
	char *place = xasprintf("%s\n%s\n%d\n%d", profile_string(profile, function_home(function)),
				profile_string(profile, function->name), function->first_line,
				frame->line);

	return 1 + XXH64(place, strlen(place), 0) % (ADDRESS_LIMIT - 1);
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
	message.mapping_id = MAPPING_ID;
	message.address = address_of(writer->profile, frame);
	line.function_id = add_function(writer, frame->function);
	line.line = frame->line;
	message.n_line = part.n_location = 1;
	message.line = &lines;
	part.location = &list;
	put_part(writer, &part);
	return message.id;
}

/* As text, because pprof groups and filters by text labels only. An empty one is left out. */
static void add_label(struct writer *writer, label_vec *labels, const char *key, const char *text)
{
	Pprof__Label label = PPROF__LABEL__INIT;

	if (!*text)
		return;
	label.key = add_string(writer, key);
	label.str = add_string(writer, text);
	vec_push(labels, label);
}

static void add_labels(struct writer *writer, label_vec *labels, const struct thread *thread)
{
	const struct profile *profile = writer->profile;
	const struct process *process = profile_process(profile, thread->process);
	AUTO(mem_release) char *pid = xasprintf("%d", process->pid);
	AUTO(mem_release) char *tid = xasprintf("%d", thread->tid);
	AUTO(mem_release) char *pairs = xstrdup(profile_string(profile, process->labels));

	if (writer->style.thread_labels) {
		add_label(writer, labels, "pid", pid);
		add_label(writer, labels, "tid", tid);
		add_label(writer, labels, "thread", profile_string(profile, thread->name));
		add_label(writer, labels, "task", profile_string(profile, thread->task));
	}
	add_label(writer, labels, "endpoint", profile_string(profile, thread->endpoint));
	add_label(writer, labels, "host", profile_string(profile, process->host));
	for (char *rest = pairs, *value; (value = strsep(&rest, "\n"));) {
		const char *key = strsep(&value, "=");

		if (value && *key)
			add_label(writer, labels, key, value);
	}
}

static void put_sample(struct writer *writer, const struct row *row, int64_t *values)
{
	const struct profile *profile = writer->profile;
	Pprof__Sample sample = PPROF__SAMPLE__INIT, *list = &sample;
	Pprof__Profile part = PPROF__PROFILE__INIT;
	VEC(Pprof__Label *) label_list = { 0 };
	VEC(uint64_t) locations = { 0 };
	label_vec labels = { 0 };

	add_labels(writer, &labels, profile_thread(profile, row->thread));
	VEC_EACH(label, &labels)
		vec_push(&label_list, label);
	for (uint32_t id = row->stack; id != NO_CALLER; id = profile_stack(profile, id)->caller) {
		const struct frame *frame =
			profile_frame(profile, profile_stack(profile, id)->frame);

		vec_push(&locations, add_location(writer, frame));
	}
	sample.n_location_id = locations.len;
	sample.location_id = locations.items;
	sample.n_label = label_list.len;
	sample.label = label_list.items;
	sample.n_value = writer->type_count;
	sample.value = values;
	part.n_sample = 1;
	part.sample = &list;
	put_part(writer, &part);
	vec_deinit(&locations);
	vec_deinit(&label_list);
	vec_deinit(&labels);
}

static void put_row(struct writer *writer, const struct row *row)
{
	int64_t values[METRIC_COUNT];
	bool any = false;

	for (size_t i = 0; i < writer->type_count; i++) {
		uint64_t amount = amount_of(writer->types[i], row);

		values[i] = (int64_t)MIN(amount, INT64_MAX);
		any |= amount > 0;
	}
	if (any)
		put_sample(writer, row, values);
}

/* NULL unless the metric, or its own part, is one of Go's. */
static const char *heap_type_name(metric_id metric)
{
	for (size_t i = 0; i < ARRAY_LEN(heap_types); i++)
		if (metric_with_callees(heap_types[i].metric) == metric_with_callees(metric))
			return heap_types[i].name;
	return NULL;
}

/* A column alone; Go's four for one of them; and with no column asked for, all that have data. */
static void choose_types(struct writer *writer, const struct answer *answer)
{
	metric_id first = answer->query.sort;
	bool as_go = heap_type_name(first), all = answer->sort_by_mode;

	if (!as_go)
		writer->types[writer->type_count++] = first;
	for (size_t i = 0; i < ARRAY_LEN(heap_types); i++)
		if (as_go ||
		    (all && metric_available(heap_types[i].metric, answer->profile->measured)))
			writer->types[writer->type_count++] = heap_types[i].metric;
	for (metric_id metric = COLUMN_PYTHON; all && metric < STORED_COLUMN_COUNT; metric++)
		if (metric != first && columns[metric].heading && metric_adds_up(metric) &&
		    !heap_type_name(metric) && answer->table.sums.total[metric])
			writer->types[writer->type_count++] = metric;
}

static Pprof__ValueType make_type(struct writer *writer, const char *name, const char *unit)
{
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

	type.type = add_string(writer, name);
	type.unit = add_string(writer, unit);
	return type;
}

static Pprof__ValueType type_of(struct writer *writer, metric_id metric)
{
	struct short_text name = amount_name(metric);

	return make_type(writer, heap_type_name(metric) ?: name.text, amount_unit(metric));
}

static void put_header(struct writer *writer, const struct answer *answer)
{
	metric_id metric = answer->query.sort;
	Pprof__ValueType types[METRIC_COUNT], *list[METRIC_COUNT], period = type_of(writer, metric);
	Pprof__Profile part = PPROF__PROFILE__INIT;
	AUTO(mem_release) int64_t *comments = xcalloc(answer->notes.len + 1, sizeof(*comments));

	for (size_t i = 0; i < writer->type_count; i++) {
		types[i] = type_of(writer, writer->types[i]);
		list[i] = &types[i];
	}
	VEC_EACH(note, &answer->notes)
		comments[part.n_comment++] = add_string(writer, *note);
	part.comment = comments;
	part.n_sample_type = writer->type_count;
	part.sample_type = list;
	part.default_sample_type = writer->type_count > 1 ? period.type : 0;
	part.period_type = &period;
	part.period = metric_info(metric)->unit == UNIT_NS ? (int64_t)answer_sample_ns(answer) : 1;
	if (heap_type_name(metric)) {
		uint64_t interval_bytes = footprint_of(answer->whole).interval_bytes;

		period = make_type(writer, "space", "bytes");
		part.period = (int64_t)CLAMP(interval_bytes, 1, INT64_MAX);
	}
	part.time_nanos = writer->style.time_ns;
	part.duration_nanos = writer->style.duration_ns;
	put_part(writer, &part);
}

static void put_mapping(struct writer *writer)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT, *list = &mapping;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	mapping.id = MAPPING_ID;
	mapping.memory_limit = ADDRESS_LIMIT;
	mapping.has_functions = mapping.has_filenames = true;
	mapping.has_line_numbers = mapping.has_inline_frames = true;
	part.n_mapping = 1;
	part.mapping = &list;
	put_part(writer, &part);
}

void pprof_write(FILE *out, const struct answer *answer)
{
	pprof_write_as(out, answer,
		       (struct pprof_style){ profile_extent(answer->whole).start_ns,
					     profile_duration_ns(answer->whole),
					     .thread_labels = true });
}

void pprof_write_as(FILE *out, const struct answer *answer, struct pprof_style style)
{
	struct writer writer = { .out = out, .profile = answer->profile, .style = style };

	// With these arguments it fails only for want of memory.
	if (deflateInit2(&writer.zip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
			 ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		alloc_exhausted();
	add_string(&writer, "");
	put_mapping(&writer);
	choose_types(&writer, answer);
	VEC_EACH(row, &answer->profile->rows)
		put_row(&writer, row);
	put_header(&writer, answer);
	put_bytes(&writer, NULL, 0, Z_FINISH);
	deflateEnd(&writer.zip);
	intern_deinit(&writer.strings);
	intern_deinit(&writer.functions);
	intern_deinit(&writer.locations);
}
