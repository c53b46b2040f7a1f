#include "daemon/reader/tasks/task_kinds.h"

#include "common/base/text.h"

#define COROUTINES_MAX 512
#define NAMES_MAX 512
#define KIND_MAX_BYTES 200

/* Cut between characters. */
static size_t kept_bytes(const char *text)
{
	size_t bytes = strnlen(text, KIND_MAX_BYTES);

	while (bytes && (text[bytes] & 0xc0) == 0x80)
		bytes--;
	return bytes;
}

static bool admit(struct intern *table, const char *text, uint32_t most, uint32_t *out_id)
{
	if (intern_count(table) >= most)
		return intern_find(table, text, kept_bytes(text), out_id);
	*out_id = intern_add(table, text, kept_bytes(text));
	return true;
}

const char *task_kind(struct task_kinds *kinds, const char *coroutine, const char *name)
{
	uint32_t pair[2];

	if (!admit(&kinds->coroutines, coroutine, COROUTINES_MAX, &pair[0]))
		return KIND_OTHER;
	if (pair[0] == kinds->name_counts.len)
		vec_push(&kinds->name_counts, 0);
	uint32_t *count = &kinds->name_counts.items[pair[0]], pairs = intern_count(&kinds->pairs);

	if (name && *count <= NAMES_PER_COROUTINE_MAX &&
	    admit(&kinds->names, name, NAMES_MAX, &pair[1])) {
		*count += intern_add(&kinds->pairs, pair, sizeof(pair)) == pairs;
		if (*count <= NAMES_PER_COROUTINE_MAX)
			return intern_get(&kinds->names, pair[1]);
	}
	return intern_get(&kinds->coroutines, pair[0]);
}

void task_kinds_deinit(struct task_kinds *kinds)
{
	intern_deinit(&kinds->coroutines);
	intern_deinit(&kinds->names);
	intern_deinit(&kinds->pairs);
	vec_deinit(&kinds->name_counts);
}
