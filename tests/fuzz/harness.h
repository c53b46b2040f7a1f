/* What a harness defines. libFuzzer calls it, and so does replay.c. It aborts on a fault. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);
