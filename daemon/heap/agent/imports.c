#include "daemon/heap/agent/imports.h"

#include "daemon/heap/agent/system.h"

#define NAME_BYTES 40
#define C_LIBRARY_SYMBOL "__libc_start_main"
/* The loader's record of a library goes on past the public part, and leads to its symbols. */
#define MAP_WORDS 32

static const char names[FUNCTION_IMPORTED_COUNT][NAME_BYTES] = {
#define X(id, name) [FUNCTION_##id] = { name },
	AGENT_IMPORTED_FUNCTIONS(X)
#undef X
};

enum role {
	ROLE_USUAL,
	ROLE_INTERPRETER,
	/* An allocator's own calls would count its blocks twice, and the loader runs at any time.
	 */
	ROLE_LEFT_OUT,
	/* The loader and the C library in one, whose loader never calls through these slots. */
	ROLE_MUSL,
};

struct linker {
	const struct loader *loader;
	const struct link_map *definers[FUNCTION_IMPORTED_COUNT];
	struct library program;
	uint64_t open_page; /* a read-only one that has been made writable */
	bool has_failed, has_pythons_malloc, has_pythons_free;
};

static bool is_c_library(const struct library *library)
{
	return library_definition(library, C_LIBRARY_SYMBOL);
}

static uint64_t resolve(const struct library *library, const Elf64_Sym *symbol)
{
	typedef uint64_t (*resolver)(uint64_t hardware_capabilities);
	uint64_t address = library->base + symbol->st_value;

	if (ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC)
		return address;
	// Only the C library's resolvers are known to do nothing but look at the processor's flags.
	return is_c_library(library) ? ((resolver)address)(LASTING.setup.hardware_capabilities) : 0;
}

static bool is_throwing_new(size_t function)
{
	return function >= FUNCTION_NEW && function < FUNCTION_FREE &&
	       (function - FUNCTION_NEW) % 2 == 0;
}

static void adopt(struct linker *linker, size_t function, const struct library *library)
{
	const Elf64_Sym *symbol = library_definition(library, names[function]);

	if (!symbol ||
	    (is_throwing_new(function) && !library_definition(library, names[function + 1])))
		return;
	// Hooks from an earlier start may be in use, so what they call never changes.
	if (!LASTING.real[function])
		LASTING.real[function] = resolve(library, symbol);
	if (LASTING.real[function])
		linker->definers[function] = library->map;
}

/*
 * All allocating functions come from the library that has malloc. That leaves out the C++ library's
 * `new`, which calls malloc and so is counted there.
 */
static void find_real_functions(struct linker *linker)
{
	struct library library;
	size_t function = 0;

	if (!loader_look_up(linker->loader, "malloc", &library))
		return;
	for (; function < FUNCTION_ALLOCATOR_COUNT; function++)
		adopt(linker, function, &library);
	for (; function < FUNCTION_SECOND_MALLOC; function++)
		if (loader_look_up(linker->loader, names[function], &library))
			adopt(linker, function, &library);
	if (loader_look_up(linker->loader, C_LIBRARY_SYMBOL, &library) &&
	    library.map != linker->definers[FUNCTION_MALLOC])
		for (; function < FUNCTION_IMPORTED_COUNT; function++)
			adopt(linker, function, &library);
}

/* A program of fixed address has a stub for each function whose address it takes. */
static const Elf64_Sym *stub_symbol(const struct library *library, size_t function)
{
	const Elf64_Sym *symbol = library_symbol(library, names[function]);

	return symbol && symbol->st_shndx == SHN_UNDEF && symbol->st_value ? symbol : NULL;
}

static const Elf64_Sym *exported_symbol(const struct linker *linker, const struct library *library,
					size_t function)
{
	if (linker->definers[function] == library->map)
		return library_definition(library, names[function]);
	return linker->definers[function] && function < FUNCTION_SECOND_MALLOC &&
			       library->map == linker->program.map
		       ? stub_symbol(library, function)
		       : NULL;
}

