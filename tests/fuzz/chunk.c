/* Any bytes are either refused, adding nothing, or give a profile that can be written and reread.
 */
#include "common/profile/chunk.h"
#include "tests/fuzz/harness.h"

#include <assert.h>
#include <string.h>
#include <zstd.h>

static bool recode(const void *data, size_t bytes, struct buffer *out)
{
	AUTO(profile_deinit) struct profile profile;

	profile_init(&profile);
	if (!chunk_decode(data, bytes, &profile, NULL)) {
		assert(intern_count(&profile.strings) == 1 && profile.rows.len == 0);
		return false;
	}
	chunk_encode(&profile, out);
	return true;
}

static void check(const void *data, size_t bytes)
{
	AUTO(buffer_deinit) struct buffer first = { 0 };
	AUTO(buffer_deinit) struct buffer second = { 0 };

	if (!recode(data, bytes, &first))
		return;
	if (!recode(first.data, first.len, &second) || first.len != second.len ||
	    memcmp(first.data, second.data, first.len) != 0)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	size_t bound = ZSTD_compressBound(bytes);
	AUTO(mem_release) void *wrapped = xcalloc(bound, 1);

	check(data, bytes);
	// Mutations seldom get past the checksum, so also take the input for what lies behind it.
	check(wrapped, ZSTD_compress(wrapped, bound, data, bytes, 1));
	return 0;
}
