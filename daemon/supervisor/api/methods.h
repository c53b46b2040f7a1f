/* The methods that list, reset, pause and end recordings. */
#pragma once

#include "daemon/supervisor/api/call.h"

call_step_fn method_list, method_reset, method_wait, method_detach, method_pause, method_resume,
	method_stop;

/* This step replies once sampling runs again, or has had its time to. */
call_step_fn reply_when_settled;
