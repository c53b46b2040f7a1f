#include "cli/model/kept_source.h"

#include <stddef.h>
#include <zstd.h>

#define TEXT_MAX_BYTES (2 << 20)
#define VERSIONS_MAX_BYTES ((size_t)256 << 20)

static const struct shape_member run_shape[] = {
	{ SHAPE_VALUE(kept_run, pid) },
	{ SHAPE_VALUE(kept_run, start_ns) },
	{ SHAPE_VALUE(kept_run, first_line), .optional = true },
	{ SHAPE_VALUE(kept_run, last_line), .optional = true },
	{ 0 },
};

static const struct shape_member version_shape[] = {
	{ SHAPE_VEC(kept_version, processes, run_shape) },
	{ SHAPE_VEC(kept_version, doubts, run_shape) },
	{ 0 },
};

bool kept_version_add(kept_version_vec *versions, const json_t *part, const void *data,
		      size_t bytes, struct error *err)
{
	unsigned long long text_bytes = ZSTD_getFrameContentSize(data, bytes);
	size_t all_bytes = 0;

	VEC_EACH(earlier, versions)
		all_bytes += earlier->text.len;
	if (text_bytes > TEXT_MAX_BYTES || all_bytes > VERSIONS_MAX_BYTES)
		return fail(err, ERR_INVALID, "the kept text is damaged or too large");
	vec_push(versions, (struct kept_version){ 0 });
	struct kept_version *version = &versions->items[versions->len - 1];

	if (ZSTD_decompress(buffer_extend(&version->text, text_bytes), text_bytes, data, bytes) !=
	    text_bytes)
		return fail(err, ERR_INVALID, "the kept text is damaged");
	return shape_decode(version_shape, part ? (json_t *)part : json_null(), version,
			    &version->memory, err);
}

void kept_version_vec_deinit(kept_version_vec *versions)
{
	VEC_EACH(version, versions) {
		shape_memory_deinit(&version->memory);
		buffer_deinit(&version->text);
	}
	vec_deinit(versions);
}
