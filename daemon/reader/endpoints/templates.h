/* Django runs no code of a template's own, so frames for its lines are made from clues. */
#pragma once

#include "daemon/reader/endpoints/clues.h"
#include "daemon/reader/model/image.h"

/* The stack, with a template's line on top if the frame at that address is rendering one. */
uint32_t templates_push(struct tally *tally, const struct image *image,
			const struct found_clues *clues, raddr_t frame, uint32_t stack);
