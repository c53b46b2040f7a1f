#include "cli/view/code.h"

#include "cli/query/host.h"
#include "cli/view/code_kept.h"
#include "cli/view/code_open.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <sys/stat.h>

#define SOURCE_MAX_BYTES ((size_t)16 << 20)
/* A process's start is known to a clock tick or two. */
#define START_SLACK_NS (30 * NS_PER_MS)
#define LIVE_PROCESS_TRIES 32

const char *code_line(const struct code *code, int32_t line)
{
	return line > 0 && (size_t)line <= code->lines.len ? code->lines.items[line - 1] : "";
}

const char *code_statement(const struct code *code, int32_t line)
{
	const char *text = code_line(code, line);

	return text + strspn(text, " ");
}

static void drop_lines(struct code *code)
{
	VEC_EACH(line, &code->lines)
		free(*line);
	vec_deinit(&code->lines);
}

static bool mentions(const struct code *code, const char *name)
{
	VEC_EACH(line, &code->lines)
		if (strstr(*line, name))
			return true;
	return false;
}

static bool runs_past_end(const struct code *code, const struct profile *profile, uint32_t file)
{
	for (uint32_t id = 0; id < intern_count(&profile->frames); id++) {
		const struct frame *frame = profile_frame(profile, id);

		if (profile_function(profile, frame->function)->file == file &&
		    frame->line > (int64_t)code->lines.len)
			return true;
	}
	return false;
}

static bool is_in_place(const struct code *code, const struct function *function, const char *name)
{
	const char *first = code_statement(code, function->first_line);

	// A decorated function starts at its first decorator.
	return strstr(first, name) || (*first == '@' && mentions(code, name));
}

/*
 * Whether the functions start where the profile says. Code can be given any name, so one function
 * in its place is enough, unless there is a reason to doubt the file.
 */
static bool fits(const struct code *code, const struct profile *profile, const char *path,
		 bool in_doubt, bool is_only_version)
{
	size_t in_place = 0, astray = 0;
	uint32_t file;

	if (!intern_find(&profile->strings, path, strlen(path), &file))
		return true;
	for (uint32_t id = 0; id < intern_count(&profile->functions); id++) {
		const struct function *function = profile_function(profile, id);
		const char *name = profile_string(profile, function->name);
		const char *dot = strrchr(name, '.'), *own = dot ? dot + 1 : name;

		if (function->file == file && *own != '<' && !text_equal(own, "__annotate__"))
			++*(is_in_place(code, function, own) ? &in_place : &astray);
	}
	return !(is_only_version && runs_past_end(code, profile, file)) &&
	       (!astray || (in_place && !in_doubt));
}

static int64_t first_start_ns(const struct profile *profile)
{
	int64_t start_ns = INT64_MAX;

	for (uint32_t id = 0; id < intern_count(&profile->processes); id++)
		start_ns = MIN(start_ns, profile_process(profile, id)->start_ns);
	return start_ns;
}

/* A forked worker runs code that its parent read, so the time that counts is the parent's. */
static int64_t loaded_after_ns(const struct profile *profile, const struct process *process)
{
	int64_t start_ns = process->start_ns;

	for (uint32_t id = 0; id < intern_count(&profile->processes); id++) {
		const struct process *other = profile_process(profile, id);

		if (other->pid == process->parent_pid)
			start_ns = MIN(start_ns, other->start_ns);
	}
	return start_ns;
}

static bool is_after(struct statx_timestamp time, int64_t start_ns)
{
	return (double)time.tv_sec * NS_PER_S + time.tv_nsec > (double)start_ns + START_SLACK_NS;
}

/* A deploy may keep a file's old time, but the file or the link that it puts there is a new one. */
static bool changed_since(int fd, int64_t linked_ns, int64_t start_ns, bool same_host)
{
	struct statx status;

	if (same_host && linked_ns - START_SLACK_NS > start_ns)
		return true;
	if (statx(fd, "", AT_EMPTY_PATH, STATX_MTIME | STATX_BTIME, &status) < 0)
		return false;
	return is_after(status.stx_mtime, start_ns) ||
	       (same_host && status.stx_mask & STATX_BTIME && is_after(status.stx_btime, start_ns));
}

/* The process or, once it has gone, a relative that sees the same files; -1 if none lives. */
static int open_live_process(const struct profile *profile, const struct process *process)
{
	int dir = host_open_process(process->pid, process->start_ns), tries = 0;

	for (uint32_t id = 0; dir < 0 && id < intern_count(&profile->processes); id++) {
		const struct process *other = profile_process(profile, id);

		bool related = other->pid == process->parent_pid ||
			       other->parent_pid == process->pid ||
			       other->parent_pid == process->parent_pid;

		if (related && other->own_root == process->own_root && tries++ < LIVE_PROCESS_TRIES)
			dir = host_open_process(other->pid, other->start_ns);
	}
	return dir;
}

