#include "daemon/reader/endpoints/templates.h"

#include <xxhash.h>

#define TEMPLATE_FUNCTION "<template>"

/* To the keeper of sources, each line of a template is a code object of its own. */
static void note_source(struct image_sources *sources, const struct template_clue *clue)
{
	struct code line = { .address = XXH3_64bits(clue->file, strlen(clue->file)),
			     .identity.header = (uint64_t)clue->line,
			     .file = (char *)clue->file,
			     .first_line = clue->line };

	sources_note(sources, &line);
}

uint32_t templates_push(struct tally *tally, const struct image *image,
			const struct found_clues *clues, raddr_t frame, uint32_t stack)
{
	for (size_t i = 0; i < clues->template_count; i++) {
		const struct template_clue *clue = &clues->templates[i];

		if (clue->frame != frame)
			continue;
		struct frame line = { tally_function(tally, TEMPLATE_FUNCTION, clue->file, 1),
				      clue->line, .offset = NO_OFFSET };

		if (image->sources)
			note_source(image->sources, clue);
		return profile_add_stack(&tally->catalogue, stack,
					 profile_add_frame(&tally->catalogue, line));
	}
	return stack;
}
