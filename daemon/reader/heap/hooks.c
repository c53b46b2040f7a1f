#include "daemon/reader/heap/hooks.h"

#include "daemon/ipc/heap.h"
#include "daemon/native/linkage.h"
#include "daemon/python/allocators.h"

#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#define FILES_REMEMBERED_MAX 8192
#define CAVE_ALIGNMENT 16
/* The headers of a file and, as most linkers lay it out, its build id. */
#define HEAD_BYTES 1024

enum name {
	NAME_OWN_STATE = FUNCTION_IMPORTED_COUNT,
	NAME_RUNNING_STATE,
	NAME_OLD_RUNNING_STATE,
	NAME_IS_FINALIZING,
	NAME_OLD_IS_FINALIZING,
	NAME_OF_C_LIBRARY,
	NAME_OF_LOADER,
	NAME_COUNT,
};

static const char *const names[NAME_COUNT] = { [NAME_OWN_STATE] = "PyGILState_GetThisThreadState",
					       [NAME_RUNNING_STATE] = "PyThreadState_GetUnchecked",
					       [NAME_OLD_RUNNING_STATE] =
						       "_PyThreadState_UncheckedGet",
					       [NAME_IS_FINALIZING] = "Py_IsFinalizing",
					       [NAME_OLD_IS_FINALIZING] = "_Py_IsFinalizing",
					       [NAME_OF_C_LIBRARY] = "__libc_start_main",
					       [NAME_OF_LOADER] = "__tls_get_addr",
#define X(id, name) [FUNCTION_##id] = (name),
					       AGENT_IMPORTED_FUNCTIONS(X)
#undef X
};

struct library {
	const struct module *module;
	const struct linkage *linkage;
};

struct planner {
	struct image *image;
	VEC(struct library) libraries; /* the interpreter first */
	const struct library *allocator;
	size_t definers[FUNCTION_IMPORTED_COUNT];
	raddr_t stand_ins[FUNCTION_IMPORTED_COUNT];
	bool sees_pythons_malloc, sees_pythons_free;
	struct hook_plan plan;
	struct to_tracer packet;
};

/* The file is closed again at once: most are of no other use, and their tables are large. */
static const struct linkage *linkage_of(struct linkages *linkages, struct image *image,
					const struct module *module)
{
	struct remote *mem = &image->mem.remote;
	char head[HEAD_BYTES], again[HEAD_BYTES];

	// By contents too: a deployment can give a new file both the name and the inode of the old.
	if (!remote_read(mem, module->first.start, head, sizeof(head)))
		return NULL;
	uint64_t seed = XXH3_64bits_withSeed(module->path, strlen(module->path), shelf_key(module));
	uint64_t key = XXH3_64bits_withSeed(head, sizeof(head), seed) | 1;
	struct linkage *linkage = map_get(&linkages->files, key);

	if (linkage)
		return linkage;
	int fd = image_open_file(image, module);
	struct binary *binary = fd < 0 ? NULL : binary_create(fd);

	if (!binary)
		return NULL;
	linkage = linkage_read(binary, names, NAME_COUNT);
	binary_destroy(binary);
	// Another library may have taken its place since the map was read.
	if (!remote_read(mem, module->first.start, again, sizeof(again)) ||
	    memcmp(head, again, sizeof(head)) != 0) {
		linkage_destroy(linkage);
		return NULL;
	}
	map_put(&linkages->files, key, linkage);
	return linkage;
}

static raddr_t address_in(const struct library *library, uint64_t offset)
{
	return offset ? library->module->first.start + offset : 0;
}

static raddr_t definition(const struct library *library, size_t name)
{
	return address_in(library, library->linkage->symbols[name].offset);
}

static raddr_t slot_value(struct planner *planner, const struct library *library,
			  const struct linkage_slot *slot)
{
	return remote_word(&planner->image->mem.remote, address_in(library, slot->offset));
}

