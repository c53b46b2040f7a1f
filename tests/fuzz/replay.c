/* Runs a harness over the files of one folder, with any compiler. usage: replay-NAME FOLDER */
#include "common/base/alloc.h"
#include "common/base/io.h"
#include "tests/fuzz/harness.h"

#include <dirent.h>
#include <stdio.h>

#define SEED_MAX_BYTES (1 << 20)

static bool replay(int folder, const char *name)
{
	AUTO(buffer_deinit) struct buffer seed = { 0 };
	struct error err;

	if (!io_read_file(folder, name, SEED_MAX_BYTES, &seed, &err)) {
		fprintf(stderr, "%s\n", err.message);
		return false;
	}
	// A copy without slack, so that a sanitizer sees a read past the end.
	AUTO(mem_release) uint8_t *exact = xmemdup(seed.len ? seed.data : "", seed.len);

	fprintf(stderr, "%s\n", name);
	LLVMFuzzerTestOneInput(exact, seed.len);
	return true;
}

int main(int argc, char **argv)
{
	DIR *folder = argc == 2 ? opendir(argv[1]) : NULL;
	size_t seeds = 0, replayed = 0;

	if (!folder) {
		fprintf(stderr, "usage: %s FOLDER\n", argv[0]);
		return 2;
	}
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (entry->d_name[0] == '.')
			continue;
		seeds++;
		replayed += replay(dirfd(folder), entry->d_name);
	}
	closedir(folder);
	return seeds == 0 || replayed < seeds;
}
