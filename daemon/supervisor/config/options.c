#include "daemon/supervisor/config/options.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/proto/protocol.h"

#include <bsd/string.h>
#include <math.h>

#define PPM_PER_PERCENT 10000.0
#define DEFAULT_OVERHEAD_PPM 20000
#define DEFAULT_HEAP_INTERVAL_BYTES (128 * 1024)
#define DURATION_MAX_NS (INT64_C(100) * 365 * 86400 * NS_PER_S)
#define LABEL_KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

bool options_parse_switch(const char *text, bool *out, struct error *err)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

	for (size_t i = 0; i < ARRAY_LEN(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*out = i % 2;
			return true;
		}
	}
	return fail(err, ERR_USAGE, "\"%s\" is neither yes nor no", text);
}

bool options_parse_trigger(const char *text, enum trigger_choice *out, struct error *err)
{
	for (enum trigger_choice choice = 0; choice < TRIGGER_CHOICE_COUNT; choice++) {
		if (strcasecmp(text, trigger_choice_names[choice]) == 0) {
			*out = choice;
			return true;
		}
	}
	return fail(err, ERR_USAGE, "\"%s\" is not auto, kernel, ptrace or timer", text);
}

/* Each parser gives NULL on failure. */

static json_t *parse_text(const char *text, struct error *err)
{
	json_t *value = json_string(text);

	if (!value)
		error_set(err, ERR_USAGE, "\"%s\" is not valid UTF-8", text);
	return value;
}

static json_t *parse_label(const char *text, struct error *err)
{
	const char *equals = strchr(text, '=');
	json_t *label = NULL;

	if (equals) {
		size_t key_len = (size_t)(equals - text);

		while (key_len && text[key_len - 1] == ' ')
			key_len--;
		label = json_pack("{s%:s}", text, key_len, equals + 1 + strspn(equals + 1, " "));
	}
	if (!label)
		error_set(err, ERR_USAGE, "\"%s\" is not a label such as env=prod", text);
	return label;
}

static json_t *parse_rate(const char *text, struct error *err)
{
	AUTO(mem_release) char *number = xstrdup(text);
	size_t len = strlen(number);
	int64_t hz;

	if (len > 2 && strcasecmp(number + len - 2, "hz") == 0)
		number[len - 2] = '\0';
	return units_parse_integer(number, 1, RATE_MAX_HZ, &hz, err) ? json_integer(hz) : NULL;
}

static json_t *parse_duration(const char *text, struct error *err)
{
	int64_t ns;

	return units_parse_duration(text, &ns, err) ? json_integer(ns) : NULL;
}

static json_t *parse_bytes(const char *text, struct error *err)
{
	int64_t bytes;

	return units_parse_bytes(text, &bytes, err) ? json_integer(bytes) : NULL;
}

static json_t *parse_percent(const char *text, struct error *err)
{
	double percent;

	return units_parse_percent(text, &percent, err) ? json_real(percent) : NULL;
}

static json_t *parse_switch(const char *text, struct error *err)
{
	bool on;

	return options_parse_switch(text, &on, err) ? json_boolean(on) : NULL;
}

static json_t *parse_trigger(const char *text, struct error *err)
{
	enum trigger_choice choice;

	if (!options_parse_trigger(text, &choice, err))
		return NULL;
	return json_string(trigger_choice_names[choice]);
}

static bool check_name(const json_t *value, struct error *err)
{
	return naming_check(json_is_string(value) ? json_string_value(value) : "", err);
}

static bool check_labels(const json_t *labels, struct error *err)
{
	const char *key;
	json_t *value;

	if (!json_is_object(labels))
		return fail(err, ERR_USAGE, "labels must be an object");
	if (json_object_size(labels) > LABELS_MAX)
		return fail(err, ERR_LIMIT, "a recording has at most %d labels", LABELS_MAX);
	json_object_foreach((json_t *)labels, key, value) {
		if (!*key || key[strspn(key, LABEL_KEY_CHARACTERS)] || strlen(key) > NAME_MAX_BYTES)
			return fail(err, ERR_USAGE,
				    "a label's key has 1 to %d letters, digits, dots, dashes and "
				    "underscores, unlike \"%s\"",
				    NAME_MAX_BYTES, key);
		if (!json_is_string(value) || json_string_length(value) > LABEL_MAX_BYTES)
			return fail(err, ERR_USAGE, "the label %s must be text of at most %d bytes",
				    key, LABEL_MAX_BYTES);
	}
	return true;
}

static bool check_rate(const json_t *value, struct error *err)
{
	return (json_integer_value(value) >= 1 && json_integer_value(value) <= RATE_MAX_HZ) ||
	       fail(err, ERR_USAGE, "the rate must be a whole number from 1 to %d", RATE_MAX_HZ);
}

static bool check_duration(const json_t *value, struct error *err)
{
	return (json_integer_value(value) > 0 && json_integer_value(value) <= DURATION_MAX_NS) ||
	       fail(err, ERR_USAGE, "a duration must be above zero; leave it out for no limit");
}

static bool check_interval(const json_t *value, struct error *err)
{
	return (json_integer_value(value) >= HEAP_INTERVAL_MIN_BYTES &&
		json_integer_value(value) <= HEAP_INTERVAL_MAX_BYTES) ||
	       fail(err, ERR_USAGE, "the heap's sampling interval must be from 1K to 1G");
}

static bool check_percent(const json_t *value, struct error *err)
{
	double percent = json_is_number(value) ? json_number_value(value) : -1;

	return (percent >= 0 && percent <= 100) ||
	       fail(err, ERR_USAGE, "the overhead must be from 0 (no cap) to 100 percent");
}

