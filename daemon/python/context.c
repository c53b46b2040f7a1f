#include "daemon/python/context.h"

#include "daemon/python/container.h"

/* The variables lie in a hash array mapped trie, whose nodes no header of 3.8 declares. */
#define NODE_CHILDREN 32
#define NODES_MAX 64

/* Adds the node's children to `nodes`, and gives the value if the node itself has it. */
static raddr_t search_node(const struct objects *objects, raddr_t node, const char *name,
			   address_vec *nodes)
{
	uint32_t header_bytes = object_header_bytes(objects);
	raddr_t words[2 * NODE_CHILDREN];

	if (object_is_instance(objects, node, "hamt_array_node")) {
		if (!remote_read(objects->mem, node + header_bytes, words, sizeof(words) / 2))
			return 0;
		for (size_t i = 0; i < NODE_CHILDREN; i++)
			if (words[i])
				vec_push(nodes, words[i]);
		return 0;
	}
	// The other kinds have a length, a bitmap or a hash, and pairs. One with no key is a child.
	uint64_t count = remote_word(objects->mem, node + header_bytes);

	if (count > ARRAY_LEN(words) ||
	    !remote_read(objects->mem, node + header_bytes + 16, words, count * sizeof(*words)))
		return 0;
	for (size_t i = 0; i + 1 < count; i += 2) {
		if (!words[i])
			vec_push(nodes, words[i + 1]);
		else if (object_is_string(objects,
					  remote_word(objects->mem, words[i] + header_bytes), name))
			return words[i + 1];
	}
	return 0;
}

raddr_t context_find(const struct objects *objects, raddr_t context, const char *name)
{
	raddr_t variables =
		remote_word(objects->mem, context + objects->python->offsets.context_variables);
	address_vec nodes = { 0 };
	raddr_t value = 0;

	if (variables)
		vec_push(&nodes,
			 remote_word(objects->mem, variables + object_header_bytes(objects)));
	for (size_t i = 0; i < MIN(nodes.len, NODES_MAX) && !value; i++)
		value = search_node(objects, nodes.items[i], name, &nodes);
	vec_deinit(&nodes);
	return value;
}
