/* The methods Mark, OpenWindow and CloseWindow. A oneway call of any of them never waits. */
#pragma once

#include "daemon/supervisor/api/call.h"

call_step_fn method_mark, method_open_window, method_close_window;
