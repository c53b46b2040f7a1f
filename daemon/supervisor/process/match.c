#include "daemon/supervisor/process/match.h"

#include "common/base/io.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/proto/protocol.h"
#include "daemon/sys/procfs.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <sys/stat.h>

#define CGROUP_MOUNT "/sys/fs/cgroup"
#define CGROUP_FILE_MAX_BYTES 65536
#define COMMAND_LINE_BYTES 4096
#define UNIT_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:_.-@\\"
#define GLOB_CHARACTERS "*?[]!^"
/* Fewer digits of an id could be meant as a name. */
#define ID_MIN_DIGITS 6

const char *const match_part_names[MATCH_PART_COUNT] = {
	"unit",	     "cgroup", "user",	    "executable", "command",
	"container", "pod",    "namespace", "image",	  "annotation",
};

static char *normal_unit(const char *text, struct error *err)
{
	static const char *const types[] = { ".service", ".scope", ".slice" };

	if (text[strspn(text, UNIT_CHARACTERS GLOB_CHARACTERS)]) {
		error_set(err, ERR_USAGE,
			  "\"%s\" is not a unit such as web.service, or a pattern such as web-*",
			  text);
		return NULL;
	}
	for (size_t i = 0; i < ARRAY_LEN(types); i++)
		if (text_ends_with(text, types[i]))
			return xstrdup(text);
	return xasprintf("%s.service", text);
}

/* Whether the cgroup folder has hierarchies mounted in it, as it has before cgroup v2. */
static bool is_hierarchy(const char *name)
{
	AUTO(mem_release) char *path = xasprintf(CGROUP_MOUNT "/%s", name);
	struct stat top, inner;

	return stat(CGROUP_MOUNT, &top) == 0 && stat(path, &inner) == 0 &&
	       top.st_dev != inner.st_dev;
}

static char *normal_cgroup(const char *text)
{
	bool mounted = text_starts_with(text, CGROUP_MOUNT "/") || text_equal(text, CGROUP_MOUNT);
	AUTO(mem_release) char *copy = xstrdup(text + (mounted ? strlen(CGROUP_MOUNT) : 0));
	struct buffer out = { 0 };
	char *state, *name = strtok_r(copy, "/", &state);

	if (name && mounted && is_hierarchy(name)) {
		buffer_printf(&out, "%s:", name);
		name = strtok_r(NULL, "/", &state);
	}
	if (!name)
		buffer_puts(&out, "/");
	for (; name; name = strtok_r(NULL, "/", &state))
		buffer_printf(&out, "/%s", name);
	return buffer_take(&out);
}

static char *normal_user(const char *text, struct error *err)
{
	int64_t uid;

	if (units_parse_integer(text, 0, UINT32_MAX - 1, &uid, NULL))
		return xasprintf("%" PRId64, uid);
	const struct passwd *user = getpwnam(text);

	if (user)
		return xasprintf("%u", user->pw_uid);
	error_set(err, ERR_USAGE, "there is no user \"%s\"", text);
	return NULL;
}

/* People copy the value from YAML, where "true" needs its quotes. */
static char *normal_annotation(const char *text, struct error *err)
{
	int key_len = (int)strcspn(text, "= :");
	const char *value = text + key_len + strspn(text + key_len, " ");

	if (!key_len || *value++ != '=') {
		error_set(err, ERR_USAGE, "\"%s\" is not KEY=VALUE, as in example.com/profile=true",
			  text);
		return NULL;
	}
	value += strspn(value, " ");
	int len = (int)strlen(value);
	bool quoted = len >= 2 && strchr("\"'", *value) && value[len - 1] == *value;

	return xasprintf("%.*s=%.*s", key_len, text, len - 2 * quoted, value + quoted);
}

#define IN(part) (1U << (part))
#define WORDS (IN(MATCH_CONTAINER) | IN(MATCH_POD) | IN(MATCH_NAMESPACE) | IN(MATCH_IMAGE))
#define NAMES (IN(MATCH_UNIT) | IN(MATCH_EXECUTABLE) | WORDS)
#define PATTERNS (NAMES | IN(MATCH_CGROUP) | IN(MATCH_COMMAND) | IN(MATCH_ANNOTATION))
#define A_LIST "is a list, and only one can be given. Write a rule for each"
#define TYPESET "holds a typeset quote or dash. Type a plain one, or ? if it is meant"

