#include "daemon/native/unwinder.h"

#include <string.h>

raddr_t unwinder_address(const struct unwinder *unwinder)
{
	return unwinder->registers.pc - (unwinder->depth > 0 && !unwinder->interrupted);
}

bool unwinder_read_stack(const struct unwinder *unwinder, raddr_t address, uint64_t *out)
{
	uint64_t at = address - unwinder->stack.address;

	if (at >= unwinder->stack.bytes || unwinder->stack.bytes - at < sizeof(*out))
		return false;
	memcpy(out, (const char *)unwinder->stack.data + at, sizeof(*out));
	return true;
}