/* One that knows an interpreter which has since been unloaded is of no use. */
static void look_for_agent(struct planner *planner, const struct module *module)
{
	struct remote *mem = &planner->image->mem.remote;
	raddr_t start = module->code.end - AGENT_STATE_OFFSET;
	uint64_t real[FUNCTION_COUNT];

	if (remote_word(mem, start) != AGENT_MAGIC)
		return;
	AUTO(mem_release) char *code = xcalloc(agent_image_bytes, 1);

	// What its hooks call must never change.
	if (!remote_read(mem, start, code, agent_image_bytes) ||
	    memcmp(code, agent_image, agent_image_bytes) != 0 ||
	    !remote_read(mem, module->code.end + offsetof(struct agent, control.real), real,
			 sizeof(real)))
		return;
	for (size_t i = FUNCTION_FIRST_UNHOOKED; i < FUNCTION_COUNT; i++)
		if (real[i] != planner->plan.real[i])
			return;
	memcpy(planner->plan.real, real, sizeof(real));
	planner->plan.agent = start;
}

static void list_libraries(struct planner *planner, struct linkages *linkages)
{
	struct image *image = planner->image;

	planner->plan.gaps |= GAP_NO_INTERPRETER;
	VEC_EACH(module, &image->modules) {
		struct library library = { module, module->inode
							   ? linkage_of(linkages, image, module)
							   : NULL };

		if (module->first.start == image->interpreter_module)
			planner->plan.gaps &= ~(uint64_t)GAP_NO_INTERPRETER;
		if (!library.linkage)
			continue;
		vec_push(&planner->libraries, library);
		if (module->first.start == image->interpreter_module) {
			planner->libraries.items[planner->libraries.len - 1] =
				planner->libraries.items[0];
			planner->libraries.items[0] = library;
		}
		for (size_t name = 0; name < FUNCTION_IMPORTED_COUNT; name++) {
			const struct linkage_symbol *symbol = &library.linkage->symbols[name];

			planner->definers[name] += symbol->offset != 0;
			if (symbol->stand_in)
				planner->stand_ins[name] = address_in(&library, symbol->stand_in);
		}
	}
}

static const struct library *definer_at(const struct planner *planner, size_t name, raddr_t address)
{
	VEC_EACH(library, &planner->libraries)
		if (range_holds(library->module->code, address) && definition(library, name))
			return library;
	return NULL;
}

/* What the loader has bound a function to, as the first slot that it has filled shows. */
static raddr_t bound_address(struct planner *planner, size_t name)
{
	VEC_EACH(library, &planner->libraries) {
		VEC_EACH(slot, &library->linkage->slots) {
			raddr_t value = slot->name == name && !definition(library, name)
						? slot_value(planner, library, slot)
						: 0;

			if (value && definer_at(planner, name, value))
				return value;
		}
	}
	VEC_EACH(library, &planner->libraries)
		if (planner->definers[name] == 1 && definition(library, name) &&
		    !library->linkage->symbols[name].indirect)
			return definition(library, name);
	return 0;
}

static bool is_throwing_new(size_t name)
{
	return name >= FUNCTION_NEW && name < FUNCTION_FREE && (name - FUNCTION_NEW) % 2 == 0;
}

/*
 * All allocating functions come from the library that has malloc. That leaves out the C++ library's
 * `new`, which calls malloc and so is counted there.
 */
static void find_real_functions(struct planner *planner)
{
	uint64_t *real = planner->plan.real;

	if (!real[FUNCTION_MALLOC])
		real[FUNCTION_MALLOC] = bound_address(planner, FUNCTION_MALLOC);
	planner->allocator = definer_at(planner, FUNCTION_MALLOC, real[FUNCTION_MALLOC]);
	for (size_t name = 0; name < FUNCTION_IMPORTED_COUNT; name++) {
		if (real[name])
			continue;
		if (name >= FUNCTION_ALLOCATOR_COUNT)
			real[name] = bound_address(planner, name);
		else if (planner->allocator &&
			 !planner->allocator->linkage->symbols[name].indirect &&
			 (!is_throwing_new(name) || definition(planner->allocator, name + 1)))
			real[name] = definition(planner->allocator, name);
	}
}

static void find_interpreter_functions(struct planner *planner, const struct library *python)
{
	uint64_t *real = planner->plan.real;
	raddr_t running = definition(python, NAME_RUNNING_STATE);
	raddr_t finalizing = definition(python, NAME_IS_FINALIZING);

	real[FUNCTION_OWN_STATE] = definition(python, NAME_OWN_STATE);
	real[FUNCTION_RUNNING_STATE] =
		running ? running : definition(python, NAME_OLD_RUNNING_STATE);
	real[FUNCTION_IS_FINALIZING] =
		finalizing ? finalizing : definition(python, NAME_OLD_IS_FINALIZING);
}

