#include "daemon/holders/steps.h"

#include "common/base/text.h"
#include "daemon/python/instance.h"

#include <ctype.h>
#include <inttypes.h>

#define NAMES_MAX 65536
#define NDARRAY_BASE 4

/* A second reading of one object, which looks for the references that some steps were. */
struct reading {
	struct graph *graph;
	const struct objects *objects;
	struct step_source source;
	const struct traits *traits;
	raddr_t address, code;
	const step_vec *steps;
	struct reference *by_ordinal; /* what is now at the position of each step */
	struct map by_target;	      /* the first reference to each step's target, or zeroes */
	size_t next_step;
	uint32_t ordinal;
};

bool step_read_name(const struct objects *objects, raddr_t string, struct buffer *out)
{
	AUTO(buffer_deinit) struct buffer name = { 0 };

	if (object_kind(objects, string) != OBJECT_STRING ||
	    !object_read_string(objects, string, &name) || !name.len)
		return false;
	buffer_printf(out, "%.*s", STEP_NAME_MAX_BYTES, name.data);
	return true;
}

bool step_read_function(const struct objects *objects, raddr_t code, struct buffer *out)
{
	raddr_t name = remote_word(objects->mem, code + objects->python->offsets.code_name);

	if (object_kind(objects, code) != OBJECT_CODE || !step_read_name(objects, name, out))
		return false;
	buffer_puts(out, "()");
	return true;
}

static void match_reference(void *context, const struct reference *reference)
{
	struct reading *reading = context;

	if (!graph_keeps(reading->graph, reference))
		return;
	struct reference *same = map_get(&reading->by_target, reference->target);

	if (same && !same->target)
		*same = *reference;
	if (reading->next_step < reading->steps->len &&
	    reading->steps->items[reading->next_step].ordinal == reading->ordinal)
		reading->by_ordinal[reading->next_step++] = *reference;
	reading->ordinal++;
}

static uint64_t word_at(const struct reading *reading, raddr_t address)
{
	return remote_word(reading->objects->mem, address);
}

static bool is_identifier(const char *text)
{
	for (const char *at = text; *at; at++)
		if (isascii((uint8_t)*at) && *at != '_' && !isalnum((uint8_t)*at))
			return false;
	return !isdigit((uint8_t)*text);
}

/* A string that is not on the heap is one of CPython's own. */
static bool is_in_source(const struct reading *reading, raddr_t string)
{
	uint32_t node = index_find(&reading->graph->index, string);

	return node == NO_NODE
		       ? !graph_keeps(reading->graph, &(struct reference){ .target = string })
		       : reading->graph->nodes.items[node].is_in_source;
}

/*
 * setattr() can make an attribute of a user's data, so its name must be in some code too. The code
 * that assigned a module's globals is gone after the import, but it has left their names interned,
 * which a key that is stored through globals() is not.
 */
static enum step_kind name_attribute(const struct reading *reading, const struct traits *owner,
				     raddr_t key, struct buffer *out)
{
	AUTO(buffer_deinit) struct buffer name = { 0 };

	if ((is_in_source(reading, key) ||
	     (owner->role == ROLE_MODULE && object_is_interned(reading->objects, key))) &&
	    step_read_name(reading->objects, key, &name) && is_identifier(name.data)) {
		buffer_printf(out, ".%s", name.data);
		return STEP_NAME;
	}
	buffer_puts(out, ".__dict__[...]");
	return STEP_ITEM;
}

static raddr_t shared_key(const struct reading *reading, uint64_t index)
{
	struct dict_keys keys;

	if (!dict_keys_read(reading->objects, reading->traits->shared_keys, &keys))
		return 0;
	return word_at(reading, keys.entries + (index + 1) * keys.entry_bytes - 2 * WORD);
}

/* Python shows these through getters, which say nothing of offsets. */
static const char *getter_at(const struct reading *reading, uint64_t offset)
{
	const struct python_offsets *at = &reading->objects->python->offsets;
	uint32_t header_bytes = object_header_bytes(reading->objects);
	const struct {
		enum role role;
		uint32_t offset;
		const char *name;
	} getters[] = {
		{ ROLE_EXCEPTION, at->exception_arguments, "args" },
		{ ROLE_EXCEPTION, at->exception_traceback, "__traceback__" },
		{ ROLE_EXCEPTION, at->exception_context, "__context__" },
		{ ROLE_EXCEPTION, at->exception_cause, "__cause__" },
		{ ROLE_TRACEBACK, header_bytes, "tb_next" },
		{ ROLE_FUNCTION, at->function_defaults, "__defaults__" },
		{ ROLE_FUNCTION, at->function_keyword_defaults, "__kwdefaults__" },
	};

	for (size_t i = 0; i < ARRAY_LEN(getters); i++)
		if (getters[i].role == reading->traits->role && getters[i].offset == offset)
			return getters[i].name;
	if (reading->traits->shape == SHAPE_NDARRAY && offset == header_bytes + NDARRAY_BASE * WORD)
		return "base";
	return NULL;
}

