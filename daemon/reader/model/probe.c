#include "daemon/reader/model/probe.h"

#include "common/base/text.h"
#include "daemon/python/runtime.h"

#include <xxhash.h>

#define FILES_REMEMBERED_MAX 8192

enum symbol {
	SYMBOL_RUNTIME,
	SYMBOL_VERSION,
	SYMBOL_EVAL_LOOP,
	SYMBOL_GET_VERSION,
	SYMBOL_COUNT,
};

static const char *const symbol_names[SYMBOL_COUNT] = {
	[SYMBOL_RUNTIME] = "_PyRuntime",
	[SYMBOL_VERSION] = "Py_Version",
	[SYMBOL_EVAL_LOOP] = "_PyEval_EvalFrameDefault",
	[SYMBOL_GET_VERSION] = "Py_GetVersion",
};

/* Addresses count from the start of the file's first mapping; 0 is "none". */
struct file_facts {
	bool has_interpreter; /* its code, that is */
	uint64_t runtime, version;
	struct address_range eval_loop, data;
};

struct probe {
	struct image *image;
	const struct record_open *record;
	struct shelf *shelf;
	struct probe_memory *memory;
	raddr_t copied_runtime; /* a program that refers to _PyRuntime gets the only live copy */
	struct link_verdict verdict;
};

static struct address_range shifted(struct address_range range, uint64_t by)
{
	return range.end ? (struct address_range){ range.start + by, range.end + by } : range;
}

static bool is_named_python(const struct module *module)
{
	return strstr(text_basename(module->path), "python") && !strstr(module->path, ".cpython-");
}

/* Every CPython has this message, whatever has been stripped. In two halves, or profd would too. */
static bool has_telltale_text(struct binary *binary)
{
	AUTO(mem_release) char *text = xasprintf("%s %s", "PYTHONHASHSEED must", "be \"random\"");

	return binary_has_text(binary, text);
}

static struct file_facts study(struct binary *binary, bool likely)
{
	struct address_range symbols[SYMBOL_COUNT];
	uint64_t shift = -binary_base(binary);

	binary_find_symbols(binary, symbol_names, SYMBOL_COUNT, likely, symbols);
	struct file_facts facts = {
		.has_interpreter = symbols[SYMBOL_EVAL_LOOP].end || symbols[SYMBOL_GET_VERSION].end,
		.runtime = shifted(symbols[SYMBOL_RUNTIME], shift).start,
		.version = shifted(symbols[SYMBOL_VERSION], shift).start,
		.eval_loop = shifted(symbols[SYMBOL_EVAL_LOOP], shift),
		.data = shifted(binary_data(binary), shift),
	};
	uint64_t section = facts.runtime ? 0 : binary_section_address(binary, ".PyRuntime");

	if (section) {
		facts.runtime = section + shift;
		facts.has_interpreter = true;
	}
	if (!facts.has_interpreter && !facts.runtime && likely)
		facts.has_interpreter = has_telltale_text(binary);
	return facts;
}

static void remember(struct probe_memory *memory, uint64_t key, const struct file_facts *facts)
{
	if (memory->files.len >= FILES_REMEMBERED_MAX) {
		map_deinit_and_free(&memory->files);
	}
	map_put(&memory->files, key, xmemdup(facts, sizeof(*facts)));
}

static struct file_facts facts_of(struct probe *probe, const struct module *module, bool likely)
{
	// Only "nothing here" is remembered, and by name too: the inode of a closed file is reused.
	uint64_t key =
		XXH3_64bits_withSeed(module->path, strlen(module->path), shelf_key(module)) | 1;

	if (map_get(&probe->memory->files, key))
		return (struct file_facts){ 0 };
	struct binary *binary = image_binary(probe->image, probe->shelf, module);
	struct file_facts facts = binary ? study(binary, likely) : (struct file_facts){ 0 };

	// Deleted and out of reach, or damaged on disk: its memory can still be searched.
	if (!facts.has_interpreter && !facts.runtime && is_named_python(module)) {
		facts.has_interpreter = !binary;
		facts.data = shifted(module->data, -module->first.start);
		return facts;
	}
	if (binary && !facts.has_interpreter && !facts.runtime) {
		remember(probe->memory, key, &facts);
		shelf_drop(probe->shelf, module);
	}
	return facts;
}

static enum verdict examine(struct probe *probe, const struct module *module,
			    const struct file_facts *facts, raddr_t runtime)
{
	struct image *image = probe->image;
	raddr_t start = module->first.start;
	struct runtime_clues clues = {
		.runtime = runtime,
		.version = facts->version ? start + facts->version : 0,
		.data = shifted(facts->data, start),
		.inner_pid = probe->record->inner_pid,
	};
	enum verdict verdict =
		runtime_examine(&image->mem.remote, &clues, &image->python, probe->verdict.python);

	if (verdict == VERDICT_PYTHON) {
		image->interpreter_module = start;
		image->eval_loop = shifted(facts->eval_loop, start);
	}
	return verdict;
}

static void try_module(struct probe *probe, const struct module *module, bool likely)
{
	struct file_facts facts = facts_of(probe, module, likely);
	raddr_t runtime = facts.runtime ? module->first.start + facts.runtime : 0;
	enum verdict verdict = VERDICT_STARTING;

	if (!facts.has_interpreter) {
		probe->copied_runtime = probe->copied_runtime ? probe->copied_runtime : runtime;
		return;
	}
	if (probe->copied_runtime)
		verdict = examine(probe, module, &facts, probe->copied_runtime);
	if (verdict != VERDICT_PYTHON)
		verdict = examine(probe, module, &facts, runtime);
	if (verdict == VERDICT_PYTHON || probe->verdict.kind != VERDICT_UNSUPPORTED)
		probe->verdict.kind = verdict;
}

/* The program comes first, then files with a likely name, then the rest. */
static int rank_of(const struct probe *probe, const struct module *module)
{
	if (strncmp(module->path, probe->record->executable, CAPTURE_TEXT_BYTES - 1) == 0)
		return 0;
	return is_named_python(module) ? 1 : 2;
}

struct link_verdict probe_image(struct image *image, const struct record_open *record,
				struct shelf *shelf, struct probe_memory *memory)
{
	struct probe probe = { image, record, shelf, memory, .verdict.kind = VERDICT_NOT_PYTHON };

	if (!maps_read(image->maps_fd, &image->modules, NULL))
		return probe.verdict;
	for (int rank = 0; rank <= 2; rank++)
		VEC_EACH(module, &image->modules)
			if (probe.verdict.kind != VERDICT_PYTHON && module->inode &&
			    rank_of(&probe, module) == rank)
				try_module(&probe, module, rank < 2);
	if (probe.verdict.kind == VERDICT_PYTHON)
		probe.verdict.plan = layout_plan(&image->python);
	memcpy(image->process.python, probe.verdict.python, sizeof(image->process.python));
	return probe.verdict;
}
