#include "cli/inquiry/snapshot_cache.h"

#include "cli/export/output.h"
#include "common/base/text.h"
#include "common/proto/protocol.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* sudo can leave these variables pointing at the invoking user's folders. */
static bool is_ours(const char *path)
{
	struct stat folder;

	return path && path[0] == '/' && stat(path, &folder) == 0 && folder.st_uid == geteuid();
}

/* NULL for a user without a home. */
static char *cache_folder(enum snapshot_kind kind)
{
	const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");

	if (is_ours(cache))
		return xasprintf("%s/profd/%s", cache, snapshot_kind_name(kind));
	if (!is_ours(home)) {
		const struct passwd *user = getpwuid(geteuid());

		home = user ? user->pw_dir : NULL;
	}
	return is_ours(home) ? xasprintf("%s/.cache/profd/%s", home, snapshot_kind_name(kind))
			     : NULL;
}

static char *file_of(const char *folder, int64_t pid, const char *variant)
{
	if (!variant)
		return xasprintf("%s/%" PRId64 ".json", folder, pid);
	return xasprintf("%s/%" PRId64 "-%016" PRIx64 ".json", folder, pid,
			 XXH3_64bits(variant, strlen(variant)));
}

bool snapshot_cache_load(struct snapshot_cache cache, int64_t pid, struct snapshot *out)
{
	AUTO(mem_release) char *folder = cache_folder(cache.kind);
	AUTO(mem_release) char *path = folder ? file_of(folder, pid, cache.variant) : NULL;
	AUTO(json_release) json_t *answer = path ? json_load_file(path, 0, NULL) : NULL;

	return snapshot_decode(cache.kind, answer, out, NULL);
}

static bool make_folders(const char *folder, struct error *err)
{
	for (const char *end = folder; *end;) {
		end = strchrnul(end + 1, '/');
		AUTO(mem_release) char *path = xasprintf("%.*s", (int)(end - folder), folder);

		if (mkdir(path, S_IRWXU) < 0 && errno != EEXIST)
			return fail_errno(err, "making %s", path);
	}
	return true;
}

static void remove_ended(const char *folder)
{
	DIR *listing = opendir(folder);

	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		char *suffix;
		long pid = strtol(entry->d_name, &suffix, 10);

		if (pid > 0 && pid <= INT32_MAX && text_ends_with(suffix, ".json") &&
		    kill((pid_t)pid, 0) < 0 && errno == ESRCH)
			unlinkat(dirfd(listing), entry->d_name, 0);
	}
	closedir(listing);
}

bool snapshot_cache_store(struct snapshot_cache cache, const struct snapshot *answer,
			  struct error *err)
{
	AUTO(mem_release) char *folder = cache_folder(cache.kind);
	AUTO(output_deinit) struct output output = { 0 };

	if (!folder)
		return fail(err, ERR_NOT_FOUND, "you have no home folder. Set XDG_CACHE_HOME");
	AUTO(mem_release) char *path = file_of(folder, answer->pid, cache.variant);

	remove_ended(folder);
	if (!make_folders(folder, err) || !output_open(&output, path, err))
		return false;
	json_dumpf(answer->json, output.file, JSON_COMPACT);
	return output_commit(&output, err);
}
