#include "daemon/reader/endpoints/anchors.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "daemon/python/coroutine.h"
#include "daemon/python/instance.h"
#include "daemon/python/states.h"

/* The last with a version in each dict. It follows the count of items. */
#define LAST_MINOR_WITH_DICT_VERSIONS 13

/* The bits of a cached code's `anchor_facts`. */
enum fact {
	FACT_STUDIED = 1 << 0,
	FACT_WAITS = 1 << 1, /* it is a site, but no framework has been seen yet */
	FACT_ARGUMENTS_READ = 1 << 2,
	FACT_OUTERMOST = 1 << 3,
};

const struct anchor_site *anchors_site(const struct image *image, raddr_t code)
{
	for (size_t i = 0; image->anchors && i < image->anchors->count; i++)
		if (image->anchors->table.anchors[i].code == code)
			return image->anchors->sites[i];
	return NULL;
}

bool anchors_is_pool(const struct image *image, const struct captured_frame *frames, size_t count,
		     raddr_t address)
{
	while (count && frames[count - 1].address != address)
		count--;
	const struct anchor_site *site = count ? anchors_site(image, frames[count - 1].code) : NULL;

	return site && site->flags & SITE_POOL;
}

static void mark(struct image *image, struct cached_code *entry, const struct anchor_site *site)
{
	struct anchors *anchors = image->anchors;
	size_t at = 0;

	entry->anchor_facts |= site->flags & SITE_OUTERMOST ? FACT_OUTERMOST : 0;
	while (at < anchors->count && anchors->table.anchors[at].code != entry->code->address)
		at++;
	if (at == CHASE_ANCHORS || anchors->sites[at] == site)
		return;
	anchors->count = MAX(anchors->count, at + 1);
	anchors->sites[at] = site;
	anchors->table.anchors[at].code = entry->code->address;
	anchors->has_changed = true;
}

static void study(struct image *image, struct cached_code *entry)
{
	framework_set seen = 0;
	const struct framework *framework = framework_of(entry->code, &seen);
	const struct anchor_site *site = framework ? framework_site(framework, entry->code) : NULL;

	if (framework && framework->names_endpoints && !image->anchors)
		image->anchors = xcalloc(1, sizeof(*image->anchors));
	entry->anchor_facts = site && !image->anchors ? FACT_STUDIED | FACT_WAITS : FACT_STUDIED;
	if (!image->anchors)
		return;
	image->anchors->seen |= site ? seen : 0;
	if (site)
		mark(image, entry, site);
}

/* Under any server, the first frame that is given the request covers all middleware. */
static void mark_outermost(struct image *image, const struct located_frame *frames, size_t count)
{
	struct objects objects = image_objects(image);

	while (count--) {
		struct cached_code *entry = frames[count].entry;

		if (!entry)
			continue;
		if (!(entry->anchor_facts & FACT_ARGUMENTS_READ) &&
		    !anchors_site(image, entry->code->address)) {
			const struct anchor_site *site =
				framework_protocol_site(&objects, entry->code);

			if (site)
				mark(image, entry, site);
		}
		entry->anchor_facts |= FACT_ARGUMENTS_READ;
		if (entry->anchor_facts & FACT_OUTERMOST)
			return;
	}
}

void anchors_study(struct image *image, const struct located_frame *frames, size_t count)
{
	if (!image->wants_endpoints)
		return;
	// From the root, so that the tracer never knows a route's anchor without that of its
	// mounts.
	for (size_t i = count; i-- > 0;) {
		struct cached_code *entry = frames[i].entry;

		if (entry &&
		    (!entry->anchor_facts || (entry->anchor_facts & FACT_WAITS && image->anchors)))
			study(image, entry);
	}
	if (image->anchors)
		mark_outermost(image, frames, count);
}