static bool name_member(const struct reading *reading, uint64_t offset, struct buffer *out)
{
	type_member_vec members = { 0 };
	char name[MEMBER_NAME_BYTES] = "";

	type_members(reading->objects, reading->traits->address, &members);
	VEC_EACH(member, &members) {
		struct remote_block block = { member->name, name, sizeof(name) - 1 };

		if (member->offset == offset && !*name)
			reading->objects->mem->read(reading->objects->mem, &block, 1);
	}
	vec_deinit(&members);
	if (*name)
		buffer_printf(out, ".%s", name);
	return *name;
}

static enum step_kind name_field(const struct reading *reading, uint64_t offset, uint32_t target,
				 struct buffer *out)
{
	const struct traits *traits = reading->traits;
	const char *getter = getter_at(reading, offset);

	if (traits->role == ROLE_CELL ||
	    (traits->role == ROLE_FUNCTION &&
	     offset == reading->objects->python->offsets.function_closure))
		return STEP_INSIDE;
	if (getter) {
		buffer_printf(out, ".%s", getter);
		return STEP_NAME;
	}
	if (traits->role != ROLE_CODE && traits->shape != SHAPE_GENERATOR &&
	    name_member(reading, offset, out))
		return STEP_NAME;
	buffer_printf(out, ".<%s>", graph_traits(reading->graph, target)->name);
	return STEP_FIELD;
}

/* Those of the slots of a frame: its own variables, then its cells, then those of its closure. */
static void read_variable_names(const struct reading *reading, raddr_t code, address_vec *out)
{
	const struct python_offsets *at = &reading->objects->python->offsets;
	const uint32_t fields[] = { at->code_local_names, at->code_cell_names,
				    at->code_free_names };

	for (size_t i = 0; i < ARRAY_LEN(fields) && fields[i]; i++)
		if (!container_items(reading->objects, word_at(reading, code + fields[i]),
				     NAMES_MAX, out))
			return;
}

static enum step_kind name_local(const struct reading *reading, uint64_t slot, struct buffer *out)
{
	address_vec names = { 0 };
	enum step_kind kind = STEP_FIELD;

	read_variable_names(reading, reading->code, &names);
	buffer_puts(out, ": ");
	if (!step_read_function(reading->objects, reading->code, out)) {
		kind = STEP_GONE;
	} else if (slot < names.len) {
		buffer_puts(out, " local ");
		kind = step_read_name(reading->objects, names.items[slot], out) ? STEP_VARIABLE
										: STEP_GONE;
	} else {
		buffer_puts(out, " temporary");
	}
	vec_deinit(&names);
	return kind;
}

static enum step_kind name_closure_variable(const struct reading *reading, uint64_t index,
					    struct buffer *out)
{
	const struct python_offsets *at = &reading->objects->python->offsets;
	raddr_t function = index_address(&reading->graph->index, reading->source.owner);
	uint64_t from_end = word_at(reading, reading->address + at->object_length) - index;
	address_vec names = { 0 };

	read_variable_names(reading, word_at(reading, function + at->function_code), &names);
	buffer_puts(out, ": closure variable ");
	bool found = from_end && from_end <= names.len &&
		     step_read_name(reading->objects, names.items[names.len - from_end], out);

	vec_deinit(&names);
	return found ? STEP_NAME : STEP_GONE;
}

/* A node of a context has pairs of a variable and its value. A pair with no variable is a child. */
static enum step_kind name_context_variable(const struct reading *reading, uint64_t index,
					    struct buffer *out)
{
	raddr_t pair = reading->address + reading->traits->fields_from + index / 2 * 2 * WORD;
	raddr_t variable = word_at(reading, pair);

	if (index % 2 == 0 || !variable)
		return STEP_FIELD;
	buffer_puts(out, ": context variable ");
	return step_read_name(reading->objects,
			      word_at(reading, variable + object_header_bytes(reading->objects)),
			      out)
		       ? STEP_VARIABLE
		       : STEP_GONE;
}