/* musl keeps the address of the table, and glibc that of the entry which names the table. */
static uint64_t pointer_to_symbols(const struct linker *linker, const struct library *library)
{
	return linker->loader->musl ? (uint64_t)library->symbols : (uint64_t)library->symbols_entry;
}

static bool copy_symbols(const struct linker *linker, const struct library *library,
			 struct agent_export *export)
{
	size_t bytes = library_symbol_count(library) * sizeof(Elf64_Sym);
	any_word *words = &agent.symbols[LASTING.used_symbol_bytes / 8];
	Elf64_Sym *copy = (Elf64_Sym *)words;

	if (bytes > sizeof(agent.symbols) - LASTING.used_symbol_bytes)
		return false;
	LASTING.used_symbol_bytes += bytes;
	for (size_t i = 0; i < bytes / 8; i++)
		words[i] = word_at((uint64_t)library->symbols + i * 8);
	for (uint32_t function = 0; function < FUNCTION_IMPORTED_COUNT; function++) {
		const Elf64_Sym *original = exported_symbol(linker, library, function);

		if (!original)
			continue;
		Elf64_Sym *symbol = &copy[original - library->symbols];

		symbol->st_value = hook_address(function) - library->base;
		symbol->st_info = (uint8_t)ELF64_ST_INFO(ELF64_ST_BIND(symbol->st_info), STT_FUNC);
	}
	export->original = pointer_to_symbols(linker, library);
	export->changed = linker->loader->musl ? (uint64_t)copy : (uint64_t) export->entry;
	export->entry[0] = DT_SYMTAB;
	export->entry[1] =
		library->symbols_entry->d_un.d_ptr + (uint64_t)copy - (uint64_t)library->symbols;
	return true;
}

static uint64_t *find_symbols_pointer(const struct linker *linker, const struct library *library)
{
	uint64_t *words = (uint64_t *)library->map;

	for (size_t i = sizeof(struct link_map) / 8; i < MAP_WORDS; i++)
		if (word_at((uint64_t)&words[i]) == pointer_to_symbols(linker, library))
			return &words[i];
	return NULL;
}

/* Every such library comes before the C library, or is it, and so is never unloaded. */
static bool hook_exports_of(const struct linker *linker, const struct library *library)
{
	uint64_t *pointer = find_symbols_pointer(linker, library);

	for (size_t i = 0; pointer && i < AGENT_EXPORTS_MAX; i++) {
		struct agent_export *export = &LASTING.exports[i];

		if (!export->pointer && copy_symbols(linker, library, export))
			export->pointer = pointer;
		if (export->pointer == pointer)
			return swap_word((uint64_t)pointer, export->original, export->changed);
	}
	return false;
}

static void hook_exports(const struct linker *linker, const struct library *library)
{
	bool has_any = false, defines_any = false;

	for (size_t function = 0; function < FUNCTION_IMPORTED_COUNT; function++) {
		has_any |= exported_symbol(linker, library, function) != NULL;
		defines_any |= linker->definers[function] == library->map;
	}
	if (has_any && !hook_exports_of(linker, library) && defines_any)
		LASTING.findings.gaps |= GAP_NO_LATER_LIBRARIES;
}

static void protect_again(struct linker *linker)
{
	if (linker->open_page)
		SYSTEM_CALL(make_read_only, linker->open_page, LASTING.setup.page_bytes);
	linker->open_page = 0;
}

static void swap_slot(struct linker *linker, uint64_t slot, uint64_t from, uint64_t to)
{
	uint64_t page = slot - slot % LASTING.setup.page_bytes;

	if (page != linker->open_page && !is_writable(slot)) {
		protect_again(linker);
		if (SYSTEM_CALL(make_writable, page, LASTING.setup.page_bytes) < 0) {
			linker->has_failed = true;
			return;
		}
		linker->open_page = page;
	}
	swap_word(slot, from, to);
}

