#include "daemon/ipc/control.h"

const char *const chunk_header_reasons[CHUNK_HEADER_REASONS] = {
	"torn", "overrun", "code_replaced", "unreadable", "stack_limit",
};

const char *const trigger_names[TRIGGER_COUNT] = {
	[TRIGGER_CPU_CLOCK] = "cpu-clock",
	[TRIGGER_TIMER] = "timer",
	[TRIGGER_NONBLOCKING] = "nonblocking",
	[TRIGGER_KERNEL] = "kernel",
};

const char *const trigger_choice_names[TRIGGER_CHOICE_COUNT] = {
	[CHOOSE_AUTO] = "auto",
	[CHOOSE_KERNEL] = "kernel",
	[CHOOSE_PTRACE] = "ptrace",
	[CHOOSE_TIMER] = "timer",
};
