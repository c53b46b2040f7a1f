/* The input is the items of one sample from the kernel, with its tick at the end. */
#include "daemon/collect/kernel/items.h"

#include "common/base/alloc.h"
#include "tests/fuzz/harness.h"

static void check_bounds(const struct stack_copy *copy)
{
	const struct code_copies *codes = &copy->codes;

	if (copy->walk->count > CAPTURE_MAX_FRAMES || copy->native_bytes > sizeof(copy->native) ||
	    copy->native_bytes % 8 || codes->used_bytes > sizeof(codes->data))
		abort();
	for (size_t i = 0; i < codes->count; i++)
		if ((char *)codes->blocks[i].data + codes->blocks[i].bytes >
		    codes->data + codes->used_bytes)
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	static const struct capture_plan plan = { .frame_owner = 1 };
	static struct stack_copy *copy;

	bytes -= bytes % 8;
	if (!items_tick(data, bytes))
		return 0;
	AUTO(mem_release) void *aligned = xmemdup(data, bytes);

	copy = copy ?: stack_copy_create();
	items_unpack(aligned, bytes, &plan, copy);
	check_bounds(copy);
	return 0;
}
