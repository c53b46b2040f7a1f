#include "cli/args/naming.h"

#include "cli/source/daemon.h"
#include "cli/source/open.h"
#include "common/proto/protocol.h"

static bool is_target(const struct recording *recording, const char *word)
{
	int32_t pid = daemon_selected_pid(&(struct selector){ .target = word });

	return (pid && recording_find_process(recording, pid)) || text_equal(word, recording->name);
}

/* A lone word that is a target was meant as one, and the name was forgotten. */
static bool check_lone_word(const char *socket, const char *word, const char *usage,
			    struct error *err)
{
	AUTO(recording_vec_deinit) recording_vec recordings = { 0 };

	if (!daemon_recordings(socket, &recordings, err))
		return false;
	VEC_EACH(recording, &recordings)
		if (is_target(*recording, word))
			return fail(
				err, ERR_USAGE,
				"%s is a TARGET, so a name must follow it; nothing was changed. "
				"Expected: profctl %s",
				word, usage);
	return true;
}

bool naming_parameters(const struct options *options, const char *const *words, size_t count,
		       const char *usage, const char **out_socket, json_t **out, struct error *err)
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
	if (!selector.target && !selector.pid && !selector_is_service(&selector) &&
	    !check_lone_word(selector.socket, words[0], usage, err))
		return false;
	*out_socket = daemon_choose_awake(&selector);
	*out = daemon_parameters(&selector);
	json_object_set_new(*out, "name", protocol_text(words[count - 1]));
	return true;
}
