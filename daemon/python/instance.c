#include "daemon/python/instance.h"

#include "common/base/text.h"

#define ATTRIBUTES_MAX 65536
#define MEMBERS_MAX 128
#define MEMBER_OBJECT 6
#define MEMBER_OBJECT_OR_ERROR 16
/* The last byte of the header of inline values says whether they are still in use. */
#define VALUES_VALID_BYTE 3

/* PyMemberDef, which is part of the stable ABI. */
struct member {
	raddr_t name;
	int32_t type;
	int64_t offset;
	int32_t flags;
	raddr_t doc;
};

static raddr_t word_before(const struct objects *objects, raddr_t object, unsigned words)
{
	return remote_word(objects->mem, object - words * sizeof(raddr_t));
}

static struct instance_storage managed_storage(const struct objects *objects, raddr_t instance,
					       raddr_t type, uint64_t flags)
{
	const struct python_layout *layout = objects->python->layout;
	raddr_t dict = word_before(objects, instance, layout->free_threaded ? 1 : 3);
	uint8_t valid;

	if (layout->minor == 11)
		return (struct instance_storage){ dict, word_before(objects, instance, 4) };
	if (layout->minor == 12 && dict & 1)
		return (struct instance_storage){ .values = dict + 1 };
	if (layout->minor == 12 || dict || !(flags & TYPE_HAS_INLINE_VALUES))
		return (struct instance_storage){ .dict = dict };
	raddr_t values =
		instance + remote_word(objects->mem, type + objects->python->offsets.type_bytes);

	if (!remote_read(objects->mem, values + VALUES_VALID_BYTE, &valid, 1) || !valid)
		values = 0;
	return (struct instance_storage){ .values = values };
}

/* A negative offset counts from the end of an object of variable size. */
static raddr_t plain_dict(const struct objects *objects, raddr_t instance, raddr_t type,
			  int64_t offset)
{
	const struct python_offsets *at = &objects->python->offsets;
	raddr_t from = instance;

	if (offset < 0) {
		uint64_t count = remote_word(objects->mem, instance + at->object_length);
		uint64_t bytes = remote_word(objects->mem, type + at->type_bytes) +
				 ((int64_t)count < 0 ? -count : count) *
					 remote_word(objects->mem, type + at->type_item_bytes);

		from += (bytes + sizeof(raddr_t) - 1) & -sizeof(raddr_t);
	}
	return remote_word(objects->mem, from + (uint64_t)offset);
}

bool instance_storage(const struct objects *objects, raddr_t instance, struct instance_storage *out)
{
	const struct python_offsets *at = &objects->python->offsets;
	raddr_t type = object_type(objects, instance);

	if (!type)
		return false;
	uint64_t flags = remote_word(objects->mem, type + at->type_flags);
	int64_t offset = (int64_t)remote_word(objects->mem, type + at->type_dict_offset);

	if (objects->python->layout->minor >= 11 && flags & TYPE_HAS_MANAGED_DICT)
		*out = managed_storage(objects, instance, type, flags);
	else if (offset)
		*out = (struct instance_storage){ .dict = plain_dict(objects, instance, type,
								     offset) };
	else
		return false;
	return true;
}

bool instance_items(const struct objects *objects, raddr_t instance, size_t limit,
		    dict_item_vec *out)
{
	const struct python_offsets *at = &objects->python->offsets;
	struct instance_storage storage;

	if (!instance_storage(objects, instance, &storage))
		return false;
	if (storage.dict)
		return dict_items(objects, storage.dict, limit, out);
	return !storage.values ||
	       dict_keys_items(objects,
			       remote_word(objects->mem,
					   object_type(objects, instance) + at->type_shared_keys),
			       storage.values, limit, out);
}

static bool is_named(const struct objects *objects, const struct type_member *member,
		     const char *name)
{
	char text[MEMBER_NAME_BYTES];
	size_t bytes = strlen(name) + 1;

	return bytes <= sizeof(text) && remote_read(objects->mem, member->name, text, bytes) &&
	       memcmp(text, name, bytes) == 0;
}

void type_members(const struct objects *objects, raddr_t type, type_member_vec *out)
{
	const struct python_offsets *at = &objects->python->offsets;

	for (size_t depth = 0; type && depth < TYPE_BASES_MAX; depth++) {
		raddr_t members = remote_word(objects->mem, type + at->type_members);
		struct member member;

		for (size_t i = 0; members && i < MEMBERS_MAX; i++) {
			if (!remote_read(objects->mem, members + i * sizeof(member), &member,
					 sizeof(member)) ||
			    !member.name)
				break;
			if (member.type == MEMBER_OBJECT || member.type == MEMBER_OBJECT_OR_ERROR)
				vec_push(out, (struct type_member){ member.name,
								    (uint64_t)member.offset });
		}
		type = remote_word(objects->mem, type + at->type_base);
	}
}

static raddr_t find_member(const struct objects *objects, raddr_t instance, const char *name)
{
	type_member_vec members = { 0 };
	raddr_t value = 0;

	type_members(objects, object_type(objects, instance), &members);
	VEC_EACH(member, &members) {
		if (is_named(objects, member, name)) {
			value = remote_word(objects->mem, instance + member->offset);
			break;
		}
	}
	vec_deinit(&members);
	return value;
}

raddr_t instance_attribute(const struct objects *objects, raddr_t instance, const char *name)
{
	dict_item_vec items = { 0 };
	raddr_t value = instance_items(objects, instance, ATTRIBUTES_MAX, &items)
				? dict_items_find(objects, &items, name)
				: 0;

	vec_deinit(&items);
	return value ? value : find_member(objects, instance, name);
}

raddr_t weak_reference_target(const struct objects *objects, raddr_t reference)
{
	raddr_t target =
		remote_word(objects->mem, reference + objects->python->offsets.weak_target);
	enum object_kind kind = object_kind(objects, target);

	return kind == OBJECT_NONE || kind == OBJECT_UNREADABLE ? 0 : target;
}
