/* What containerd sends: whatever it holds, a reply is a part of it, and more bytes change nothing.
 */
#include "tests/fuzz/harness.h"

#include "common/container/grpc.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	AUTO(buffer_deinit) struct buffer early = { 0 };
	AUTO(buffer_deinit) struct buffer reply = { 0 };
	struct error err;
	bool had_reply = grpc_parse(data, bytes / 2, &early, &err);
	bool has_reply = grpc_parse(data, bytes, &reply, &err);

	if (reply.len > bytes || (had_reply && (!has_reply || early.len != reply.len)))
		abort();
	return 0;
}
