/* What unwinding gets from the code itself. Each processor has its own guess_ARCH.c. */
#pragma once

#include "daemon/native/rule.h"
#include "daemon/native/unwinder.h"

/* For code without tables. Its `cfa` has BASE_NONE if nothing looks right. */
struct frame_rule guess_rule(const struct unwinder *unwinder, const struct module *module);
/* For a rule that needs the frame pointer, which the kernel does not show of a sleeper; or 0. */
raddr_t guess_fp(const struct unwinder *unwinder, const struct frame_rule *rule, raddr_t function);