/* An agent of another version of profd may have left its hooks. Returns NULL for other code. */
static const struct agent_header *agent_around(uint64_t address)
{
	uint64_t page_bytes = LASTING.setup.page_bytes, page = address - address % page_bytes;

	for (uint64_t back = 0; back < AGENT_STATE_OFFSET; back += page_bytes)
		if (is_there(page - back, (uint32_t)AGENT_MAGIC) &&
		    is_there(page - back + 4, AGENT_MAGIC >> 32))
			return (const struct agent_header *)(page - back);
	return NULL;
}

static bool leads_to_real(const struct linker *linker, uint32_t function, uint64_t pointer)
{
	bool is_second = function >= FUNCTION_SECOND_MALLOC;

	if (pointer == LASTING.real[function] || pointer == hook_address(function))
		return true;
	const Elf64_Sym *stub = is_second ? NULL : stub_symbol(&linker->program, function);

	if (stub && pointer == linker->program.base + stub->st_value)
		return true;
	const struct agent_header *other = agent_around(pointer);

	return other && is_within(other->second_hooks, pointer - (uint64_t)other) == is_second;
}

static uint32_t pythons_hook(uint32_t function)
{
	if (function <= FUNCTION_REALLOC)
		return HOOK_PYTHON_MALLOC + function - FUNCTION_MALLOC;
	if (function >= FUNCTION_MMAP && function <= FUNCTION_MUNMAP)
		return HOOK_PYTHON_MMAP + function - FUNCTION_MMAP;
	return function;
}

/* musl builds its other allocating functions from malloc and aligned_alloc, through its slots. */
static uint64_t wanted_in_slot(enum role role, uint32_t function)
{
	bool is_aligning = function >= FUNCTION_POSIX_MEMALIGN && function <= FUNCTION_PVALLOC;

	if (role == ROLE_LEFT_OUT || (role == ROLE_MUSL && is_aligning))
		return LASTING.real[function];
	if (role == ROLE_MUSL && function == FUNCTION_MALLOC)
		return hook_address(HOOK_MUSL_MALLOC);
	return hook_address(role == ROLE_INTERPRETER ? pythons_hook(function) : function);
}

/* The first hooked function from `function` on that has this name, or FUNCTION_IMPORTED_COUNT. */
static uint32_t function_named(const struct linker *linker, const char *name, uint32_t function)
{
	while (function < FUNCTION_IMPORTED_COUNT &&
	       !(is_same_name(name, names[function]) && linker->definers[function]))
		function++;
	return function;
}

static void report_stray(const struct library *library)
{
	const char *name = library->map->l_name;
	char *copy = LASTING.findings.stray_library;

	if (LASTING.findings.gaps & GAP_UNKNOWN_MALLOC)
		return;
	LASTING.findings.gaps |= GAP_UNKNOWN_MALLOC;
	for (const char *at = name; *at; at++)
		name = *at == '/' ? at + 1 : name;
	for (size_t i = 0; i < sizeof(LASTING.findings.stray_library) && name[i]; i++)
		copy[i] = name[i];
}

/* Until its first call, a slot leads back into its own library, but not to a malloc there. */
static bool is_bound(const struct library *library, uint64_t pointer)
{
	return pointer && (!is_within(library_extent(library, PF_X), pointer) ||
			   pointer == library_address(library, "malloc"));
}

/* A slot that leads to none of the usual functions may lead to the C library's own allocator. */
static void hook_stray_slot(struct linker *linker, const struct library *library, uint32_t function,
			    uint64_t slot, uint64_t pointer)
{
	uint32_t second = function_named(linker, names[function], FUNCTION_SECOND_MALLOC);

	if (second < FUNCTION_IMPORTED_COUNT && leads_to_real(linker, second, pointer)) {
		if (pointer != hook_address(second))
			swap_slot(linker, slot, pointer, hook_address(second));
	} else if (function == FUNCTION_MALLOC && is_bound(library, pointer)) {
		report_stray(library);
	}
}

