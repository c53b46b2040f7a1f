#include "daemon/reader/endpoints/routes.h"

#include "common/base/text.h"

#include <bsd/stdlib.h>
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

/* A table that is full starts afresh. */
#define REMEMBERED_MAX 16384
#define STAND_IN_MARK '\1'
#define HASH_DIGITS 11
#define PATTERN_CHARACTERS "<{([\\*?+."

_Static_assert(1 + 2 * HASH_DIGITS < UNROUTED_BYTES, "a stand-in has two hashes");

struct routes {
	struct intern names;
	struct map paths, shapes; /* each leads to a name, or to `ambiguous` */
	struct map doubted; /* the hashes of names that were read once, from a moving request */
	uint64_t salt;
};

/* A path's shape is the same with other ids. Any part with a digit is taken for one, but "v2". */
struct path_hashes {
	uint64_t path, shape; /* the second is 0 if there is no id */
};

static const char ambiguous[] = "";

static struct routes *routes_of(struct sampler *sampler)
{
	if (!sampler->routes) {
		sampler->routes = xcalloc(1, sizeof(*sampler->routes));
		arc4random_buf(&sampler->routes->salt, sizeof(sampler->routes->salt));
	}
	return sampler->routes;
}

/* A client can send any word, and none but these is stored. */
static const char *method_of(const char *sent)
{
	static const char *const methods[] = { "GET",	"HEAD",	  "POST",    "PUT",
					       "PATCH", "DELETE", "OPTIONS", "QUERY" };

	for (size_t i = 0; i < ARRAY_LEN(methods); i++)
		if (text_equal(sent, methods[i]))
			return methods[i];
	return "OTHER";
}

static size_t count_digits(const char *part, size_t bytes)
{
	size_t digits = 0;

	for (size_t i = 0; i < bytes; i++)
		digits += part[i] >= '0' && part[i] <= '9';
	return digits;
}

static bool is_id(const char *part, size_t bytes)
{
	size_t digits = count_digits(part, bytes);

	return digits && !(*part == 'v' && digits == bytes - 1);
}

static uint64_t cut_hash(uint64_t hash)
{
	return hash >> (64 - 4 * HASH_DIGITS) | 1;
}

static struct path_hashes hash_path(const char *path, uint64_t seed)
{
	struct path_hashes hashes = { XXH3_64bits_withSeed(path, strlen(path), seed), seed };
	bool has_id = false;

	for (size_t bytes; *path++; path += bytes) {
		bytes = strcspn(path, "/");
		if (is_id(path, bytes)) {
			has_id = true;
			hashes.shape = XXH3_64bits_withSeed("/", count_digits(path, bytes) == bytes,
							    ~hashes.shape);
		} else {
			hashes.shape = XXH3_64bits_withSeed(path, bytes, hashes.shape);
		}
	}
	return (struct path_hashes){ cut_hash(hashes.path), has_id ? cut_hash(hashes.shape) : 0 };
}

/* Up to the next slash that is not inside brackets, as one in "[^/]+" is. */
static size_t pattern_part_bytes(const char *pattern)
{
	size_t bytes = 0;

	for (int depth = 0; pattern[bytes] && (depth > 0 || pattern[bytes] != '/'); bytes++)
		depth += (strchr("([{", pattern[bytes]) != NULL) -
			 (strchr(")]}", pattern[bytes]) != NULL);
	return bytes;
}

/* Whether the parts agree, and each of the path's ids is a variable of the pattern. */
static bool shape_fits(const char *path, const char *pattern)
{
	bool is_variable = false;

	while (*path == '/' && *pattern == '/') {
		size_t bytes = strcspn(++path, "/"), pattern_bytes = pattern_part_bytes(++pattern);
		bool is_same = bytes == pattern_bytes && memcmp(path, pattern, bytes) == 0;

		is_variable = !is_same && strcspn(pattern, PATTERN_CHARACTERS) < pattern_bytes;
		if (!is_variable && (!is_same || is_id(path, bytes)))
			return false;
		path += bytes;
		pattern += pattern_bytes;
	}
	// The last variable may take the rest of the path.
	return !*pattern && (!*path || is_variable);
}

/* A server may have put a prefix before the path that the pattern is for. */
static bool shape_fits_end(const char *path, const char *pattern)
{
	while (!shape_fits(path, pattern)) {
		size_t bytes = *path ? strcspn(++path, "/") : 0;

		if (!bytes || is_id(path, bytes))
			return false;
		path += bytes;
	}
	return true;
}

