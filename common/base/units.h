/* Numbers as people type and read them. A parser's error quotes the text and shows an example. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

MUST_CHECK bool units_parse_integer(const char *text, int64_t low, int64_t high, int64_t *out,
				    struct error *err);
/* "8597" or, as py-spy has it, "0x2195" */
MUST_CHECK bool units_parse_pid(const char *text, int32_t *out, struct error *err);
/* "2", "0.5%" or "10 %", as that number. It is never negative. */
MUST_CHECK bool units_parse_percent(const char *text, double *out, struct error *err);
/* "30" (seconds), "1.5s", "250ms", "5 min", "1h30m", "2 days"; but not "6M" */
MUST_CHECK bool units_parse_duration(const char *text, int64_t *out_ns, struct error *err);

/* "4096", "512K", "1.5 GiB", "2gb", all in powers of 1024 */
MUST_CHECK bool units_parse_bytes(const char *text, int64_t *out_bytes, struct error *err);

/* Returned by value, for printf("%s", units_bytes(n).text). */
struct short_text {
	char text[24];
};

/* "512B", "4.0K", "412M", in powers of 1024 */
struct short_text units_bytes(double bytes);
/* "250 ms", "4.0 s", "12 min", "3.5 h", "2.0 d" */
struct short_text units_duration(int64_t ns);
