#include "daemon/supervisor/config/config.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "daemon/supervisor/config/options.h"
#include "daemon/supervisor/process/naming.h"

#include <ctype.h>
#include <fcntl.h>
#include <grp.h>
#include <iconv.h>
#include <ini.h>

#define FILE_MAX_BYTES ((size_t)1 << 20)
#define LINE_MAX_BYTES 4096
#define RULES_MAX 128
#define DEFAULT_GROUP "profd"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define HOUR_NS (3600 * NS_PER_S)
#define DAY_NS (24 * HOUR_NS)
#define SIZE_MIN_BYTES (1 << 20)

static const struct config defaults = {
	.gpu = true,
	.keep_source = true,
	.keep_seconds_ns = 2 * HOUR_NS,
	.keep_minutes_ns = 2 * DAY_NS,
	.keep_ten_minutes_ns = 7 * DAY_NS,
	.max_age_ns = 35 * DAY_NS,
	.max_bytes = INT64_C(2) << 30,
};

/* inih splits the settings; it is fed line by line, as it reports neither lines nor sections. */
struct parser {
	struct config config;
	const char *rest;
	int line, rule_line; /* rule_line is 0 outside a rule */
	json_t *seen;	     /* the line of each key in this section */
	int error_line;
	struct error error;
};

static char *trim(char *text)
{
	size_t len = strlen(text);

	while (len && isspace((unsigned char)text[len - 1]))
		text[--len] = '\0';
	return text + strspn(text, " \t");
}

/* Word processors and chat programs turn straight quotes into the others. */
static const char *const quotes[] = { "\"", "'", "“", "”", "„", "‘", "’", "‚", "«", "»" };

static bool are_a_pair(const char *opening, const char *closing)
{
	return text_equal(opening, closing) || strlen(opening) > 1 || strlen(closing) > 1;
}

static char *unquote(char *text)
{
	for (size_t i = 0; i < ARRAY_LEN(quotes); i++) {
		char *inner = text_starts_with(text, quotes[i]) ? text + strlen(quotes[i]) : NULL;

		for (size_t j = 0; inner && j < ARRAY_LEN(quotes); j++) {
			if (text_ends_with(inner, quotes[j]) && are_a_pair(quotes[i], quotes[j])) {
				inner[strlen(inner) - strlen(quotes[j])] = '\0';
				return inner;
			}
		}
	}
	return text;
}

static bool end_section(struct parser *parser, struct error *err)
{
	const struct config *config = &parser->config;

	json_object_clear(parser->seen);
	if (parser->rule_line &&
	    match_is_empty(&config->rules.items[config->rules.len - 1].match)) {
		parser->line = parser->rule_line;
		return fail(err, ERR_USAGE,
			    "the rule does not say which processes it is for; give it a unit, "
			    "cgroup, user, executable, command, container, pod, namespace, image "
			    "or annotation");
	}
	parser->rule_line = 0;
	return true;
}

static bool begin_section(struct parser *parser, const char *line, struct error *err)
{
	AUTO(mem_release) char *copy = xstrdup(line + 1);
	char *close = strchr(copy, ']');

	if (!end_section(parser, err))
		return false;
	if (!close || !strchr("#;", *trim(close + 1)))
		return fail(err, ERR_USAGE,
			    "a section is [daemon] or [rule NAME], alone on its line");
	*close = '\0';
	char *title = trim(copy);

	if (strcasecmp(title, "daemon") == 0)
		return true;
	if (strncasecmp(title, "rule", 4) != 0 || !isblank((unsigned char)title[4]))
		return fail(err, ERR_USAGE, "[%s] is neither [daemon] nor [rule NAME]", title);
	const char *name = unquote(trim(title + 4));

	if (!naming_check(name, err))
		return false;
	if (config_rule(&parser->config, name))
		return fail(err, ERR_USAGE, "there is already a rule %s", name);
	if (parser->config.rules.len == RULES_MAX)
		return fail(err, ERR_LIMIT, "there are at most %d rules", RULES_MAX);
	vec_push(&parser->config.rules,
		 (struct rule){ .name = xstrdup(name), .options = json_object() });
	parser->rule_line = parser->line;
	return true;
}

static char *feed_line(char *out, int out_bytes, void *context)
{
	struct parser *parser = context;
	const char *at = parser->rest;
	size_t len = 0;

	if (!*at || parser->error_line)
		return NULL;
	parser->line++;
	for (; *at && *at != '\n' && *at != '\r' && len < (size_t)out_bytes - 2; at++) {
		bool odd_space = text_starts_with(at, NO_BREAK_SPACE);

		if (text_starts_with(at, BYTE_ORDER_MARK))
			at += 2;
		else
			out[len++] = (char)(odd_space ? ' ' : *at);
		at += odd_space;
	}
	out[len] = '\0';
	parser->rest = at + (text_starts_with(at, "\r\n") ? 2 : *at != '\0');
	const char *line = trim(out);
	bool ok = strchr("\r\n", *at) || fail(&parser->error, ERR_LIMIT, "the line is too long");

	if (!ok || (*line == '[' && !begin_section(parser, line, &parser->error)))
		parser->error_line = parser->line;
	return parser->error_line ? NULL : out;
}

