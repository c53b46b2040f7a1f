/* The methods that read history. */
#pragma once

#include "daemon/supervisor/api/call.h"

call_step_fn method_fetch, method_history;
