#include "cli/source/open.h"

#include "cli/source/daemon.h"
#include "cli/source/dumps.h"
#include "cli/source/file.h"
#include "common/base/text.h"
#include "common/profile/saved.h"

#include <sys/stat.h>

bool source_names_file(const char *target)
{
	return strchr(target, '/') || text_equal(target, "-") ||
	       text_ends_with(target, SAVED_SUFFIX) || file_is_saved(target) ||
	       dumps_is_pickle(target);
}

/* Recordings are named after scripts, so a script in this folder is no sign of a mistake. */
static bool may_be_foreign_file(const char *target)
{
	struct stat status;

	return !text_ends_with(target, ".py") && stat(target, &status) == 0 &&
	       (S_ISREG(status.st_mode) || dumps_are_at(target));
}

static bool open_path(struct source *source, const struct selector *selector, struct error *err)
{
	return dumps_are_at(selector->target) ? dumps_open(source, selector, err)
					      : file_open(source, selector->target, err);
}

bool source_open(struct source *source, const struct selector *selector, struct error *err)
{
	const char *target = selector->target;

	if (target && source_names_file(target))
		return open_path(source, selector, err);
	if (daemon_open(source, selector, err))
		return true;
	if (target && (err->kind == ERR_NOT_FOUND || err->kind == ERR_UNAVAILABLE) &&
	    may_be_foreign_file(target))
		return open_path(source, selector, err);
	return false;
}
