/* A tracemalloc dump. Whatever is accepted must add up, and make a chunk that can be read again. */
#include "cli/source/heapdump.h"
#include "common/profile/chunk.h"
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	AUTO(buffer_deinit) struct buffer encoded = { 0 };
	AUTO(profile_deinit) struct profile profile;
	AUTO(profile_deinit) struct profile copy;
	struct heapdump dump;
	struct error err;

	profile_init(&profile);
	profile_init(&copy);
	struct thread thread = { .process = profile_add_process(&profile, (struct process){ 0 }) };

	if (!heapdump_read(data, bytes, &profile, profile_add_thread(&profile, thread), &dump,
			   &err))
		return 0;
	profile.measured = COLUMN_BIT(COLUMN_LIVE) | COLUMN_BIT(COLUMN_LIVE_COUNT);
	chunk_encode(&profile, &encoded);
	if (!chunk_decode(encoded.data, encoded.len, &copy, &err))
		abort();
	VEC_EACH(row, &copy.rows) {
		dump.bytes -= row->values[COLUMN_LIVE];
		dump.blocks -= row->values[COLUMN_LIVE_COUNT];
	}
	if (dump.bytes || dump.blocks)
		abort();
	return 0;
}
