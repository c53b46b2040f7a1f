#include "daemon/heap/agent/interpreter.h"

#include "daemon/heap/agent/system.h"

#define INTERPRETER LASTING.interpreter
#define DATA_MAX_BYTES (UINT64_C(64) << 20)

/* A program that embeds the interpreter may have its own copy of a variable, which then counts. */
static struct agent_range variable(const struct library *program, const struct library *python,
				   const char *name)
{
	return library_range(library_definition(program, name) ? program : python, name);
}

/* A range ends before any page that the program has made a guard of. */
static void add_data(size_t *count, struct agent_range range)
{
	uint64_t page_bytes = LASTING.setup.page_bytes;

	range.start += -range.start % 8;
	if (range.start >= range.end || *count == AGENT_DATA_RANGES)
		return;
	uint64_t end = MIN(range.end, range.start + DATA_MAX_BYTES), at = range.start;

	while (at < end && is_readable(at))
		at += page_bytes - at % page_bytes;
	INTERPRETER.data[(*count)++] = (struct agent_range){ range.start, MIN(at, end) };
}

static void find_data(const struct library *python, struct agent_range runtime)
{
	struct segments segments = library_segments(python);
	struct agent_range read_only = { 0 };
	size_t count = 0;

	if (!is_within(INTERPRETER.extent, runtime.start))
		add_data(&count, runtime);
	for (size_t i = 0; i < segments.count; i++) {
		uint64_t start = python->base + segments.items[i].p_vaddr;

		if (segments.items[i].p_type == PT_GNU_RELRO)
			read_only =
				(struct agent_range){ start, start + segments.items[i].p_memsz };
	}
	for (size_t i = 0; i < segments.count; i++) {
		const Elf64_Phdr *segment = &segments.items[i];
		uint64_t start = python->base + segment->p_vaddr, end = start + segment->p_memsz;

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
			add_data(&count,
				 (struct agent_range){ is_within(read_only, start) ? read_only.end
										   : start,
						       end });
	}
}

static uint64_t either_address(const struct library *python, const char *name, const char *old_name)
{
	return library_address(python, name) ?: library_address(python, old_name);
}

static bool adopt(const struct library *program, const struct library *python)
{
	uint64_t own = library_address(python, "PyGILState_GetThisThreadState");

	if (!own)
		return false;
	uint64_t running =
		either_address(python, "PyThreadState_GetUnchecked", "_PyThreadState_UncheckedGet");
	uint64_t finalizing = either_address(python, "Py_IsFinalizing", "_Py_IsFinalizing");
	uint64_t version = variable(program, python, "Py_Version").start;
	struct agent_range runtime = variable(program, python, "_PyRuntime");

	// The plan's offsets are those of one interpreter, and a process can have two.
	if (!running || !finalizing || !is_within(runtime, LASTING.setup.plan.interpreters))
		return false;
	LASTING.real[FUNCTION_OWN_STATE] = own;
	LASTING.real[FUNCTION_RUNNING_STATE] = running;
	LASTING.real[FUNCTION_IS_FINALIZING] = finalizing;
	INTERPRETER.extent = library_extent(python, 0);
	INTERPRETER.code = library_extent(python, PF_X);
	INTERPRETER.code_type = variable(program, python, "PyCode_Type").start;
	INTERPRETER.minor = version ? word_at(version) >> 16 & 0xff : 0;
	INTERPRETER.micro = version ? word_at(version) >> 8 & 0xff : 0;
	find_data(python, runtime);
	return true;
}

const struct link_map *interpreter_find(const struct loader *loader)
{
	struct library program, library;

	library_from_map(&program, loader->program);
	LOADER_EACH(map, loader) {
		library_from_map(&library, map);
		if (adopt(&program, &library))
			return map;
	}
	return NULL;
}