/*
 * A slot that has never been called leads back into its own library, and the loader would give it
 * the usual hook. That is right for all but the interpreter and the libraries that are left out.
 */
static void hook_slot(struct linker *linker, const struct library *library, enum role role,
		      const Elf64_Rela *relocation)
{
	uint64_t type = ELF64_R_TYPE(relocation->r_info);
	uint64_t slot = library->base + relocation->r_offset;

	if ((type != MACHINE_JUMP_SLOT && type != MACHINE_DATA_SLOT) || slot % 8)
		return;
	const Elf64_Sym *symbol = &library->symbols[ELF64_R_SYM(relocation->r_info)];
	uint32_t function = function_named(linker, library->names + symbol->st_name, 0);

	if (function == FUNCTION_IMPORTED_COUNT)
		return;
	uint64_t pointer = word_at(slot);
	bool is_lazy = role != ROLE_USUAL && !linker->loader->musl && type == MACHINE_JUMP_SLOT &&
		       is_within(library_extent(library, PF_X), pointer);
	uint64_t wanted = wanted_in_slot(role, function);

	if (pointer != wanted &&
	    (is_lazy || (role != ROLE_LEFT_OUT && leads_to_real(linker, function, pointer))))
		swap_slot(linker, slot, pointer, wanted);
	else if (pointer != wanted && role == ROLE_USUAL)
		hook_stray_slot(linker, library, function, slot, pointer);
	if (role == ROLE_INTERPRETER && word_at(slot) == wanted) {
		linker->has_pythons_malloc |= function == FUNCTION_MALLOC;
		linker->has_pythons_free |= function == FUNCTION_FREE;
	}
}

static void hook_slots(struct linker *linker, const struct library *library, enum role role)
{
	if (!library->symbols || !library->names)
		return;
	for (size_t i = 0; library->data.items && i < library->data.count; i++)
		hook_slot(linker, library, role, &library->data.items[i]);
	for (size_t i = 0; library->calls.items && i < library->calls.count; i++)
		hook_slot(linker, library, role, &library->calls.items[i]);
	protect_again(linker);
}

static enum role role_of(const struct linker *linker, const struct library *library,
			 const struct link_map *interpreter)
{
	if (library->base == LASTING.setup.loader && linker->loader->musl)
		return ROLE_MUSL;
	if (library->base == LASTING.setup.loader ||
	    (library->map == linker->definers[FUNCTION_MALLOC] && !is_c_library(library)))
		return ROLE_LEFT_OUT;
	return library->map == interpreter ? ROLE_INTERPRETER : ROLE_USUAL;
}

enum agent_outcome imports_hook(struct loader *loader, const struct link_map *interpreter)
{
	struct linker linker = { .loader = loader };
	struct library library;

	library_from_map(&linker.program, loader->program);
	find_real_functions(&linker);
	if (loader->musl) {
		library_from_header(&library, LASTING.setup.loader);
		LASTING.musl_calloc = library_range(&library, "calloc");
	}
	if (linker.definers[FUNCTION_MALLOC] == interpreter)
		LASTING.findings.gaps |= GAP_NO_MALLOC;
	// These come first, so that a slot which another thread binds meanwhile gets its hook.
	LOADER_EACH(map, loader) {
		library_from_map(&library, map);
		hook_exports(&linker, &library);
		if (is_c_library(&library))
			break;
	}
	if (!loader_catch_up(loader))
		return OUTCOME_BUSY;
	LOADER_EACH(map, loader) {
		library_from_map(&library, map);
		hook_slots(&linker, &library, role_of(&linker, &library, interpreter));
	}
	LASTING.interpreter.has_hooked_malloc =
		linker.has_pythons_malloc && linker.has_pythons_free;
	return linker.has_failed ? OUTCOME_KERNEL_REFUSED : OUTCOME_STARTED;
}
