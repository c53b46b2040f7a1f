#include "daemon/heap/agent/code.h"

#include "daemon/heap/agent/log.h"

#define PLAN LASTING.setup.plan

/* In a string's state, from its kind on. */
#define STRING_WIDTH 7
#define STRING_IS_COMPACT 8
#define STRING_IS_ASCII 16

#define PLAUSIBLE_LENGTH (UINT64_C(1) << 26)
/* Parts that agree in their length and in this many bytes are taken for the same. */
#define COMPARED_BYTES 256
/* The name, the file, the lines and the bytecode. The fifth part can move while it is read. */
#define PARTS 4

/* Something that a code object points to, as far as it can be read. */
struct part {
	uint64_t address; /* 0 if this version has none */
	uint64_t header_bytes, data_bytes;
};

/* Returns false if it is not sound. */
static bool find_part(uint64_t code, size_t index, struct part *out)
{
	const struct plan_part *shape = &PLAN.code_parts[index];

	*out = (struct part){ 0 };
	if (!shape->pointer)
		return true;
	uint64_t address = word_at(code + shape->pointer);

	if (!is_plausible(address))
		return false;
	*out = (struct part){ address, shape->header_bytes, word_at(address + shape->length) };
	if (out->data_bytes > PLAUSIBLE_LENGTH)
		return false;
	if (shape->item_bytes == 1)
		return true;
	uint64_t state = number_at(address + PLAN.string_state, 4) >> PLAN.string_kind_bit % 32;

	// The characters of a subclass's instance lie elsewhere.
	out->data_bytes *= state & STRING_IS_COMPACT ? state & STRING_WIDTH : 0;
	if (state & STRING_IS_COMPACT && state & STRING_IS_ASCII)
		out->header_bytes = PLAN.string_ascii_data;
	return true;
}

static uint64_t mix_part(uint64_t sum, const struct part *part)
{
	uint64_t data = part->address + part->header_bytes;
	uint64_t bytes = MIN(part->data_bytes, COMPARED_BYTES);

	sum = agent_mix(sum, part->address ^ part->data_bytes << 48);
	for (; bytes >= 8; bytes -= 8, data += 8)
		sum = agent_mix(sum, word_at(data));
	return bytes ? agent_mix(sum, word_at(data) << (64 - bytes * 8)) : sum;
}

/* From 3.11 the bytecode follows the object. */
static uint64_t inline_bytes(uint64_t code)
{
	return PLAN.code_length ? word_at(code + PLAN.code_length) * 2 : 0;
}

uint64_t code_fingerprint(uint64_t code, uint64_t salt)
{
	if (!is_plausible(code) ||
	    word_at(code + PLAN.object_type) != LASTING.interpreter.code_type)
		return 0;
	uint64_t version = PLAN.code_version ? number_at(code + PLAN.code_version, 4) : 0;
	uint64_t sum = agent_mix(agent_mix(salt, code),
				 version << 32 | number_at(code + PLAN.code_first_line, 4));

	sum = agent_mix(sum, word_at(code + PLAN.code_parts[0].pointer) ^ inline_bytes(code) << 48);
	// Without a version, the object and all that it points to may be reused for other text.
	for (size_t i = 0; !version && i < PARTS; i++) {
		struct part part;

		if (!find_part(code, i, &part))
			return 0;
		sum = mix_part(sum, &part);
	}
	return sum | 1;
}

static struct heap_copy copy_of(uint64_t address, uint64_t header_bytes, uint64_t data_bytes)
{
	return (struct heap_copy){
		address, header_bytes + (data_bytes <= COPY_PART_MAX_BYTES ? data_bytes : 0)
	};
}

bool code_describe(uint64_t code, uint64_t fingerprint, uint64_t frame_extra)
{
	struct heap_code head = { { .kind = HEAP_CODE }, fingerprint, code, frame_extra };
	struct heap_copy copies[1 + PARTS];
	struct log_writer writer;
	size_t count = 0;
	uint64_t words = 0;

	copies[count++] = copy_of(code, PLAN.code_bytes, inline_bytes(code));
	for (size_t i = 0; i < PARTS; i++) {
		struct part part;

		if (find_part(code, i, &part) && part.address)
			copies[count++] = copy_of(part.address, part.header_bytes, part.data_bytes);
	}
	for (size_t i = 0; i < count; i++)
		words += words_for(sizeof(*copies) + copies[i].bytes);
	if (!log_begin(&writer, &head.entry, sizeof(head), words))
		return false;
	for (size_t i = 0; i < count; i++) {
		log_append(&writer, &copies[i], sizeof(*copies));
		log_append(&writer, (const void *)copies[i].address, copies[i].bytes);
	}
	log_commit(&writer);
	return true;
}