static uid_t reader_for(const struct code_cache *cache, const struct process *process, int dir)
{
	struct host_user user;

	if (cache->author)
		return cache->author;
	return !process->uid && dir >= 0 && host_process_user(dir, &user) ? user.uid : process->uid;
}

static void read_code(struct code *code, const struct code_request *request,
		      const struct profile *profile, const char *file, int64_t start_ns,
		      bool same_host)
{
	AUTO(buffer_deinit) struct buffer bytes = { 0 };
	AUTO(fd_release) int fd = -1;
	int64_t linked_ns;
	struct error err;

	if (!code_open(request, &fd, &linked_ns, &err) ||
	    !io_read_to_end(fd, SOURCE_MAX_BYTES, &bytes, &err) ||
	    !code_text_split(&bytes, &code->lines, &err)) {
		code->problem = xasprintf("no source for %s: %s", request->path, err.message);
		return;
	}
	// An earlier process of the same recording may have run an earlier version of the file.
	bool in_doubt =
		file[0] != '/' || changed_since(fd, linked_ns, first_start_ns(profile), same_host);

	if (changed_since(fd, linked_ns, start_ns, same_host))
		code->problem =
			xasprintf("no source for %s: it has changed since the process started. "
				  "To use a copy, or this one: profctl annotate TARGET ./%s",
				  request->path, text_basename(request->path));
	else if (!fits(code, profile, file, in_doubt, true))
		code->problem = xasprintf("no source for %s: the file here is not the code that "
					  "ran; it has changed, or that was on another host",
					  request->path);
	if (code->problem)
		drop_lines(code);
}

/* Gives the entry for a file, and says whether it is new. */
static struct code *entry_for(struct code_cache *cache, const char *file, bool *out_is_new)
{
	uint32_t id = intern_add(&cache->keys, file, strlen(file));

	*out_is_new = id == cache->files.len;
	if (*out_is_new)
		vec_push(&cache->files, xcalloc(1, sizeof(struct code)));
	return cache->files.items[id];
}

static char *absolute_path(const struct profile *profile, const char *file,
			   const struct process *process)
{
	const char *directory = profile_string(profile, process->directory);

	if (file[0] == '/' || file[0] == '<' || !*file || directory[0] != '/')
		return xstrdup(file);
	return xasprintf("%s/%s", directory[1] ? directory : "", file);
}

/*
 * The folder on record is where the process was when profd met it, and it may have moved since it
 * read the file. That is taken on trust only for the script that it was started with.
 */
static bool is_its_script(const struct profile *profile, const char *file,
			  const struct process *process)
{
	AUTO(mem_release) char *words = xasprintf("%s ", profile_string(profile, process->command));
	AUTO(mem_release) char *word = xasprintf(" %s ", file);

	return strstr(words, word);
}

static bool is_native(const struct profile *profile, const char *file)
{
	for (uint32_t id = 0; id < intern_count(&profile->functions); id++) {
		const struct function *function = profile_function(profile, id);

		if (function->library && text_equal(profile_string(profile, function->file), file))
			return true;
	}
	return false;
}

static void read_from_disk(struct code *code, const struct code_cache *cache,
			   const struct profile *profile, const char *file, const char *path,
			   const struct process *process)
{
	bool native = is_native(profile, file);

	// A compiler's relative path starts at a folder of the machine that built the library.
	if (native && file[0] != '/')
		return;
	if (path[0] != '/') {
		code->problem =
			xasprintf("no source for %s: it is not a file", *file ? file : "this");
		return;
	}
	if (file[0] != '/' && !is_its_script(profile, file, process)) {
		code->problem =
			xasprintf("no source for %s: it was read from an unknown folder. Name "
				  "the file: profctl annotate TARGET ./%s",
				  file, text_basename(file));
		return;
	}
	AUTO(fd_release) int dir = open_live_process(profile, process);
	struct code_request request = { path, dir, reader_for(cache, process, dir) };
	// Only this host's daemon can be asked what it has kept.
	bool same_host = dir >= 0 || cache->find_kept;

	if (dir < 0 && process->own_root)
		code->problem =
			xasprintf("no source for %s: it was in a container that has gone. Name a "
				  "copy: profctl annotate TARGET ./%s",
				  path, text_basename(path));
	else
		read_code(code, &request, profile, file, loaded_after_ns(profile, process),
			  same_host);
	// Nobody expects the source of a compiled library to be on the host.
	if (native && !code->lines.len) {
		free(code->problem);
		code->problem = NULL;
	}
}

