/*
 * What a reader tells the supervisor of the source of sampled code. A note takes the place of a
 * chunk, under a chunk_header with `is_source`, and comes before the chunk with that code's
 * samples. The file's name follows it with a NUL, and then its text as a zstd frame, if any.
 */
#pragma once

#include <stdint.h>

#define SOURCE_TEXT_MAX_BYTES (2 << 20)

struct source_note {
	int64_t start_ns; /* of the process, as its chunks have it */
	int64_t time_ns;  /* no earlier chunk has samples of this code */
	/*
	 * Unless it is 0, the process runs the version of the file that has this stamp. The text is
	 * left out if the reader has sent it lately.
	 */
	int64_t stamp;
	int32_t pid;
	/* With no stamp: the code on these lines may come from any version of the file. */
	int32_t first_line, last_line;
	uint32_t is_public; /* every user of the host could read the file */
};
