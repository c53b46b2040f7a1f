#include "daemon/native/atlas.h"

#include "common/base/io.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "daemon/native/debugfile.h"
#include "daemon/native/debuginfo.h"
#include "daemon/native/demangle.h"
#include "daemon/native/sections.h"
#include "daemon/native/symbols.h"

#include <inttypes.h>
#include <sys/stat.h>

#define SITES_MAX 65536
#define TEXTS_MAX_BYTES ((size_t)16 << 20)
#define PATH_MAX_BYTES 1024
#define GENERATED_FILES_MAX 64

static const char *const stub_sections[] = { ".plt", ".plt.got", ".plt.sec" };

struct atlas {
	struct binary *binary, *debug_file;
	char *path;
	struct symbols symbols;
	struct debuginfo *debuginfo;
	struct address_range stubs[ARRAY_LEN(stub_sections)];
	struct map generated; /* a struct cython_lines for each C file, by its entry in `texts` */
	struct map sites;     /* by address */
	struct intern texts;
	size_t text_bytes;
};

struct atlas *atlas_create(struct binary *binary, const char *path,
			   const struct file_source *source, uint64_t *budget_bytes)
{
	struct atlas *atlas = xcalloc(1, sizeof(*atlas));
	size_t len = strlen(path) - (text_ends_with(path, " (deleted)") ? strlen(" (deleted)") : 0);
	GElf_Shdr header;

	atlas->binary = binary;
	atlas->path = xasprintf("%.*s", (int)len, path);
	atlas->debuginfo = debuginfo_create(binary, atlas->path, source, budget_bytes);
	if (!atlas->debuginfo)
		atlas->debug_file = debugfile_find(binary, atlas->path, source);
	if (atlas->debug_file)
		atlas->debuginfo =
			debuginfo_create(atlas->debug_file, atlas->path, source, budget_bytes);
	if (!symbols_load(&atlas->symbols, binary, true) &&
	    !(atlas->debug_file && symbols_load(&atlas->symbols, atlas->debug_file, true)))
		symbols_load(&atlas->symbols, binary, false);
	for (size_t i = 0; i < ARRAY_LEN(stub_sections); i++)
		if (sections_find(binary_elf(binary), stub_sections[i], 0, &header))
			atlas->stubs[i] = (struct address_range){ header.sh_addr,
								  header.sh_addr + header.sh_size };
	return atlas;
}

void atlas_destroy(struct atlas *atlas)
{
	if (!atlas)
		return;
	map_deinit_and_free(&atlas->sites);
	MAP_EACH(slot, &atlas->generated) {
		cython_lines_deinit(slot->value);
		free(slot->value);
	}
	map_deinit(&atlas->generated);
	intern_deinit(&atlas->texts);
	debuginfo_destroy(atlas->debuginfo);
	symbols_deinit(&atlas->symbols);
	binary_destroy(atlas->debug_file);
	free(atlas->path);
	free(atlas);
}

static const char *keep(struct atlas *atlas, const char *text)
{
	size_t len = strlen(text);
	uint32_t id;

	if (!intern_find(&atlas->texts, text, len, &id)) {
		if (atlas->text_bytes >= TEXTS_MAX_BYTES)
			return "?";
		atlas->text_bytes += len;
		id = intern_add(&atlas->texts, text, len);
	}
	return intern_get(&atlas->texts, id);
}

static const char *keep_path(struct atlas *atlas, const struct debug_scope *scope)
{
	const char *file = scope->file ? scope->file : "";
	bool joins = file[0] && file[0] != '/' && scope->folder && scope->folder[0] == '/';

	if (joins && text_starts_with(file, "./"))
		file += 2;
	AUTO(mem_release)
	char *path = xasprintf("%.*s%s%.*s", PATH_MAX_BYTES, joins ? scope->folder : "",
			       joins ? "/" : "", PATH_MAX_BYTES, file);

	return keep(atlas, path);
}

