/* What follows from the kind of error with which a tracer or an inspector refused a process. */
#pragma once

#include "common/base/error.h"

/* Whether it is a program that profd cannot sample, which may have started one that it can. */
static inline bool refusal_may_be_of_launcher(enum error_kind kind)
{
	return kind == ERR_NOT_PYTHON || kind == ERR_UNSUPPORTED;
}

/* The sentence that tells the user where to look next. It goes on from the refusal's own. */
static inline const char *refusal_advice(enum error_kind kind)
{
	return refusal_may_be_of_launcher(kind) || kind == ERR_NOT_FOUND ? ". See: profctl ps"
									 : ". See: profd doctor";
}
