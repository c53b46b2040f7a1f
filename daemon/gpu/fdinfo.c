#include "daemon/gpu/fdinfo.h"

#include "common/base/text.h"

#include <ctype.h>
#include <stdio.h>

#define LINE_BYTES 128

/* Drivers give memory under up to three keys. The first of these that one has is used. */
static const char *const memory_keys[] = { "drm-resident-", "drm-memory-", "drm-total-" };

static const struct engine_key {
	const char *prefix;
	size_t offset;
} engine_keys[] = {
	// In this order, since one prefix may start with another.
	{ "drm-engine-capacity-", offsetof(struct fdinfo_engine, capacity) },
	{ "drm-engine-", offsetof(struct fdinfo_engine, busy_ns) },
	{ "drm-cycles-", offsetof(struct fdinfo_engine, cycles) },
	{ "drm-total-cycles-", offsetof(struct fdinfo_engine, total_cycles) },
};

struct memory_sum {
	bool seen, has_own;
	uint64_t own_bytes, host_bytes;
};

struct parser {
	struct fdinfo info;
	struct memory_sum memory[ARRAY_LEN(memory_keys)];
	bool has_client;
};

static bool parse_number(const char *text, uint64_t *out)
{
	char *unit;

	if (!isdigit((uint8_t)*text))
		return false;
	uint64_t number = strtoull(text, &unit, 10);

	unit += strspn(unit, " \t");
	uint64_t scale = text_equal(unit, "KiB") ? 1 << 10 : text_equal(unit, "MiB") ? 1 << 20 : 1;

	return number != UINT64_MAX && !__builtin_mul_overflow(number, scale, out);
}

static size_t find_engine(const struct fdinfo *info, const char *name)
{
	size_t index = 0;

	while (index < info->engine_count && !text_equal(info->engines[index].name, name))
		index++;
	return index;
}

static void set_engine(struct fdinfo *info, const char *name, size_t offset, uint64_t value)
{
	size_t index = find_engine(info, name);

	if (index == FDINFO_MAX_ENGINES || strlen(name) >= FDINFO_NAME_BYTES)
		return;
	memcpy(info->engines[index].name, name, strlen(name) + 1);
	memcpy((char *)&info->engines[index] + offset, &value, sizeof(value));
	info->engine_count = MAX(info->engine_count, index + 1);
}

static void add_memory(struct memory_sum *sum, const char *region, uint64_t bytes)
{
	bool own = text_starts_with(region, "vram") || text_starts_with(region, "local");

	sum->seen = true;
	sum->has_own |= own;
	*(own ? &sum->own_bytes : &sum->host_bytes) += bytes;
}

static void parse_pair(struct parser *parser, const char *key, const char *text)
{
	struct fdinfo *info = &parser->info;
	uint64_t value;

	if (text_equal(key, "drm-pdev") || (text_equal(key, "drm-driver") && !info->device[0]))
		snprintf(info->device, sizeof(info->device), "%.*s", FDINFO_NAME_BYTES - 1, text);
	if (!parse_number(text, &value))
		return;
	if (text_equal(key, "drm-client-id")) {
		info->client_id = value;
		parser->has_client = true;
	}
	for (size_t i = 0; i < ARRAY_LEN(engine_keys); i++) {
		if (text_starts_with(key, engine_keys[i].prefix)) {
			set_engine(info, key + strlen(engine_keys[i].prefix), engine_keys[i].offset,
				   value);
			return;
		}
	}
	for (size_t i = 0; i < ARRAY_LEN(memory_keys); i++)
		if (text_starts_with(key, memory_keys[i]))
			add_memory(&parser->memory[i], key + strlen(memory_keys[i]), value);
}

bool fdinfo_parse(const char *text, struct fdinfo *out)
{
	struct parser parser = { 0 };

	for (const char *end; *text; text = end + (*end != '\0')) {
		char line[LINE_BYTES] = "";

		end = strchrnul(text, '\n');
		if (end - text < LINE_BYTES)
			memcpy(line, text, (size_t)(end - text));
		char *value = strchr(line, ':');

		if (value) {
			*value++ = '\0';
			parse_pair(&parser, line, value + strspn(value, " \t"));
		}
	}
	for (size_t i = 0; i < ARRAY_LEN(parser.memory) && !parser.info.has_memory; i++) {
		const struct memory_sum *sum = &parser.memory[i];

		parser.info.has_memory = sum->seen;
		parser.info.memory_bytes = sum->has_own ? sum->own_bytes : sum->host_bytes;
	}
	if (parser.has_client)
		*out = parser.info;
	return parser.has_client;
}

static double engine_busy_ns(const struct fdinfo_engine *before, struct fdinfo_engine *after,
			     int64_t elapsed_ns)
{
	double capacity = (double)MAX(after->capacity, 1);

	after->busy_ns = MAX(after->busy_ns, before->busy_ns);
	after->cycles = MAX(after->cycles, before->cycles);
	if (!after->total_cycles)
		return (double)(after->busy_ns - before->busy_ns) / capacity;
	if (!before->total_cycles || after->total_cycles <= before->total_cycles)
		return 0;
	return (double)(after->cycles - before->cycles) * (double)elapsed_ns /
	       (double)(after->total_cycles - before->total_cycles) / capacity;
}

uint64_t fdinfo_busy_ns(const struct fdinfo *before, struct fdinfo *after, int64_t elapsed_ns)
{
	// Some drivers leave an engine out until it has been used.
	static const struct fdinfo_engine unused;
	double most_ns = 0;

	for (size_t i = 0; i < after->engine_count; i++) {
		size_t index = find_engine(before, after->engines[i].name);
		double busy_ns = engine_busy_ns(
			index < before->engine_count ? &before->engines[index] : &unused,
			&after->engines[i], elapsed_ns);

		most_ns = MAX(most_ns, busy_ns);
	}
	return (uint64_t)MIN(most_ns, (double)(INT64_MAX / 2));
}
