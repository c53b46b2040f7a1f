#include "daemon/python/lines.h"

#include "common/base/cursor.h"

#define NO_LINE_CHANGE (-128)
#define ENTRY_START 0x80
#define VARINT_MORE 0x40

/* The kinds of entry from 3.11; those below ONE_LINE stay on the line. */
enum entry_kind {
	KIND_ONE_LINE = 10,
	KIND_NO_COLUMNS = 13,
	KIND_NO_LINE = 15,
};

struct output {
	int32_t *lines;
	size_t left;
};

struct pair {
	uint8_t bytes;
	int8_t change;
};

static void fill(struct output *out, size_t units, int64_t line)
{
	for (units = MIN(units, out->left); units; units--, out->left--)
		*out->lines++ = line > 0 && line <= INT32_MAX ? (int32_t)line : 0;
}

/* 3.8 and 3.9: the change applies after the stretch. */
static void decode_lnotab(struct cursor table, int64_t line, struct output *out)
{
	size_t bytes = 0;

	// A long stretch is split at 255 bytes, in the middle of a unit.
	for (struct pair pair; cursor_read(&table, &pair, sizeof(pair)); line += pair.change) {
		fill(out, (bytes + pair.bytes + 1) / 2 - (bytes + 1) / 2, line);
		bytes += pair.bytes;
	}
	fill(out, out->left, line);
}

/* 3.10: the change applies to the stretch. */
static void decode_ranges(struct cursor table, int64_t line, struct output *out)
{
	for (struct pair pair; cursor_read(&table, &pair, sizeof(pair));) {
		if (pair.change != NO_LINE_CHANGE)
			line += pair.change;
		fill(out, pair.bytes / 2, pair.change == NO_LINE_CHANGE ? 0 : line);
	}
}

static int64_t take_signed_varint(struct cursor *table)
{
	uint64_t value = 0;
	uint8_t byte = VARINT_MORE;

	for (unsigned shift = 0; shift < 36 && (byte & VARINT_MORE) && cursor_read(table, &byte, 1);
	     shift += 6)
		value |= (uint64_t)(byte & (VARINT_MORE - 1)) << shift;
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

static void decode_locations(struct cursor table, int64_t line, struct output *out)
{
	for (uint8_t byte; cursor_read(&table, &byte, 1);) {
		unsigned kind = byte >> 3 & 0xf;

		// The rest of an entry is columns.
		if (!(byte & ENTRY_START))
			continue;
		if (kind >= KIND_ONE_LINE && kind < KIND_NO_COLUMNS)
			line += kind - KIND_ONE_LINE;
		else if (kind >= KIND_NO_COLUMNS && kind < KIND_NO_LINE)
			line += take_signed_varint(&table);
		fill(out, (byte & 7U) + 1, kind == KIND_NO_LINE ? 0 : line);
	}
}

void lines_decode(unsigned minor, const void *table, size_t table_bytes, int32_t first_line,
		  int32_t *lines, size_t units)
{
	struct cursor cursor = cursor_over(table, table_bytes);
	struct output out = { lines, units };

	if (minor < 10)
		decode_lnotab(cursor, first_line, &out);
	else if (minor == 10)
		decode_ranges(cursor, first_line, &out);
	else
		decode_locations(cursor, first_line, &out);
	fill(&out, out.left, 0);
}