/* What people write that would be taken literally, and so would never match. */
static const struct {
	unsigned parts;
	const char *sign, *complaint;
} slips[] = {
	{ NAMES, ",", A_LIST },
	{ NAMES, ";", A_LIST },
	{ NAMES, "|", A_LIST },
	{ WORDS, " ", A_LIST },
	{ IN(MATCH_CONTAINER) | IN(MATCH_NAMESPACE), "/",
	  "holds a slash. NAMESPACE/NAME is for a pod" },
	{ IN(MATCH_CGROUP), ", ", A_LIST },
	{ IN(MATCH_CGROUP) | IN(MATCH_EXECUTABLE), " /", A_LIST },
	{ IN(MATCH_COMMAND), "\", \"", A_LIST },
	{ IN(MATCH_CGROUP), "*", "is a pattern. Give a path, which includes those below it" },
	{ IN(MATCH_CGROUP) | IN(MATCH_EXECUTABLE) | WORDS, "\"", "holds a stray quote" },
	{ PATTERNS, "“", TYPESET },
	{ PATTERNS, "”", TYPESET },
	{ PATTERNS, "‘", TYPESET },
	{ PATTERNS, "’", TYPESET },
	{ PATTERNS, "–", TYPESET },
	{ PATTERNS, "—", TYPESET },
};

static bool check_for_slips(enum match_part part, const char *text, struct error *err)
{
	for (size_t i = 0; i < ARRAY_LEN(slips); i++)
		if (slips[i].parts & IN(part) && strstr(text, slips[i].sign))
			return fail(err, ERR_USAGE, "\"%s\" %s", text, slips[i].complaint);
	if (part == MATCH_EXECUTABLE && strcspn(text, " ") < strcspn(text, "/"))
		return fail(err, ERR_USAGE,
			    "\"%s\" is more than a program's name. For its arguments, use command",
			    text);
	return true;
}

bool match_set(struct match *match, enum match_part part, const char *text, struct error *err)
{
	AUTO(mem_release) char *valid = text_valid_utf8(text);
	char *normal;

	if (!*text || strlen(text) >= PATH_MAX || !text_equal(text, valid))
		return fail(err, ERR_USAGE, "the %s must be UTF-8 text of 1 to %d bytes",
			    match_part_names[part], PATH_MAX - 1);
	// docker inspect puts a slash before a container's name.
	text += part == MATCH_CONTAINER && text[0] == '/' && text[1];
	if (!check_for_slips(part, text, err))
		return false;
	if (part == MATCH_UNIT)
		normal = normal_unit(text, err);
	else if (part == MATCH_CGROUP)
		normal = normal_cgroup(text);
	else if (part == MATCH_USER)
		normal = normal_user(text, err);
	else if (part == MATCH_ANNOTATION)
		normal = normal_annotation(text, err);
	else
		normal = xstrdup(text);
	if (!normal)
		return false;
	free(match->parts[part]);
	match->parts[part] = normal;
	return true;
}

void match_copy(struct match *to, const struct match *from)
{
	for (size_t i = 0; i < MATCH_PART_COUNT; i++)
		to->parts[i] = from->parts[i] ? xstrdup(from->parts[i]) : NULL;
}

void match_deinit(struct match *match)
{
	for (size_t i = 0; i < MATCH_PART_COUNT; i++)
		free(match->parts[i]);
	*match = (struct match){ 0 };
}

bool match_is_empty(const struct match *match)
{
	return match_equal(match, &(struct match){ 0 });
}

bool match_equal(const struct match *a, const struct match *b)
{
	for (size_t i = 0; i < MATCH_PART_COUNT; i++)
		if (!text_equal(a->parts[i] ? a->parts[i] : "", b->parts[i] ? b->parts[i] : ""))
			return false;
	return true;
}