static void send_patches(struct planner *planner)
{
	if (planner->packet.patches.count)
		channel_send(planner->image->channel, &planner->packet);
	planner->packet.patches.count = 0;
}

static void add_patch(struct planner *planner, struct planned_patch patch)
{
	struct link_patches *patches = &planner->packet.patches;

	patches->items[patches->count++] = patch;
	if (patches->count == PATCHES_PER_PACKET)
		send_patches(planner);
}

static uint32_t hook_for(size_t name, bool in_interpreter)
{
	static const uint32_t pythons[FUNCTION_IMPORTED_COUNT] = {
		[FUNCTION_MALLOC] = HOOK_PYTHON_MALLOC,	  [FUNCTION_CALLOC] = HOOK_PYTHON_CALLOC,
		[FUNCTION_REALLOC] = HOOK_PYTHON_REALLOC, [FUNCTION_MMAP] = HOOK_PYTHON_MMAP,
		[FUNCTION_MMAP64] = HOOK_PYTHON_MMAP64,	  [FUNCTION_MUNMAP] = HOOK_PYTHON_MUNMAP,
	};

	return in_interpreter && pythons[name] ? pythons[name] : (uint32_t)name;
}

static raddr_t hook_address(const struct planner *planner, uint32_t hook)
{
	return planner->plan.agent ? planner->plan.agent + agent_image->hooks[hook] : 0;
}

/*
 * A slot that has not been called yet gets its hook only where there is no doubt what the loader
 * would put there. memcpy has several versions. The same value in the same place may stand for
 * another function in the next library to be loaded there, so that takes a witness.
 */
static bool is_sure_when_lazy(const struct planner *planner, const struct library *library,
			      size_t name, bool is_lasting)
{
	return name < FUNCTION_MEMCPY &&
	       (is_lasting || (planner->definers[name] == 1 && library->linkage->id_offset));
}

static struct agent_witness witness_of(const struct library *library)
{
	return (struct agent_witness){ address_in(library, library->linkage->id_offset),
				       library->linkage->id };
}

static void plan_imports(struct planner *planner, const struct library *library)
{
	bool in_interpreter = library->module->first.start == planner->image->interpreter_module;
	bool is_c_library = definition(library, NAME_OF_C_LIBRARY);

	// An allocator's own calls would count its blocks twice; the loader runs when nothing may.
	if (definition(library, NAME_OF_LOADER) ||
	    (definition(library, FUNCTION_MALLOC) && !is_c_library))
		return;
	VEC_EACH(slot, &library->linkage->slots) {
		if (slot->name >= FUNCTION_IMPORTED_COUNT || !planner->plan.real[slot->name])
			continue;
		raddr_t value = slot_value(planner, library, slot);
		uint32_t hook = hook_for(slot->name, in_interpreter);
		bool lazy = slot->may_be_lazy && range_holds(library->module->code, value) &&
			    (is_c_library || !definition(library, slot->name));

		if (value && (value == planner->plan.real[slot->name] ||
			      value == planner->stand_ins[slot->name] ||
			      (lazy && is_sure_when_lazy(planner, library, slot->name,
							 in_interpreter || is_c_library))))
			add_patch(planner, (struct planned_patch){
						   address_in(library, slot->offset), value, hook,
						   slot->read_only ? PATCH_READ_ONLY : 0,
						   witness_of(library) });
		else if (!value || value != hook_address(planner, hook))
			continue;
		planner->sees_pythons_malloc |= hook == HOOK_PYTHON_MALLOC;
		planner->sees_pythons_free |= in_interpreter && hook == FUNCTION_FREE;
	}
}

/* False if the agent has been told of other functions before. */
static bool adopt_allocator(struct planner *planner, enum agent_function first,
			    const struct allocator *allocator)
{
	uint64_t *real = &planner->plan.real[first];

	if (!*real)
		memcpy(real, allocator, sizeof(*allocator));
	return memcmp(real, allocator, sizeof(*allocator)) == 0;
}

