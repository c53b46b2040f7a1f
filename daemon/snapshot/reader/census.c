#include "daemon/snapshot/reader/census.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <xxhash.h>

/* Leaves time to answer before the reader is killed. */
#define WALK_MAX_NS (100 * NS_PER_S)
/* Of the answer's 16 MiB, with each byte of a name reckoned at its longest escape. */
#define ROWS_MAX_BYTES ((size_t)12 << 20)
#define ROW_FRAME_BYTES 120
#define ESCAPE_MAX_BYTES 6

static json_t *row_of(const char *type, struct census_sums sums)
{
	return json_pack("{s:o, s:I, s:I, s:I}", "type", snapshot_text(type), "count",
			 (json_int_t)sums.count, "bytes", (json_int_t)MIN(sums.bytes, INT64_MAX),
			 "tracked_count", (json_int_t)sums.tracked);
}

static json_t *rows_of(const struct census *census)
{
	json_t *rows = json_array();
	struct census_sums rest = { 0 };
	size_t bytes = 0;

	VEC_EACH(row, &census->rows) {
		bytes += ROW_FRAME_BYTES + ESCAPE_MAX_BYTES * strlen(row->type);
		if (bytes <= ROWS_MAX_BYTES)
			json_array_append_new(rows, row_of(row->type, row->sums));
		else
			census_sums_add(&rest, row->sums);
	}
	if (rest.count)
		json_array_append_new(rows, row_of("[other types]", rest));
	return rows;
}

/* Tells this run of a program from a later one under the same pid: an exec moves the vDSO. */
static json_t *identity_of(const struct image *image)
{
	raddr_t places[] = { image->python.runtime, 0 };

	VEC_EACH(module, &image->modules)
		if (text_equal(module->path, "[vdso]"))
			places[1] = module->first.start;
	return json_sprintf("%016" PRIx64, XXH3_64bits(places, sizeof(places)));
}

void census_describe_walk(const struct image *image, const struct census *census, bool running,
			  int64_t took_ns, json_t *answer)
{
	json_object_update_new(
		answer, json_pack("{s:o, s:f, s:I, s:I, s:b, s:b, s:b}", "identity",
				  identity_of(image), "duration_s", (double)took_ns / NS_PER_S,
				  "read_bytes", (json_int_t)census->read_bytes, "doubtful_bytes",
				  (json_int_t)census->doubtful_bytes, "running", running, "guessed",
				  census->guessed, "unfinished", census->unfinished));
	if (!census->guessed)
		json_object_set_new(answer, "allocated_bytes",
				    json_integer((json_int_t)census->allocated_bytes));
}

bool census_answer(struct snapshot *snapshot, json_t *answer, struct error *err)
{
	struct image *image = snapshot->image;
	struct objects objects = image_objects(image);
	AUTO(fd_release) int pagemap = channel_open_pagemap(image->channel, image->id);
	AUTO(census_deinit) struct census census = { 0 };
	survey before = { 0 }, after = { 0 };
	bool ok = snapshot_survey(snapshot, &before, err);
	int64_t start_ns = clock_monotonic_ns();

	ok = ok && census_take(&objects, (struct census_files){ image->maps_fd, pagemap },
			       start_ns + WALK_MAX_NS, &census, err);
	int64_t took_ns = clock_monotonic_ns() - start_ns;
	bool still =
		ok && snapshot_survey(snapshot, &after, NULL) && survey_was_still(&before, &after);

	vec_deinit(&before);
	vec_deinit(&after);
	if (!ok)
		return false;
	json_object_set_new(answer, "rows", rows_of(&census));
	census_describe_walk(image, &census, !still, took_ns, answer);
	return true;
}
