#include "daemon/reader/model/sampler.h"

#include "common/base/clock.h"

/* Objects that may be looked at for qualified names: at once, and for each millisecond after. */
#define NAMING_BUDGET_MAX 200000
#define NAMING_BUDGET_PER_MS 10

void sampler_begin_batch(struct sampler *sampler)
{
	int64_t now_ns = clock_monotonic_ns();
	size_t earned = (size_t)((now_ns - sampler->now_ns) / NS_PER_MS) * NAMING_BUDGET_PER_MS;

	sampler->naming.budget = MIN(sampler->naming.budget + earned, NAMING_BUDGET_MAX);
	sampler->now_ns = now_ns;
	sampler->batch++;
}

uint32_t sampler_add_frame(struct tally *tally, const struct image *image,
			   struct located_frame located, bool is_leaf)
{
	struct cached_code *entry = located.entry;
	const struct code *code = entry->code;

	if (entry->function_epoch != tally->catalogue_epoch) {
		entry->function = tally_function(tally, code->name, code->file, code->first_line);
		entry->function_epoch = tally->catalogue_epoch;
		if (image->sources)
			sources_note(image->sources, code);
	}
	struct frame frame = { entry->function, code->lines[located.unit], .offset = NO_OFFSET };

	if (is_leaf) {
		const char *opcode =
			image->python.layout->opcodes[code->units[located.unit].opcode].name;

		frame.offset = (int32_t)located.unit * 2;
		frame.opcode = profile_add_string(&tally->catalogue, opcode ? opcode : "");
	}
	return profile_add_frame(&tally->catalogue, frame);
}