/* Empties the lines that the other version has differently, and says whether there were any. */
static bool keep_common_lines(struct code *code, const struct code *other)
{
	bool differs = code->lines.len != other->lines.len;

	for (size_t i = 0; i < code->lines.len; i++) {
		if (text_equal(code->lines.items[i], code_line(other, (int32_t)i + 1)))
			continue;
		code->lines.items[i][0] = '\0';
		differs = true;
	}
	return differs;
}

/* `code` may have the lines of the file on disk already. False if a version does not fit. */
static bool add_versions(struct code *code, const struct kept_verdict *kept,
			 const struct profile *profile, const char *file, bool *out_differ)
{
	bool is_only = kept->covers_all && kept->ran.len == 1 && !kept->doubts.len;

	VEC_EACH(version, &kept->ran) {
		AUTO(drop_lines) struct code other = { 0 };

		if (!code_text_split(&(*version)->text, &other.lines, NULL) ||
		    !fits(&other, profile, file, is_only && file[0] != '/', is_only))
			return false;
		if (code->lines.len) {
			*out_differ |= keep_common_lines(code, &other);
		} else {
			code->lines = other.lines;
			other.lines = (line_vec){ 0 };
		}
	}
	return true;
}

static void empty_doubted_lines(struct code *code, const struct kept_verdict *kept)
{
	VEC_EACH(doubt, &kept->doubts)
		for (int64_t line = MAX(doubt->first, 1);
		     line <= MIN(doubt->last, (int64_t)code->lines.len); line++)
			code->lines.items[line - 1][0] = '\0';
}

static bool is_among(const struct code *code, const struct kept_verdict *kept)
{
	VEC_EACH(version, &kept->ran) {
		AUTO(drop_lines) struct code other = { 0 };

		if (code_text_split(&(*version)->text, &other.lines, NULL) &&
		    !keep_common_lines(&other, code))
			return true;
	}
	return false;
}

static void use_kept(struct code *code, const struct kept_verdict *kept,
		     const struct profile *profile, const char *file, const char *path)
{
	// A deploy may have kept the file's times, but its text then gives it away.
	if (kept->covers_all && !is_among(code, kept))
		drop_lines(code);
	bool is_on_disk = code->lines.len, differ = false;

	free(code->problem);
	code->problem = NULL;
	if (!add_versions(code, kept, profile, file, &differ)) {
		drop_lines(code);
		code->problem =
			xasprintf("no source for %s: the file was not the code that ran", path);
		return;
	}
	if (!is_on_disk)
		empty_doubted_lines(code, kept);
	if (differ)
		code->problem =
			xasprintf("%s ran in several versions, so only the lines that they share "
				  "are shown. To see one, narrow the range with --since or --until",
				  path);
	else if (!is_on_disk && kept->doubts.len)
		code->problem =
			xasprintf("some lines of %s are left out: it had changed or gone when "
				  "their code was first sampled",
				  path);
}

static void explain_partly_kept(struct code *code, const char *path)
{
	free(code->problem);
	code->problem =
		xasprintf("no source for %s: some processes may have run another version than "
			  "the one that is kept. Narrow the range with --since or --until",
			  path);
}

const struct code *code_get(struct code_cache *cache, const struct profile *profile,
			    const char *file, const struct process *process)
{
	AUTO(mem_release) char *path = absolute_path(profile, file, process);
	AUTO(kept_version_vec_deinit) kept_version_vec versions = { 0 };
	bool is_new;
	struct code *code = entry_for(cache, path, &is_new);

	if (!is_new)
		return code;
	if (cache->find_kept && (path[0] == '/' || path[0] == '<'))
		cache->find_kept(cache->context, file, profile_extent(profile), &versions);
	AUTO(kept_verdict_deinit)
	struct kept_verdict kept = code_kept_judge(&versions, profile, file);

	// What the daemon cannot vouch for, the file on disk still may.
	if (!kept.covers_all || kept.doubts.len)
		read_from_disk(code, cache, profile, file, path, process);
	if (kept.covers_all || (kept.ran.len && code->lines.len))
		use_kept(code, &kept, profile, file, path);
	else if (kept.ran.len)
		explain_partly_kept(code, path);
	return code;
}

void code_substitute(struct code_cache *cache, const struct profile *profile, const char *file,
		     const struct process *process, const char *local_path)
{
	AUTO(mem_release) char *path = absolute_path(profile, file, process);
	struct code_request request = { local_path, -1, geteuid() };
	bool is_new;
	struct code *code = entry_for(cache, path, &is_new);

	drop_lines(code);
	free(code->problem);
	code->problem = NULL;
	// The age of a copy says nothing.
	read_code(code, &request, profile, file, INT64_MAX, false);
}

void code_cache_deinit(struct code_cache *cache)
{
	VEC_EACH(code, &cache->files) {
		drop_lines(*code);
		free((*code)->problem);
		free(*code);
	}
	vec_deinit(&cache->files);
	intern_deinit(&cache->keys);
}
