#include "cli/source/source.h"

#include "cli/source/daemon.h"
#include "cli/source/file.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "common/profile/chunk.h"
#include "common/profile/saved.h"

#include <sys/stat.h>

bool source_names_file(const char *target)
{
	return strchr(target, '/') || text_equal(target, "-") ||
	       text_ends_with(target, SAVED_SUFFIX) || file_is_saved(target);
}

/* Recordings are named after scripts, so a script in this folder is no sign of a mistake. */
static bool may_be_foreign_file(const char *target)
{
	struct stat status;

	return !text_ends_with(target, ".py") && stat(target, &status) == 0 &&
	       S_ISREG(status.st_mode);
}

bool source_open(struct source *source, const struct selector *selector, struct error *err)
{
	const char *target = selector->target;

	if (target && source_names_file(target))
		return file_open(source, target, err);
	if (daemon_open(source, selector, err))
		return true;
	if (target && (err->kind == ERR_NOT_FOUND || err->kind == ERR_UNAVAILABLE) &&
	    may_be_foreign_file(target))
		return file_open(source, target, err);
	return false;
}

void source_deinit(struct source *source)
{
	json_decref(source->recording);
	fd_release(&source->fd);
	*source = SOURCE_INIT;
}

bool source_fetch(struct source *source, struct fetch *fetch, struct error *err)
{
	return source->kind->fetch(source, fetch, err);
}

static bool add_chunk(void *profile, const void *data, size_t bytes, struct error *err)
{
	return chunk_decode(data, bytes, profile, err);
}

bool source_load(struct source *source, struct time_range range, struct profile *into,
		 struct error *err)
{
	struct fetch fetch = { .range = range, .on_chunk = add_chunk, .context = into };

	return source_fetch(source, &fetch, err);
}

struct time_range source_last(const struct source *source, int64_t last_ns)
{
	int64_t end_ns = json_integer_value(json_object_get(source->recording, "end_ns"));

	if (!last_ns)
		return (struct time_range){ 0 };
	if (end_ns <= 0)
		end_ns = clock_wall_ns();
	return (struct time_range){ .since_ns = MAX(end_ns - last_ns, 0) };
}
