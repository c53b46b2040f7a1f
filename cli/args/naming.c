#include "cli/args/naming.h"

#include "cli/source/daemon.h"
#include "cli/source/open.h"
#include "common/proto/protocol.h"

bool naming_parameters(const struct options *options, const char *const *words, size_t count,
		       const char *usage, json_t **out, struct error *err)
{
	struct selector selector;

	if (count < 1 || count > 2)
		return fail(err, ERR_USAGE, "expected: profctl %s", usage);
	if (!*words[count - 1])
		return fail(err, ERR_USAGE, "the name is empty; expected: profctl %s", usage);
	if (!options_selector(options, count == 2 ? words[0] : NULL, &selector, err))
		return false;
	if (selector.target && source_names_file(selector.target))
		return fail(err, ERR_USAGE,
			    "%s is a file, and this is for the daemon's recordings; nothing was "
			    "changed. See: profctl history",
			    selector.target);
	*out = daemon_parameters(&selector);
	json_object_set_new(*out, "name", protocol_text(words[count - 1]));
	return true;
}
