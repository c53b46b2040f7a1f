/* The first two bytes choose the version and the length of the code; the rest is its line table. */
#include "daemon/python/lines.h"

#include "common/base/alloc.h"
#include "tests/fuzz/harness.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	if (bytes < 2)
		return 0;
	size_t units = (size_t)data[1] * 4;
	AUTO(mem_release) int32_t *lines = xcalloc(units, sizeof(*lines));

	memset(lines, 0xff, units * sizeof(*lines));
	lines_decode(8U + data[0] % 8, data + 2, bytes - 2, data[0] & 0x80 ? INT32_MAX : 1, lines,
		     units);
	for (size_t i = 0; i < units; i++)
		if (lines[i] < 0)
			abort();
	return 0;
}
