/*
 * The trigger of WAY_TIMER, and of any thread that can have no perf clock. Each poll that finds the
 * thread running takes a sample, which weighs all the CPU time since the last.
 */
#pragma once

#include "daemon/collect/model/trigger.h"

extern const struct trigger_ops timer_trigger;
