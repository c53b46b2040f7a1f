/*
 * musl's malloc, from 1.2.1 on. A group is a row of equal slots. It starts with the address of its
 * record, which lies elsewhere, points back, and says which slots are free. A large group is a
 * mapping, a small one lies in a slot of another, and a few fill the gaps in libraries' data.
 */
#include "daemon/python/blocks.h"

#define UNIT BLOCK_ALIGNMENT
#define NESTING_MAX 8
#define AREAS_MAX ((size_t)1 << 20)
#define CLASS_OF_OWN_MAPPING 63
/* What the top bits of a slot's header say, where they do not count the bytes left over. */
#define HOLDS_GROUP 6
#define STARTS_LATER 7

/* The size of a slot in each class, in units. */
static const uint16_t class_units[] = {
	1,   2,	  3,   4,    5,	   6,	 7,    8,    9,	   10,	 12,   15,   18,   20,	 25,   31,
	36,  42,  50,  63,   72,   84,	 102,  127,  146,  170,	 204,  255,  292,  340,	 409,  511,
	584, 682, 818, 1023, 1169, 1364, 1637, 2047, 2340, 2730, 3276, 4095, 4680, 5460, 6552, 8191,
};

struct group_record {
	raddr_t previous, next, group;
	uint32_t available, freed; /* one bit for each slot */
	uint64_t last_slot : 5, can_be_freed : 1, class : 6, mapped_pages : 52;
};

/* A page of records. The first of them starts the [heap], and each leads to the next. */
struct record_area {
	uint64_t secret;
	raddr_t next;
	uint32_t count;
	struct group_record records[(SWEEP_PAGE_BYTES - 24) / sizeof(struct group_record)];
};

/* The last bytes before a slot, and before its block if that starts later. */
struct slot_header {
	uint8_t is_far;
	uint8_t slot : 5, kind : 3;
	uint16_t offset_units;
};

/* 0 for a record that makes no sense. */
static size_t slot_bytes(const struct group_record *record)
{
	bool has_class = record->class < ARRAY_LEN(class_units);

	if (record->mapped_pages && !record->last_slot &&
	    (has_class || record->class == CLASS_OF_OWN_MAPPING))
		return record->mapped_pages * SWEEP_PAGE_BYTES - UNIT;
	return has_class ? (size_t)class_units[record->class] * UNIT : 0;
}

static size_t group_bytes(const struct group_record *record)
{
	return UNIT + slot_bytes(record) * (record->last_slot + 1U);
}

static bool read_record(struct block_walk *walk, raddr_t group, size_t room,
			struct group_record *out)
{
	raddr_t address = sweep_peek_word(walk->sweep, group);
	size_t offset = address % SWEEP_PAGE_BYTES - offsetof(struct record_area, records);
	const struct region *region = regions_find(walk->regions, address);

	// Most pages are none of musl's, and these tests spare them a read from elsewhere.
	if (offset >= SWEEP_PAGE_BYTES || offset % sizeof(*out) || !region ||
	    region->kind == REGION_OTHER)
		return false;
	return sweep_peek(walk->sweep, address, out, sizeof(*out)) && out->group == group &&
	       slot_bytes(out) && group_bytes(out) <= room;
}

static void visit_block(struct block_walk *walk, struct address_range slot, raddr_t start)
{
	struct block block = { .address = start,
			       .bytes = slot.end - sizeof(struct slot_header) - start };

	block.head = sweep_view(walk->sweep, start, MIN(block.bytes, BLOCK_HEAD_BYTES));
	if (!block.head)
		return;
	walk->allocated_bytes += block.bytes;
	blocks_note(walk, SPAN_USED, slot.start, slot.end - slot.start);
	if (!walk->python->layout->free_threaded)
		walk->visit(walk->context, &block);
}

static void walk_group(struct block_walk *walk, const struct group_record *record, int depth);

/* Returns false if the slot is not as one in use should be. */
static bool walk_slot(struct block_walk *walk, struct address_range slot, unsigned index, int depth)
{
	struct group_record inner;
	struct slot_header header;
	raddr_t start = slot.start;

	if (!sweep_peek(walk->sweep, start - sizeof(header), &header, sizeof(header)))
		return false;
	if (header.kind == STARTS_LATER) {
		start += (size_t)header.offset_units * UNIT;
		if (start >= slot.end ||
		    !sweep_peek(walk->sweep, start - sizeof(header), &header, sizeof(header)))
			return false;
	}
	if (header.kind == STARTS_LATER || header.slot != index)
		return false;
	if (header.kind != HOLDS_GROUP) {
		visit_block(walk, slot, start);
		return true;
	}
	if (depth == NESTING_MAX || !read_record(walk, start, slot.end - start, &inner))
		return false;
	walk_group(walk, &inner, depth + 1);
	return true;
}

static void walk_group(struct block_walk *walk, const struct group_record *record, int depth)
{
	size_t bytes = slot_bytes(record);

	for (unsigned i = 0; i <= record->last_slot && !sweep_expired(walk->sweep); i++) {
		raddr_t start = record->group + UNIT + i * bytes;

		if (!((record->available | record->freed) >> i & 1) &&
		    !walk_slot(walk, (struct address_range){ start, start + bytes }, i, depth))
			blocks_note(walk, SPAN_DOUBTFUL, start, bytes);
	}
}

size_t musl_claim(struct block_walk *walk, struct address_range range)
{
	struct group_record record;

	if (!read_record(walk, range.start, range.end - range.start, &record) ||
	    !record.mapped_pages)
		return 0;
	walk_group(walk, &record, 0);
	return MIN(record.mapped_pages * SWEEP_PAGE_BYTES, range.end - range.start);
}

/* Those in the gaps of libraries start nowhere in particular, so only their records show them. */
static void walk_gap_groups(struct block_walk *walk, const struct record_area *area)
{
	for (size_t i = 0; i < ARRAY_LEN(area->records); i++) {
		const struct group_record *record = &area->records[i];

		if (!record->group || record->can_be_freed || record->mapped_pages ||
		    !slot_bytes(record))
			continue;
		walk_group(walk, record, 0);
		blocks_note(walk, SPAN_MALLOC, record->group, group_bytes(record));
	}
}

size_t musl_claim_main(struct block_walk *walk, struct address_range range)
{
	uint64_t secret = sweep_peek_word(walk->sweep, range.start);
	struct record_area area;
	size_t count = 0;

	for (raddr_t at = range.start; at && count < AREAS_MAX; at = area.next, count++) {
		const uint8_t *page = sweep_view(walk->sweep, at, sizeof(area));

		if (!page)
			break;
		memcpy(&area, page, sizeof(area));
		if (area.secret != secret || area.count != ARRAY_LEN(area.records) ||
		    area.next % SWEEP_PAGE_BYTES)
			break;
		walk_gap_groups(walk, &area);
		blocks_note(walk, SPAN_MALLOC, at, SWEEP_PAGE_BYTES);
	}
	return count ? range.end - range.start : 0;
}
