/*
 * How a recording is made. Flags, rules, requests and the store all say it the same way: as a JSON
 * object of changes, which leaves alone what it does not name.
 */
#pragma once

#include "common/base/error.h"
#include "daemon/ipc/control.h"
#include "daemon/supervisor/process/naming.h"

#include <jansson.h>
#include <stdint.h>

#define LABELS_MAX 32
#define LABEL_MAX_BYTES 256

#define ATTACH_RATE_HZ 99
#define RULE_RATE_HZ 19

struct options {
	char name[NAME_MAX_BYTES + 1];
	json_t *labels;
	uint32_t rate_hz, max_overhead_ppm;
	uint32_t heap_interval_bytes;
	enum trigger_choice trigger_choice;
	bool nonblocking, children, endpoints, native, timeline, heap;
};

void options_init(struct options *options, uint32_t rate_hz, enum trigger_choice trigger_choice);
void options_deinit(struct options *options);

/* Adds a setting as people type it ("rate", "500") to `changes`. ERR_NOT_FOUND for another key. */
MUST_CHECK bool options_parse(json_t *changes, const char *key, const char *text,
			      struct error *err);
MUST_CHECK bool options_check(const json_t *changes, struct error *err);
/* `changes` must have passed the check, or be NULL. */
void options_apply(struct options *options, const json_t *changes);
/* A duration counts from when it is asked for, so it is no part of `struct options`. 0 if none. */
int64_t options_duration_ns(const json_t *changes);
json_t *options_to_json(const struct options *options);

MUST_CHECK bool options_parse_switch(const char *text, bool *out, struct error *err);
MUST_CHECK bool options_parse_trigger(const char *text, enum trigger_choice *out,
				      struct error *err);