static const struct cython_lines *generated_lines(struct atlas *atlas, const char *path,
						  const struct file_source *source)
{
	struct cython_lines *lines = map_get(&atlas->generated, (uintptr_t)path);
	struct stat file;

	if (lines || path[0] != '/' || atlas->generated.len >= GENERATED_FILES_MAX)
		return lines;
	AUTO(fd_release) int fd = source->open_path(source->context, path);

	lines = xcalloc(1, sizeof(*lines));
	map_put(&atlas->generated, (uintptr_t)path, lines);
	// One that was written after the binary has other lines.
	if (fd >= 0 && fstat(fd, &file) == 0 && file.st_mtime <= binary_modified_s(atlas->binary))
		cython_lines_load(lines, fd, path);
	return lines;
}

static void translate_cython(struct atlas *atlas, struct source_frame *frame,
			     const struct file_source *source)
{
	AUTO(buffer_deinit) struct buffer name = { 0 };

	frame->layer = cython_name(frame->name, atlas->path, &name);
	if (!name.len)
		return;
	frame->name = keep(atlas, name.data);
	const struct cython_lines *lines = generated_lines(atlas, frame->file, source);
	const char *declared_in;

	if (lines && cython_lines_find(lines, frame->line, &frame->file, &frame->line) &&
	    !cython_lines_find(lines, frame->first_line, &declared_in, &frame->first_line))
		frame->first_line = 0;
}

static struct source_frame frame_of(struct atlas *atlas, const struct debug_scope *scope,
				    uint64_t address, const struct file_source *source)
{
	AUTO(buffer_deinit) struct buffer name = { 0 };
	struct source_frame frame = { .file = keep_path(atlas, scope),
				      .line = scope->file ? scope->line : 0,
				      .first_line = scope->first_line,
				      .is_nameless = !scope->name || !scope->name[0] };

	if (frame.is_nameless) {
		// The function's start, so that all of its samples add up.
		uint64_t start = binary_frame_rule(atlas->binary, address).function;

		buffer_printf(&name, "%s+0x%" PRIx64, text_basename(atlas->path),
			      start ? start : address);
	} else {
		demangle(scope->name, &name);
	}
	frame.name = keep(atlas, name.data);
	translate_cython(atlas, &frame, source);
	return frame;
}

static size_t find_scopes(struct atlas *atlas, uint64_t address,
			  struct debug_scope scopes[DEBUGINFO_MAX_SCOPES])
{
	const char *symbol = symbols_find(&atlas->symbols, address);

	for (size_t i = 0; i < ARRAY_LEN(atlas->stubs); i++)
		if (range_holds(atlas->stubs[i], address))
			return 0;
	size_t count = atlas->debuginfo ? debuginfo_scopes(atlas->debuginfo, address, scopes) : 0;

	if (!count)
		scopes[count++] = (struct debug_scope){ 0 };
	// A symbol has the public name, and the namespace even of a static function.
	if (symbol)
		scopes[0].name = symbol;
	return count;
}

const struct source_site *atlas_recall(const struct atlas *atlas, uint64_t address)
{
	return map_get(&atlas->sites, address);
}

const struct source_site *atlas_study(struct atlas *atlas, uint64_t address,
				      const struct file_source *source)
{
	struct debug_scope scopes[DEBUGINFO_MAX_SCOPES];
	size_t count = find_scopes(atlas, address, scopes);
	struct source_site *site = xcalloc(1, sizeof(*site) + count * sizeof(site->frames[0]));

	for (; site->count < count; site->count++)
		site->frames[site->count] = frame_of(atlas, &scopes[site->count], address, source);
	if (atlas->sites.len >= SITES_MAX)
		map_deinit_and_free(&atlas->sites);
	free(map_remove(&atlas->sites, address ? address : UINT64_MAX));
	map_put(&atlas->sites, address ? address : UINT64_MAX, site);
	return site;
}
