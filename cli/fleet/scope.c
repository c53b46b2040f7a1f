#include "cli/fleet/scope.h"

#include "common/base/text.h"

void scope_put_label(struct buffer *sql, const char *key)
{
	if (text_equal(key, "host") || text_equal(key, "service")) {
		buffer_puts(sql, key);
		return;
	}
	buffer_puts(sql, "label_values[indexOf(label_keys, ");
	wire_quote(sql, key);
	buffer_puts(sql, ")]");
}

static char *trimmed(const char *text, size_t len)
{
	for (; len && *text == ' '; len--)
		text++;
	while (len && text[len - 1] == ' ')
		len--;
	return xasprintf("%.*s", (int)len, text);
}

static bool add_term(struct buffer *sql, struct buffer *name, const char *term, bool may_be_service,
		     struct error *err)
{
	const char *equals = strchr(term, '='), *rest = equals ? equals + 1 : term;
	bool negated = equals && equals > term && equals[-1] == '!';
	AUTO(mem_release)
	char *key = equals ? trimmed(term, (size_t)(equals - term) - negated) : xstrdup("service");
	AUTO(mem_release) char *value = trimmed(rest, strlen(rest));

	if (!*key || (!equals && (!may_be_service || !*value)))
		return fail(err, ERR_USAGE, "\"%s\" is not %sa label such as env=prod or env!=prod",
			    term, may_be_service ? "a service, nor " : "");
	buffer_puts(sql, " AND ");
	scope_put_label(sql, key);
	buffer_puts(sql, negated ? " != " : " = ");
	wire_quote(sql, value);
	buffer_printf(name, "%s%s", name->len ? "," : "", term);
	return true;
}

bool scope_init(struct scope *scope, const struct fleet_choice *choice, struct error *err)
{
	AUTO(buffer_deinit) struct buffer sql = { 0 };
	AUTO(buffer_deinit) struct buffer name = { 0 };

	buffer_puts(&sql, "last_id > 0");
	for (const char *at = choice->target; at;) {
		const char *end = strchrnul(at, ',');
		AUTO(mem_release) char *term = trimmed(at, (size_t)(end - at));

		if (!add_term(&sql, &name, term, true, err))
			return false;
		at = *end ? end + 1 : NULL;
	}
	VEC_EACH(label, choice->labels)
		if (!add_term(&sql, &name, *label, false, err))
			return wrap(err, "--label");
	buffer_puts(&name, name.len ? "" : "all services");
	*scope = (struct scope){ buffer_take(&sql), buffer_take(&name) };
	return true;
}

void scope_deinit(struct scope *scope)
{
	free(scope->condition);
	free(scope->name);
	*scope = (struct scope){ 0 };
}