static void remember(struct map *table, uint64_t hash, const char *name)
{
	const char *known = map_get(table, hash);

	if (table->len >= REMEMBERED_MAX)
		map_deinit(table);
	map_put(table, hash, (void *)(known && known != name ? ambiguous : name));
}

static void learn(struct routes *routes, const struct found_clues *clues, struct path_hashes hashes,
		  const char *name)
{
	if (hashes.shape && clues->route[0] && shape_fits_end(clues->path, clues->route))
		remember(&routes->shapes, hashes.shape, name);
	remember(&routes->paths, hashes.path, name);
}

/* NULL if it is not known yet. */
static const char *recall(const struct routes *routes, struct path_hashes hashes)
{
	return map_get(&routes->paths, hashes.path) ?: map_get(&routes->shapes, hashes.shape);
}

/* Memory that was freed under a read may hold any text, so a new name must then be seen twice. */
static const char *admit(struct routes *routes, const char *name, bool held_still)
{
	size_t bytes = strlen(name);
	uint32_t id;

	if (intern_find(&routes->names, name, bytes, &id))
		return intern_get(&routes->names, id);
	if (intern_count(&routes->names) >= ENDPOINTS_MAX)
		return ENDPOINT_OTHER;
	uint64_t hash = XXH3_64bits_withSeed(name, bytes, routes->salt) | 1;

	if (held_still || map_remove(&routes->doubted, hash))
		return intern_get(&routes->names, intern_add(&routes->names, name, bytes));
	remember(&routes->doubted, hash, ambiguous);
	return NULL;
}

struct place_request routes_name(struct sampler *sampler, const struct image *image,
				 const struct found_clues *clues, bool held_still)
{
	struct routes *routes = routes_of(sampler);
	struct place_request request = { .key = clues->key,
					 .stamp = clues->stamp,
					 .has_start = clues->has_start,
					 .is_answered = clues->is_answered };
	const char *method = clues->method[0] ? method_of(clues->method) : "";
	char name[sizeof("OPTIONS ") + sizeof(clues->route)];

	snprintf(name, sizeof(name), "%s %s", method, clues->route);
	// A route whose method could not be read would be a second name for its endpoint.
	if (clues->route[0] ? *method : clues->view[0])
		request.endpoint = admit(routes, clues->route[0] ? name : clues->view, held_still);
	if (!*method || clues->path[0] != '/')
		return request.endpoint ? request : (struct place_request){ 0 };
	// Workers learn from each other, but another program may route the same path elsewhere.
	const char *program = image->process.command;
	uint64_t seed = XXH3_64bits_withSeed(program, strlen(program), routes->salt);
	struct path_hashes hashes =
		hash_path(clues->path, XXH3_64bits_withSeed(method, strlen(method), seed));

	if (request.endpoint) {
		learn(routes, clues, hashes, request.endpoint);
		return request;
	}
	const char *known = recall(routes, hashes);

	if (known && known != ambiguous)
		request.endpoint = known;
	else
		snprintf(request.unrouted, sizeof(request.unrouted), "%c%0*" PRIx64 "%0*" PRIx64,
			 STAND_IN_MARK, HASH_DIGITS, hashes.path, HASH_DIGITS, hashes.shape);
	return request;
}

static uint64_t read_hash(const char *digits)
{
	char text[HASH_DIGITS + 1] = "";

	return strtoull(memcpy(text, digits, HASH_DIGITS), NULL, 16);
}

static bool is_stand_in(const char *text)
{
	return *text == STAND_IN_MARK && strlen(text) == 1 + 2 * HASH_DIGITS;
}

static const char *replace_stand_in(void *routes, const char *text)
{
	if (!is_stand_in(text))
		return text;
	struct path_hashes hashes = { read_hash(text + 1), read_hash(text + 1 + HASH_DIGITS) };

	return recall(routes, hashes) ?: "";
}

void routes_resolve(struct routes *routes, struct profile *chunk)
{
	for (uint32_t id = 0; routes && id < intern_count(&chunk->threads); id++) {
		if (is_stand_in(profile_string(chunk, profile_thread(chunk, id)->endpoint))) {
			profile_rename(chunk, &(struct renaming){ replace_stand_in, routes });
			return;
		}
	}
}
