#include "daemon/native/shelf.h"

#include "common/base/clock.h"
#include "common/base/text.h"

#define OPEN_FILES_MAX 256
#define DEBUG_MAX_BYTES ((uint64_t)512 << 20)

struct entry {
	struct binary *binary; /* NULL for a file that could not be had */
	struct atlas *atlas;   /* NULL until a name is needed */
};

uint64_t shelf_key(const struct module *module)
{
	return (module->device * UINT64_C(0x9e3779b97f4a7c15) ^ module->inode) | UINT64_C(1) << 63;
}

static void entry_destroy(struct entry *entry)
{
	if (!entry)
		return;
	atlas_destroy(entry->atlas);
	binary_destroy(entry->binary);
	free(entry);
}

static void drop_all(struct shelf *shelf)
{
	MAP_EACH(slot, &shelf->entries)
		entry_destroy(slot->value);
	map_deinit(&shelf->entries);
}

static struct entry *get_entry(struct shelf *shelf, const struct module *module,
			       const struct file_source *source)
{
	bool is_vdso = !module->inode && text_equal(module->path, "[vdso]");

	if (!module->inode && !is_vdso)
		return NULL;
	struct entry *entry = map_get(&shelf->entries, shelf_key(module));

	if (entry)
		return entry;
	if (shelf->entries.len >= OPEN_FILES_MAX)
		drop_all(shelf);
	if (!shelf->entries.len)
		shelf->debug_budget_bytes = DEBUG_MAX_BYTES;
	int fd = is_vdso ? -1 : source->open(source->context, module);

	// Not noted, since it may only be that this process has gone.
	if (fd < 0 && !is_vdso)
		return NULL;
	entry = xcalloc(1, sizeof(*entry));
	entry->binary = is_vdso ? binary_create_vdso() : binary_create(fd);
	map_put(&shelf->entries, shelf_key(module), entry);
	return entry;
}

struct binary *shelf_get(struct shelf *shelf, const struct module *module,
			 const struct file_source *source)
{
	const struct entry *entry = get_entry(shelf, module, source);

	return entry ? entry->binary : NULL;
}

const struct source_site *shelf_name(struct shelf *shelf, const struct module *module,
				     raddr_t address, const struct file_source *source)
{
	struct entry *entry = get_entry(shelf, module, source);

	if (!entry || !entry->binary)
		return NULL;
	uint64_t in_file = address - module->first.start + binary_base(entry->binary);
	const struct source_site *site = entry->atlas ? atlas_recall(entry->atlas, in_file) : NULL;

	if (site)
		return site;
	int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	if (!entry->atlas)
		entry->atlas = atlas_create(entry->binary, module->path, source,
					    &shelf->debug_budget_bytes);
	site = atlas_study(entry->atlas, in_file, source);
	shelf->study_cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
	return site;
}

void shelf_drop(struct shelf *shelf, const struct module *module)
{
	entry_destroy(map_remove(&shelf->entries, shelf_key(module)));
}