static void find_tables(struct planner *planner, struct allocators *out)
{
	struct image *image = planner->image;
	struct stand_in stand_ins[3 * ALLOCATOR_FUNCTIONS];
	struct allocator_search search = { &image->mem.remote, &image->python,
					   .stand_ins = stand_ins };

	VEC_EACH(module, &image->modules) {
		if (module->first.start == image->interpreter_module) {
			search.code = module->code;
			search.data = module->data;
		}
	}
	for (uint32_t i = 0; planner->plan.agent && i < 2 * ALLOCATOR_FUNCTIONS; i++) {
		raddr_t real = planner->plan.real[FUNCTION_OBJECT_MALLOC + i];

		stand_ins[search.stand_in_count++] =
			(struct stand_in){ hook_address(planner, FUNCTION_OBJECT_MALLOC + i),
					   real };
		if (HOOK_SMALL_MALLOC + i <= HOOK_SMALL_REALLOC)
			stand_ins[search.stand_in_count++] =
				(struct stand_in){ hook_address(planner, HOOK_SMALL_MALLOC + i),
						   real };
	}
	allocators_find(&search, out);
}

/* Tables that have their hooks are listed too: tracemalloc moves them about. */
static void plan_tables(struct planner *planner)
{
	struct allocators found;

	find_tables(planner, &found);
	bool over_malloc =
		found.is_pymalloc && planner->sees_pythons_malloc && planner->sees_pythons_free;
	bool small_only = over_malloc && !found.has_debug_hooks;

	planner->plan.object_limit = over_malloc ? PYMALLOC_MAX_BYTES : UINT64_MAX;
	if (found.is_foreign)
		planner->plan.gaps |= GAP_NO_OBJECTS;
	VEC_EACH(table, &found.tables) {
		const struct allocator *allocator =
			table->is_buffers ? &found.buffers : &found.objects;
		uint32_t first =
			table->is_buffers ? FUNCTION_BUFFER_MALLOC : FUNCTION_OBJECT_MALLOC;

		if (!adopt_allocator(planner, first, allocator))
			continue;
		// The free comes first, so that no sampled block can miss it.
		for (uint32_t i = ALLOCATOR_FUNCTIONS - small_only; i-- > 0;)
			add_patch(planner,
				  (struct planned_patch){
					  table->functions + i * sizeof(raddr_t),
					  allocator->functions[i],
					  .hook = (small_only ? HOOK_SMALL_MALLOC : first) + i });
	}
	vec_deinit(&found.tables);
}

/* Best in a file that stays loaded. */
static void find_cave(struct planner *planner)
{
	uint64_t needed = agent_image->boot_end - agent_image->boot;

	VEC_EACH(library, &planner->libraries) {
		raddr_t end = address_in(library, library->linkage->code_end);
		raddr_t cave = (end + CAVE_ALIGNMENT - 1) & ~(raddr_t)(CAVE_ALIGNMENT - 1);
		uint64_t room = library->module->code.end - cave;
		bool lasting = library == planner->libraries.items ||
			       definition(library, NAME_OF_C_LIBRARY) ||
			       definition(library, NAME_OF_LOADER);

		if (end && room >= needed && room < (uint64_t)getpagesize() &&
		    (lasting || !planner->plan.cave))
			planner->plan.cave = cave;
	}
}

static void forget_files(struct linkages *linkages)
{
	MAP_EACH(slot, &linkages->files)
		linkage_destroy(slot->value);
	map_deinit(&linkages->files);
}

void hooks_plan(struct image *image, struct linkages *linkages, bool with_tables)
{
	struct planner planner = { image, .packet = { LINK_PATCHES, .image = image->id } };

	if (linkages->files.len >= FILES_REMEMBERED_MAX)
		forget_files(linkages);
	if (image->python.layout && maps_read(image->maps_fd, &image->modules, NULL)) {
		list_libraries(&planner, linkages);
		VEC_EACH(library, &planner.libraries)
			if (library->module->first.start == image->interpreter_module)
				find_interpreter_functions(&planner, library);
		VEC_EACH(module, &image->modules)
			if (!module->inode && !planner.plan.agent)
				look_for_agent(&planner, module);
		find_real_functions(&planner);
		find_cave(&planner);
		VEC_EACH(library, &planner.libraries)
			plan_imports(&planner, library);
		if (with_tables)
			plan_tables(&planner);
		if (!planner.allocator)
			planner.plan.gaps |= GAP_NO_MALLOC;
	}
	send_patches(&planner);
	channel_send(image->channel,
		     &(struct to_tracer){ LINK_HOOK_PLAN, image->id, .hook_plan = planner.plan });
	vec_deinit(&planner.libraries);
}
