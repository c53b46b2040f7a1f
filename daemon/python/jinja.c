#include "daemon/python/jinja.h"

#include "common/base/text.h"
#include "daemon/python/container.h"

#define GLOBALS_MAX 4096
#define CONSTANTS_MAX 65536
#define DEPTH_MAX 16
#define TABLE_MAX_CHARACTERS ((size_t)1 << 20)
#define BLOCK_PREFIX "block_"
#define TOP_LEVEL "<module>"

/* From this line of the generated code on, it stands for that line of the template. */
struct pair {
	int32_t template_line, code_line;
	bool is_own; /* it lies in the code at hand, and not in a function that this defines */
};

typedef VEC(struct pair) pair_vec;

/* The name to show, or NULL if Jinja gives no function this one. The caller frees it. */
static char *readable_name(const char *qualified)
{
	const char *dot = strrchr(qualified, '.'), *name = dot ? dot + 1 : qualified;

	if (text_equal(qualified, "root"))
		return xstrdup("<template>");
	if (text_starts_with(name, BLOCK_PREFIX) && !dot)
		return xasprintf("<block %s>", name + strlen(BLOCK_PREFIX));
	if (text_equal(name, "macro") || text_equal(name, "loop"))
		return xasprintf("<%s>", name);
	// The condition of a loop is a numbered function.
	if (text_starts_with(name, "t_") && name[2] && !name[2 + strspn(name + 2, "0123456789")])
		return xstrdup("<loop>");
	return text_equal(name, TOP_LEVEL) ? xstrdup(name) : NULL;
}

static bool begins_with(const struct objects *objects, const dict_item_vec *items,
			const char *first, const char *second)
{
	return items->len >= 2 && object_is_string(objects, items->items[0].key, first) &&
	       object_is_string(objects, items->items[1].key, second);
}

/* Without its globals, the file's name must say whether code is a template's. */
static bool looks_like_template(const struct code *code)
{
	const char *suffix = strrchr(text_basename(code->file), '.');

	return !text_equal(code->name, TOP_LEVEL) &&
	       (text_equal(code->file, "<template>") ||
		(code->file[0] != '<' && suffix && !text_starts_with(suffix, ".py")));
}

/* Whether `outer` is the code object at `wanted`, or defines it. */
static bool contains(const struct objects *objects, raddr_t outer, raddr_t wanted, unsigned depth,
		     size_t *budget)
{
	address_vec constants = { 0 };
	bool found = outer == wanted;

	if (!found && depth < DEPTH_MAX && object_kind(objects, outer) == OBJECT_CODE &&
	    container_items(
		    objects,
		    remote_word(objects->mem, outer + objects->python->offsets.code_constants),
		    *budget, &constants)) {
		*budget -= constants.len;
		VEC_EACH(constant, &constants)
			found = found || contains(objects, *constant, wanted, depth + 1, budget);
	}
	vec_deinit(&constants);
	return found;
}

/* A template that is loaded again may get the addresses of its old self, with other lines. */
static bool belongs(const struct objects *objects, const struct code *code,
		    const dict_item_vec *globals)
{
	size_t budget = CONSTANTS_MAX;
	struct code_identity now;

	if (!code_identify(objects, code->address, true, &now) ||
	    now.header != code->identity.header || now.contents != code->identity.contents)
		return false;
	VEC_EACH(item, globals)
		if (object_kind(objects, item->value) == OBJECT_FUNCTION &&
		    contains(objects,
			     remote_word(objects->mem,
					 item->value + objects->python->offsets.function_code),
			     code->address, 0, &budget))
			return true;
	return false;
}

/* The text is like "1=13&2=16", in the order of the generated lines. */
static bool parse_table(const char *text, pair_vec *out)
{
	for (long previous = 0; *text;) {
		char *end;
		long template_line = strtol(text, &end, 10);
		long code_line = *end == '=' ? strtol(end + 1, &end, 10) : 0;

		if (template_line < 1 || template_line > INT32_MAX ||
		    code_line < MAX(previous, 1) || code_line > INT32_MAX ||
		    (*end && *end++ != '&'))
			return false;
		vec_push(out, (struct pair){ (int32_t)template_line, (int32_t)code_line, false });
		previous = code_line;
		text = end;
	}
	return true;
}

static bool read_table(const struct objects *objects, const dict_item_vec *globals, pair_vec *out)
{
	raddr_t string = dict_items_find(objects, globals, "debug_info");
	AUTO(buffer_deinit) struct buffer text = { 0 };

	return object_kind(objects, string) == OBJECT_STRING &&
	       object_read_long_string(objects, string, TABLE_MAX_CHARACTERS, &text) &&
	       parse_table(text.data, out);
}

/* The pair that is in force at that line, or NULL before the first. */
static struct pair *pair_at(const pair_vec *table, int32_t code_line)
{
	size_t low = 0, high = table->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (table->items[middle].code_line <= code_line)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &table->items[low - 1] : NULL;
}

/*
 * As in Jinja's own tracebacks, what comes before the first pair is on line 1. Those also put what
 * follows a macro on the macro's last line, the call of a parent template above all. Here it has
 * none.
 */
static void apply(pair_vec *table, struct code *code)
{
	const struct pair *first = pair_at(table, code->generated_first_line);

	code->first_line = first ? first->template_line : 1;
	for (size_t unit = 0; unit < code->unit_count; unit++) {
		struct pair *pair = pair_at(table, code->generated_lines[unit]);

		if (pair && pair->code_line == code->generated_lines[unit])
			pair->is_own = true;
	}
	for (size_t unit = 0; unit < code->unit_count; unit++) {
		const struct pair *pair = pair_at(table, code->generated_lines[unit]);

		if (code->generated_lines[unit] > 0 && (pair == first || (pair && pair->is_own)))
			code->lines[unit] = pair ? pair->template_line : 1;
	}
	free(code->generated_lines);
	code->generated_lines = NULL;
}

/* Puts the generated lines aside, if it is a template's code. */
static bool recognise(const struct objects *objects, struct code *code, raddr_t globals)
{
	AUTO(mem_release) char *name = readable_name(code->name);
	dict_item_vec items = { 0 };

	if (!name)
		return false;
	bool is_read = dict_items(objects, globals, 2, &items);
	bool is_template = is_read && begins_with(objects, &items, "environment", "__file__");
	bool is_module = is_read && begins_with(objects, &items, "__name__", "__doc__");

	vec_deinit(&items);
	if (!is_template && (is_module || !looks_like_template(code)))
		return false;
	free(code->name);
	code->name = xstrdup(name);
	code->generated_lines = code->lines;
	code->generated_first_line = code->first_line;
	code->lines = xcalloc(code->unit_count, sizeof(*code->lines));
	code->first_line = 0;
	return true;
}

void jinja_translate(const struct objects *objects, struct code *code, raddr_t globals)
{
	dict_item_vec items = { 0 };
	pair_vec table = { 0 };

	if (!code->generated_lines && !recognise(objects, code, globals))
		return;
	if (dict_items(objects, globals, GLOBALS_MAX, &items) &&
	    read_table(objects, &items, &table) && belongs(objects, code, &items))
		apply(&table, code);
	vec_deinit(&items);
	vec_deinit(&table);
}