void anchors_set_task_member(struct image *image, uint32_t offset)
{
	if (!image->anchors || image->anchors->table.layout.task_coroutine == offset)
		return;
	image->anchors->table.layout.task_coroutine = offset;
	image->anchors->table.layout.task_type = 0;
	image->anchors->has_changed = true;
}

/* The name must be that of a type written in C, whatever the program has put in its place. */
static raddr_t find_type(const struct objects *objects, raddr_t module, const char *attribute,
			 const char *name)
{
	raddr_t type = module ? instance_attribute(objects, module, attribute) : 0;
	char found[TYPE_NAME_MAX_BYTES];

	type_read_name(objects, type, found);
	return text_equal(found, name) ? type : 0;
}

static void find_types(const struct objects *objects, raddr_t code, struct chase_layout *out)
{
	raddr_t interp = states_main_interpreter(objects);

	if (!out->cell_type) {
		raddr_t types = states_module(objects, interp, "types");
		raddr_t name = remote_word(objects->mem, code + objects->python->offsets.code_name);

		out->string_type = object_kind(objects, name) == OBJECT_STRING
					   ? object_type(objects, name)
					   : 0;
		out->cell_type = find_type(objects, types, "CellType", "cell");
		out->function_type = find_type(objects, types, "FunctionType", "function");
		out->coroutine_type = find_type(objects, types, "CoroutineType", "coroutine");
		out->builtin_type = find_type(objects, types, "BuiltinFunctionType",
					      "builtin_function_or_method");
	}
	if (out->task_coroutine && !out->task_type) {
		raddr_t module = states_module(objects, interp, "_asyncio");

		out->future_type = find_type(objects, module, "Future", "_asyncio.Future");
		out->task_type = find_type(objects, module, "Task", "_asyncio.Task");
	}
}

static void fill_offsets(const struct interpreter *python, struct chase_layout *out)
{
	const struct python_offsets *at = &python->offsets;

	out->minor = python->layout->minor;
	out->is_free_threaded = python->layout->free_threaded;
	out->dict_version = out->minor <= LAST_MINOR_WITH_DICT_VERSIONS ? at->dict_used + 8 : 0;
	out->running_state = coroutine_running_state(python->layout);
#define COPY(member) out->member = at->member
	// clang-format off
	COPY(object_type); COPY(object_length);
	COPY(type_flags); COPY(type_bytes); COPY(type_dict_offset); COPY(type_shared_keys);
	COPY(type_members); COPY(dict_keys); COPY(dict_values); COPY(values_items);
	COPY(keys_log_index_bytes); COPY(keys_kind); COPY(keys_entry_count); COPY(keys_indices);
	COPY(bytes_data); COPY(string_state); COPY(string_kind_bit); COPY(string_ascii_data);
	COPY(tuple_items); COPY(list_items); COPY(integer_digits); COPY(cell_value);
	COPY(builtin_self); COPY(function_code); COPY(function_closure); COPY(generator_frame);
	COPY(generator_state); COPY(frame_code); COPY(frame_locals); COPY(code_local_names);
	COPY(code_cell_names); COPY(code_free_names);
	// clang-format on
#undef COPY
}

void anchors_publish(struct image *image)
{
	struct anchors *anchors = image->anchors;

	if (!anchors || !anchors->has_changed || !anchors->count)
		return;
	struct chase_table *table = &anchors->table;
	struct objects objects = image_objects(image);

	fill_offsets(&image->python, &table->layout);
	find_types(&objects, table->anchors[0].code, &table->layout);
	anchors->has_changed = false;
	anchors->changed_ns = clock_wall_ns();
	for (size_t i = 0; i < anchors->count && table->layout.string_type; i++) {
		framework_compile(anchors->sites[i], anchors->seen, table->anchors[i].ops);
		table->filter |= chase_filter_bit(table->anchors[i].code);
		channel_send(
			image->channel,
			&(struct to_tracer){ LINK_ANCHOR, image->id,
					     .anchor = { table->layout, table->anchors[i], i } });
	}
}