static bool parse_group(const char *text, gid_t *out, struct error *err)
{
	const struct group *group = getgrnam(text);
	int64_t number = group ? group->gr_gid : NO_GROUP;

	// The default group exists only once profd has been installed.
	if (!group && !text_equal(text, DEFAULT_GROUP) &&
	    !units_parse_integer(text, 0, UINT32_MAX - 1, &number, NULL))
		return fail(err, ERR_USAGE, "there is no group \"%s\"", text);
	*out = (gid_t)number;
	return true;
}

/* A bare number or a 0 here could be meant as days or as "no limit", and would delete history. */
static bool parse_age(const char *text, int64_t *out_ns, struct error *err)
{
	*out_ns = INT64_MAX;
	if (strcasecmp(text, "unlimited") == 0)
		return true;
	if (!units_parse_duration(text, out_ns, err))
		return false;
	return (*out_ns > 0 && isalpha((unsigned char)text[strlen(text) - 1])) ||
	       fail(err, ERR_USAGE,
		    "give a time above 0 with its unit, such as 2h or 30d, or unlimited");
}

/* Where days are usual, "6m" and "6ms" are more likely meant as months. */
static bool parse_long_age(const char *text, int64_t *out_ns, struct error *err)
{
	char *unit;
	double amount = strtod(text, &unit);

	unit += strspn(unit, " \t");
	if (unit != text && (strcasecmp(unit, "m") == 0 || strcasecmp(unit, "ms") == 0))
		return fail(err, ERR_USAGE,
			    "\"%s\" could be meant as months. Write %gd for that, or %gmin for "
			    "minutes",
			    text, 30 * amount, amount);
	return parse_age(text, out_ns, err);
}

static bool parse_size(const char *text, int64_t *out_bytes, struct error *err)
{
	*out_bytes = INT64_MAX;
	return strcasecmp(text, "unlimited") == 0 ||
	       (units_parse_bytes(text, out_bytes, NULL) && *out_bytes >= SIZE_MIN_BYTES) ||
	       fail(err, ERR_USAGE, "give a size of at least 1M, such as 500M or 2G, or unlimited");
}

static bool set_in_daemon(struct config *config, const char *key, const char *value,
			  struct error *err)
{
	if (text_equal(key, "trigger"))
		return options_parse_trigger(value, &config->trigger_choice, err);
	if (text_equal(key, "user-attach"))
		return options_parse_switch(value, &config->user_attach, err);
	if (text_equal(key, "user-heap"))
		return options_parse_switch(value, &config->user_heap, err);
	if (text_equal(key, "gpu"))
		return options_parse_switch(value, &config->gpu, err);
	if (text_equal(key, "group"))
		return parse_group(value, &config->group, err);
	if (text_equal(key, "keep-source"))
		return options_parse_switch(value, &config->keep_source, err);
	if (text_equal(key, "keep-seconds"))
		return parse_age(value, &config->keep_seconds_ns, err);
	if (text_equal(key, "keep-minutes"))
		return parse_long_age(value, &config->keep_minutes_ns, err);
	if (text_equal(key, "keep-ten-minutes"))
		return parse_long_age(value, &config->keep_ten_minutes_ns, err);
	if (text_equal(key, "max-age"))
		return parse_long_age(value, &config->max_age_ns, err);
	if (text_equal(key, "max-size"))
		return parse_size(value, &config->max_bytes, err);
	return fail(err, ERR_USAGE,
		    "the daemon has no such setting; it has trigger, user-attach, user-heap, "
		    "group, gpu, keep-source, keep-seconds, keep-minutes, keep-ten-minutes, "
		    "max-age and max-size");
}

static bool set_in_rule(struct rule *rule, const char *key, const char *value, struct error *err)
{
	for (enum match_part part = 0; part < MATCH_PART_COUNT; part++)
		if (text_equal(key, match_part_names[part]))
			return match_set(&rule->match, part, value, err);
	const char *comma = strstr(value, ", ");

	if (text_equal(key, "label") && comma && strchr(comma, '='))
		return fail(err, ERR_USAGE, "give each label a line of its own");
	if (!text_equal(key, "name") && !text_equal(key, "duration")) {
		if (options_parse(rule->options, key, value, err))
			return true;
		if (err->kind != ERR_NOT_FOUND)
			return false;
	}
	return fail(err, ERR_USAGE,
		    "a rule has no such setting; it has unit, cgroup, user, executable, command, "
		    "container, pod, namespace, image, annotation, label, rate, max-overhead, "
		    "nonblocking, children, endpoints, trigger, native, timeline, "
		    "heap and heap-interval");
}

