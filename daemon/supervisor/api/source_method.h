/* The method Source: the kept text of one file, for those who may see it. */
#pragma once

#include "daemon/supervisor/api/call.h"

call_step_fn method_source;