static enum step_kind name_reference(const struct reading *reading,
				     const struct reference *reference, uint32_t target,
				     struct buffer *out)
{
	uint32_t owner = reading->source.owner;

	switch (reference->via) {
	case VIA_CLASS:
		buffer_puts(out, ".__class__");
		return STEP_NAME;
	case VIA_DICT:
		return STEP_INSIDE;
	case VIA_FIELD:
		return name_field(reading, reference->detail, target, out);
	case VIA_ATTRIBUTE:
		return name_attribute(reading, reading->traits,
				      shared_key(reading, reference->detail), out);
	case VIA_LOCAL:
		return name_local(reading, reference->detail, out);
	case VIA_VALUE:
		if (owner != NO_NODE)
			return name_attribute(reading, graph_traits(reading->graph, owner),
					      reference->detail, out);
		buffer_puts(out, "[...]");
		return STEP_ITEM;
	case VIA_INDEX:
		if (reading->traits->role == ROLE_CONTEXT_NODE)
			return name_context_variable(reading, reference->detail, out);
		if (owner != NO_NODE)
			return name_closure_variable(reading, reference->detail, out);
		buffer_printf(out, "[%" PRIu64 "]", reference->detail);
		return STEP_ITEM;
	default:
		buffer_puts(out, "{...}");
		return STEP_ITEM;
	}
}

/*
 * A variable may have moved on to another object, as __traceback__ does at each raise. It is taken
 * to be the same variable if the object has as many references as before, and the type at that
 * position is unchanged.
 */
static const struct reference *choose(const struct reading *reading, size_t index)
{
	const struct graph *graph = reading->graph;
	const struct node *source = &graph->nodes.items[reading->source.node];
	const struct reference *moved = &reading->by_ordinal[index];
	const struct reference *same =
		map_get(&reading->by_target,
			index_address(&graph->index, reading->steps->items[index].node));

	if (same->target)
		return same;
	bool is_variable = moved->via == VIA_FIELD || moved->via == VIA_ATTRIBUTE ||
			   (moved->via == VIA_VALUE && is_in_source(reading, moved->detail) &&
			    object_kind(reading->objects, moved->detail) == OBJECT_STRING);

	if (!moved->target || !is_variable ||
	    reading->ordinal != source[1].first_edge - source->first_edge ||
	    object_type(reading->objects, moved->target) !=
		    graph_traits(graph, reading->steps->items[index].node)->address)
		return NULL;
	return moved;
}

static bool read_again(struct reading *reading)
{
	struct reference_reader reader = { reading->objects, reading->objects, match_reference,
					   .context = reading };

	if (reading->traits->shape != SHAPE_RUNNING_FRAME &&
	    object_type(reading->objects, reading->address) != reading->traits->address)
		return false;
	// No path leads through the objects in a numpy array, so the size of its buffer is left
	// out.
	bool is_whole = references_read(&reader, reading->address, reading->traits, 0);

	reading->code = reader.code;
	return is_whole;
}

void steps_describe(struct graph *graph, struct step_source source, step_vec *steps)
{
	AUTO(mem_release) struct reference *found = xcalloc(2 * steps->len + 1, sizeof(*found));
	struct reading reading = {
		.graph = graph,
		.objects = &graph->order.objects,
		.source = source,
		.traits = graph_traits(graph, source.node),
		.address = index_address(&graph->index, source.node),
		.steps = steps,
		.by_ordinal = found,
	};

	for (size_t i = 0; i < steps->len; i++)
		map_put(&reading.by_target, index_address(&graph->index, steps->items[i].node),
			&found[steps->len + i]);
	bool is_there = steps->len && read_again(&reading);

	for (size_t i = 0; i < steps->len; i++) {
		const struct reference *reference = is_there ? choose(&reading, i) : NULL;
		struct step *step = &steps->items[i];
		struct buffer text = { 0 };

		step->kind = reference ? name_reference(&reading, reference, step->node, &text)
				       : STEP_GONE;
		step->text = buffer_take(&text);
		step->has_moved = reference == &reading.by_ordinal[i];
	}
	map_deinit(&reading.by_target);
}

struct step_source step_target(const struct graph *graph, uint32_t node, const struct step *step)
{
	bool is_owned = step->kind == STEP_INSIDE && graph_traits(graph, node)->role != ROLE_CELL;

	return (struct step_source){ step->node, is_owned ? node : NO_NODE };
}

void steps_deinit(step_vec *steps)
{
	VEC_EACH(step, steps)
		free(step->text);
	vec_deinit(steps);
}