static bool set(struct parser *parser, const char *key, const char *value, struct error *err)
{
	struct config *config = &parser->config;
	json_t *earlier = json_object_get(parser->seen, key);

	if (earlier && !text_equal(key, "label"))
		return fail(err, ERR_USAGE, "it is already set on line %d",
			    (int)json_integer_value(earlier));
	json_object_set_new(parser->seen, key, json_integer(parser->line));
	if (parser->rule_line)
		return set_in_rule(&config->rules.items[config->rules.len - 1], key, value, err);
	return set_in_daemon(config, key, value, err);
}

static int on_setting(void *context, const char *section, const char *typed_key,
		      const char *typed_value)
{
	AUTO(mem_release) char *key = xstrdup(typed_key);
	AUTO(mem_release) char *value = xstrdup(typed_value);
	struct parser *parser = context;

	(void)section;
	for (char *at = key; *at; at++)
		*at = (char)(*at == '_' || *at == ' ' ? '-' : tolower((unsigned char)*at));
	if (!set(parser, key, unquote(value), &parser->error)) {
		error_prefix(&parser->error, "%s", typed_key);
		parser->error_line = parser->line;
	}
	return 1;
}

/* Some Windows editors save UTF-16, with a byte order mark. */
static void convert_utf16(struct buffer *file)
{
	if (!text_starts_with(file->data, "\xff\xfe") && !text_starts_with(file->data, "\xfe\xff"))
		return;
	iconv_t converter = iconv_open("UTF-8", "UTF-16");

	if ((intptr_t)converter == -1)
		return;
	size_t in_left = file->len, out_bytes = 2 * file->len, out_left = out_bytes;
	AUTO(mem_release) char *converted = xcalloc(out_bytes, 1);
	char *in = file->data, *out = converted;

	if (iconv(converter, &in, &in_left, &out, &out_left) != (size_t)-1) {
		buffer_truncate(file, 0);
		buffer_append(file, converted, out_bytes - out_left);
	}
	iconv_close(converter);
}

static void parse(struct parser *parser)
{
	ini_allow_multiline = false;
	ini_inline_comment_prefixes = "#;";
	ini_max_line = LINE_MAX_BYTES;
	ini_stop_on_first_error = true;
	parser->seen = json_object();
	if (ini_parse_stream(feed_line, parser, on_setting, parser) != 0) {
		parser->error_line = parser->line;
		error_set(&parser->error, ERR_USAGE,
			  "expected KEY = VALUE, a [section] or a # comment");
	}
	if (!parser->error_line && !end_section(parser, &parser->error))
		parser->error_line = parser->line;
	json_decref(parser->seen);
}

bool config_load(const char *path, struct config *out, struct error *err)
{
	const char *name = path ? path : CONFIG_DEFAULT_PATH;
	AUTO(buffer_deinit) struct buffer file = { 0 };
	struct parser parser = { .config = defaults, .rest = "" };

	if (!io_read_file(AT_FDCWD, name, FILE_MAX_BYTES, &file, &parser.error) &&
	    (path || parser.error.kind != ERR_NOT_FOUND))
		return fail(err, parser.error.kind, "the configuration: %s", parser.error.message);
	if (file.len) {
		convert_utf16(&file);
		if (strlen(file.data) != file.len)
			return fail(err, ERR_INVALID, "%s is not text; save it as UTF-8", name);
		parser.rest = file.data;
	}
	parse_group(DEFAULT_GROUP, &parser.config.group, NULL);
	parse(&parser);
	if (parser.error_line) {
		config_deinit(&parser.config);
		return fail(err, ERR_INVALID, "%s:%d: %s", name, parser.error_line,
			    parser.error.message);
	}
	*out = parser.config;
	return true;
}

void config_deinit(struct config *config)
{
	VEC_EACH(rule, &config->rules) {
		free(rule->name);
		match_deinit(&rule->match);
		json_decref(rule->options);
	}
	vec_deinit(&config->rules);
}

const struct rule *config_rule(const struct config *config, const char *name)
{
	VEC_EACH(rule, &config->rules)
		if (strcasecmp(rule->name, name) == 0)
			return rule;
	return NULL;
}

static struct short_text age_text(int64_t age_ns)
{
	return age_ns == INT64_MAX ? (struct short_text){ "unlimited" } : units_duration(age_ns);
}

char *config_describe_history(const struct config *config)
{
	int64_t all_ns = config->max_age_ns, seconds_ns = MIN(config->keep_seconds_ns, all_ns);
	int64_t minutes_ns = CLAMP(config->keep_minutes_ns, seconds_ns, all_ns);
	int64_t tens_ns = CLAMP(config->keep_ten_minutes_ns, minutes_ns, all_ns);

	return xasprintf("keeps seconds: %s; minutes: %s; ten minutes: %s; anything: %s; size: %s",
			 age_text(seconds_ns).text, age_text(minutes_ns).text,
			 age_text(tens_ns).text, age_text(all_ns).text,
			 config->max_bytes == INT64_MAX
				 ? "unlimited"
				 : units_bytes((double)config->max_bytes).text);
}