/* Below its slices a unit's cgroup may be delegated, so names there are anybody's to choose. */
static bool path_is_in_unit(const char *unit, const char *hierarchy, char *path)
{
	char *state;

	if (!text_equal(hierarchy, "unified") && !text_equal(hierarchy, "systemd"))
		return false;
	for (char *name = strtok_r(path, "/", &state); name; name = strtok_r(NULL, "/", &state)) {
		if (fnmatch(unit, name, FNM_NOESCAPE) == 0)
			return true;
		if (!text_ends_with(name, ".slice"))
			break;
	}
	return false;
}

static bool path_is_in_cgroup(const char *cgroup, const char *hierarchy, char *path)
{
	const char *top = strchr(cgroup, '/');

	if (!top)
		return false;
	if (top != cgroup) {
		// A hierarchy with several controllers goes by each of their names too.
		AUTO(mem_release) char *names = xasprintf(",%s,", hierarchy);
		AUTO(mem_release) char *name = xasprintf(",%.*s,", (int)(top - cgroup - 1), cgroup);

		if (!strstr(names, name))
			return false;
	}
	size_t len = text_equal(top, "/") ? 0 : strlen(top);

	return strncmp(path, top, len) == 0 && (path[len] == '\0' || path[len] == '/');
}

/* Each line is "ID:CONTROLLERS:PATH". `test` gets the name under which that is mounted. */
static bool any_cgroup(int dir, const char *wanted,
		       bool (*test)(const char *wanted, const char *hierarchy, char *path))
{
	AUTO(buffer_deinit) struct buffer file = { 0 };

	if (!io_read_file(dir, "cgroup", CGROUP_FILE_MAX_BYTES, &file, NULL))
		return false;
	for (char *rest = file.data, *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");
		const char *hierarchy = strsep(&line, ":");

		if (!line)
			continue;
		if (text_starts_with(hierarchy, "name="))
			hierarchy += strlen("name=");
		if (test(wanted, *hierarchy ? hierarchy : "unified", line))
			return true;
	}
	return false;
}

static bool test_unit(const char *unit, int dir)
{
	return any_cgroup(dir, unit, path_is_in_unit);
}

static bool test_cgroup(const char *cgroup, int dir)
{
	return any_cgroup(dir, cgroup, path_is_in_cgroup);
}

static bool test_user(const char *uid, int dir)
{
	struct proc_status status;

	return procfs_status(dir, &status, NULL) && status.uids[1] == strtoul(uid, NULL, 10);
}

static bool path_matches(const char *pattern, const char *path)
{
	return *path && fnmatch(pattern, strchr(pattern, '/') ? path : text_basename(path), 0) == 0;
}

/* The kernel resolves links, so a virtual environment's python shows only as the first argument. */
static bool test_executable(const char *pattern, int dir)
{
	char path[PATH_MAX];

	procfs_link(dir, "exe", path, sizeof(path));
	if (text_ends_with(path, " (deleted)"))
		path[strlen(path) - strlen(" (deleted)")] = '\0';
	if (path_matches(pattern, path))
		return true;
	procfs_command(dir, path, sizeof(path));
	path[strcspn(path, " ")] = '\0';
	return path_matches(pattern, path);
}

static bool test_command(const char *pattern, int dir)
{
	AUTO(mem_release) char *anywhere = xasprintf("*%s*", pattern);
	char command[COMMAND_LINE_BYTES];

	procfs_command(dir, command, sizeof(command));
	return *command && fnmatch(anywhere, command, 0) == 0;
}

/* Not even "*" matches a name that is missing. */
static bool name_matches(const char *pattern, const char *name)
{
	return name && *name ? fnmatch(pattern, name, 0) == 0 : !*pattern;
}

/* A user calls their containers what they like, so those fit only a pattern that has an @ too. */
static bool test_container(const char *pattern, const struct container *container)
{
	const char *name = container_get(container, CONTAINER_NAME);

	if (strlen(pattern) >= ID_MIN_DIGITS && !pattern[strspn(pattern, "0123456789abcdef")] &&
	    text_starts_with(container_get(container, CONTAINER_ID), pattern))
		return true;
	return !strchr(name, '@') == !strchr(pattern, '@') && name_matches(pattern, name);
}