static bool check_switch(const json_t *value, struct error *err)
{
	return json_is_boolean(value) || fail(err, ERR_USAGE, "a switch must be true or false");
}

static bool check_trigger(const json_t *value, struct error *err)
{
	const char *text = json_string_value(value);

	for (size_t i = 0; text && i < TRIGGER_CHOICE_COUNT; i++)
		if (text_equal(text, trigger_choice_names[i]))
			return true;
	return fail(err, ERR_USAGE, "the trigger must be auto, kernel, ptrace or timer");
}

static const struct setting {
	const char *key, *json_key;
	json_t *(*parse)(const char *text, struct error *err);
	bool (*check)(const json_t *value, struct error *err);
} settings[] = {
	{ "name", "name", parse_text, check_name },
	{ "label", "labels", parse_label, check_labels },
	{ "rate", "rate_hz", parse_rate, check_rate },
	{ "duration", "duration_ns", parse_duration, check_duration },
	{ "max-overhead", "max_overhead_percent", parse_percent, check_percent },
	{ "nonblocking", "nonblocking", parse_switch, check_switch },
	{ "children", "children", parse_switch, check_switch },
	{ "endpoints", "endpoints", parse_switch, check_switch },
	{ "trigger", "trigger", parse_trigger, check_trigger },
	{ "native", "native", parse_switch, check_switch },
	{ "timeline", "timeline", parse_switch, check_switch },
	{ "heap", "heap", parse_switch, check_switch },
	{ "heap-interval", "heap_interval_bytes", parse_bytes, check_interval },
};

bool options_parse(json_t *changes, const char *key, const char *text, struct error *err)
{
	for (const struct setting *it = settings; it < settings + ARRAY_LEN(settings); it++) {
		if (!text_equal(key, it->key))
			continue;
		AUTO(json_release) json_t *value = it->parse(text, err);

		if (json_is_object(value))
			json_object_update_missing(value, json_object_get(changes, it->json_key));
		if (!value || !it->check(value, err))
			return false;
		json_object_set(changes, it->json_key, value);
		return true;
	}
	return fail(err, ERR_NOT_FOUND, "there is no such setting");
}

bool options_check(const json_t *changes, struct error *err)
{
	const char *key;
	json_t *value;

	json_object_foreach((json_t *)changes, key, value) {
		size_t i = 0;

		while (i < ARRAY_LEN(settings) && !text_equal(key, settings[i].json_key))
			i++;
		if (i == ARRAY_LEN(settings))
			return fail(err, ERR_UNSUPPORTED, "this daemon has no option \"%s\"", key);
		if (!settings[i].check(value, err))
			return false;
	}
	return true;
}

void options_init(struct options *options, uint32_t rate_hz, enum trigger_choice trigger_choice)
{
	*options = (struct options){ .labels = json_object(),
				     .rate_hz = rate_hz,
				     .max_overhead_ppm = DEFAULT_OVERHEAD_PPM,
				     .heap_interval_bytes = DEFAULT_HEAP_INTERVAL_BYTES,
				     .children = true,
				     .endpoints = true,
				     .trigger_choice = trigger_choice };
}

void options_deinit(struct options *options)
{
	json_decref(options->labels);
	options->labels = NULL;
}

void options_apply(struct options *options, const json_t *changes)
{
	json_t *value;

	if ((value = json_object_get(changes, "name")))
		strlcpy(options->name, json_string_value(value), sizeof(options->name));
	if ((value = json_object_get(changes, "labels")))
		json_object_update(options->labels, value);
	if ((value = json_object_get(changes, "rate_hz")))
		options->rate_hz = (uint32_t)json_integer_value(value);
	if ((value = json_object_get(changes, "max_overhead_percent"))) {
		double percent = json_number_value(value);

		// A tiny cap must not round to none.
		options->max_overhead_ppm =
			(uint32_t)MAX(lround(percent * PPM_PER_PERCENT), percent > 0);
	}
	if ((value = json_object_get(changes, "nonblocking")))
		options->nonblocking = json_is_true(value);
	if ((value = json_object_get(changes, "children")))
		options->children = json_is_true(value);
	if ((value = json_object_get(changes, "endpoints")))
		options->endpoints = json_is_true(value);
	if ((value = json_object_get(changes, "trigger")))
		for (enum trigger_choice choice = 0; choice < TRIGGER_CHOICE_COUNT; choice++)
			if (text_equal(json_string_value(value), trigger_choice_names[choice]))
				options->trigger_choice = choice;
	if ((value = json_object_get(changes, "native")))
		options->native = json_is_true(value);
	if ((value = json_object_get(changes, "timeline")))
		options->timeline = json_is_true(value);
	if ((value = json_object_get(changes, "heap")))
		options->heap = json_is_true(value);
	if ((value = json_object_get(changes, "heap_interval_bytes")))
		options->heap_interval_bytes = (uint32_t)json_integer_value(value);
}

int64_t options_duration_ns(const json_t *changes)
{
	return json_integer_value(json_object_get(changes, "duration_ns"));
}

json_t *options_to_json(const struct options *options)
{
	return json_pack("{s:O, s:i, s:f, s:b, s:b, s:b, s:s, s:b, s:b, s:b, s:i}", "labels",
			 options->labels, "rate_hz", (int)options->rate_hz, "max_overhead_percent",
			 options->max_overhead_ppm / PPM_PER_PERCENT, "nonblocking",
			 options->nonblocking, "children", options->children, "endpoints",
			 options->endpoints, "trigger",
			 trigger_choice_names[options->trigger_choice], "native", options->native,
			 "timeline", options->timeline, "heap", options->heap,
			 "heap_interval_bytes", (int)options->heap_interval_bytes);
}
