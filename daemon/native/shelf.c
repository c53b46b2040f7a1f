#include "daemon/native/shelf.h"

#define OPEN_FILES_MAX 64

struct entry {
	struct binary *binary; /* NULL for a file that could not be had */
};

uint64_t shelf_key(const struct module *module)
{
	return (module->device * UINT64_C(0x9e3779b97f4a7c15) ^ module->inode) | UINT64_C(1) << 63;
}

static void entry_destroy(struct entry *entry)
{
	if (entry)
		binary_destroy(entry->binary);
	free(entry);
}

struct binary *shelf_get(struct shelf *shelf, const struct module *module,
			 const struct file_source *source)
{
	if (!module->inode)
		return NULL;
	struct entry *entry = map_get(&shelf->entries, shelf_key(module));

	if (entry)
		return entry->binary;
	if (shelf->entries.len >= OPEN_FILES_MAX)
		shelf_deinit(shelf);
	int fd = source->open(source->context, module);

	// Not noted, since it may only be that this process has gone.
	if (fd < 0)
		return NULL;
	entry = xcalloc(1, sizeof(*entry));
	entry->binary = binary_create(fd);
	map_put(&shelf->entries, shelf_key(module), entry);
	return entry->binary;
}

void shelf_drop(struct shelf *shelf, const struct module *module)
{
	entry_destroy(map_remove(&shelf->entries, shelf_key(module)));
}

void shelf_deinit(struct shelf *shelf)
{
	MAP_EACH(slot, &shelf->entries)
		entry_destroy(slot->value);
	map_deinit(&shelf->entries);
}