static bool test_pod(const char *pattern, const struct container *container)
{
	AUTO(mem_release) char *path = container_pod_path(container);

	return name_matches(pattern,
			    strchr(pattern, '/') ? path : container->fields[CONTAINER_POD]);
}

static bool test_namespace(const char *pattern, const struct container *container)
{
	return name_matches(pattern, container->fields[CONTAINER_NAMESPACE]);
}

/* "docker.io/library/python:3.12" also goes by "python:3.12", "python" and "library/python". */
static bool test_image(const char *pattern, const struct container *container)
{
	AUTO(mem_release) char *image = xstrdup(container_get(container, CONTAINER_IMAGE));

	for (const char *cuts = "@:";; cuts++) {
		for (const char *at = image; *at; at += strcspn(at, "/"), at += *at == '/')
			if (name_matches(pattern, at))
				return true;
		if (!*cuts)
			return false;
		*strchrnul(text_basename(image), *cuts) = '\0';
	}
}

static bool test_annotation(const char *pair, const struct container *container)
{
	size_t key_len = strcspn(pair, "=");
	const char *value =
		json_string_value(json_object_getn(container->annotations, pair, key_len));

	return value && pair[key_len] && fnmatch(pair + key_len + 1, value, 0) == 0;
}

bool match_test_container(const struct match *match, const struct container *container)
{
	static bool (*const tests[MATCH_PART_COUNT])(const char *, const struct container *) = {
		[MATCH_CONTAINER] = test_container,
		test_pod,
		test_namespace,
		test_image,
		test_annotation,
	};

	for (size_t i = MATCH_CONTAINER; i < MATCH_PART_COUNT; i++)
		if (match->parts[i] && !(container && tests[i](match->parts[i], container)))
			return false;
	return true;
}

bool match_needs_container(const struct match *match)
{
	return !match_test_container(match, NULL);
}

void match_pin(struct match *match, const struct container *container, bool whole_pod)
{
	match_deinit(match);
	match->parts[MATCH_POD] = xstrdup(container_get(container, CONTAINER_POD));
	match->parts[MATCH_NAMESPACE] = xstrdup(container_get(container, CONTAINER_NAMESPACE));
	if (!whole_pod)
		match->parts[MATCH_CONTAINER] = xstrdup(container_get(container, CONTAINER_NAME));
}

bool match_test(const struct match *match, int dir, const struct container *container)
{
	static bool (*const tests[MATCH_CONTAINER])(const char *, int) = {
		test_unit, test_cgroup, test_user, test_executable, test_command,
	};

	if (!match_test_container(match, container))
		return false;
	AUTO(fd_release) int living = procfs_open_living(dir);

	for (size_t i = 0; i < ARRAY_LEN(tests); i++)
		if (match->parts[i] && !tests[i](match->parts[i], living))
			return false;
	return !match_is_empty(match);
}

bool match_is_undecided(const struct match *match, int dir, const struct container *container)
{
	struct match known = *match;

	if (container && !container->annotations)
		known.parts[MATCH_ANNOTATION] = NULL;
	if (container && !container->fields[CONTAINER_IMAGE])
		known.parts[MATCH_IMAGE] = NULL;
	return !match_equal(&known, match) &&
	       (match_is_empty(&known) || match_test(&known, dir, container));
}

json_t *match_to_json(const struct match *match)
{
	json_t *json = json_object();

	for (size_t i = 0; i < MATCH_PART_COUNT; i++)
		if (match->parts[i])
			json_object_set_new(json, match_part_names[i],
					    json_string(match->parts[i]));
	return json;
}

void match_from_json(struct match *match, const json_t *json)
{
	for (size_t i = 0; i < MATCH_PART_COUNT; i++) {
		const char *text = json_string_value(json_object_get(json, match_part_names[i]));

		match->parts[i] = text ? xstrdup(text) : NULL;
	}
}
