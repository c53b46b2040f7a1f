#include "daemon/remote/maps.h"

#include "common/base/io.h"
#include "common/base/text.h"

#include <string.h>

#define MAPS_MAX_BYTES ((size_t)64 << 20)
#define MODULES_MAX 8192

static bool parse_line(char *at, struct maps_entry *out)
{
	out->range.start = strtoull(at, &at, 16);
	if (*at != '-')
		return false;
	out->range.end = strtoull(at + 1, &at, 16);
	if (strnlen(at, 6) < 6)
		return false;
	out->readable = at[1] == 'r';
	out->writable = at[2] == 'w';
	out->executable = at[3] == 'x';
	out->shared = at[4] == 's';
	out->offset = strtoull(at + 5, &at, 16);
	out->device = strtoull(at, &at, 16) << 32;
	if (*at != ':')
		return false;
	out->device |= strtoull(at + 1, &at, 16);
	out->inode = strtoull(at, &at, 10);
	out->path = at + strspn(at, " ");
	return true;
}

static void widen(struct address_range *range, struct address_range by)
{
	range->start = range->end ? range->start : by.start;
	range->end = by.end;
}

/* Ends the module that is being put together, and keeps it if it turned out to have code. */
static void finish(struct module *module, module_vec *modules)
{
	if (module->code.end && modules->len < MODULES_MAX) {
		module->path = xstrdup(module->path);
		vec_push(modules, *module);
	}
	*module = (struct module){ 0 };
}

static void add_mapping(const struct maps_entry *map, struct module *module, module_vec *modules)
{
	bool same_file = map->inode && map->inode == module->inode && map->device == module->device;

	if (!map->inode && !map->executable) {
		// The part of .bss that does not fit in the file's last page.
		if (map->writable && map->range.start == module->data.end) {
			module->data.end = map->range.end;
			finish(module, modules);
		}
		return;
	}
	// Small libraries map their first page more than once, with no gap between.
	if (!same_file ||
	    (map->offset == 0 && (module->data.end || module->first.end < map->range.start))) {
		finish(module, modules);
		*module = (struct module){ .first = map->range,
					   .device = map->device,
					   .inode = map->inode,
					   .path = (char *)map->path };
	}
	if (map->executable)
		widen(&module->code, map->range);
	else if (map->writable)
		widen(&module->data, map->range);
}

static bool read_text(int maps_fd, struct buffer *text, struct error *err)
{
	if (lseek(maps_fd, 0, SEEK_SET) < 0)
		return fail_errno(err, "rewinding its memory map");
	if (!io_read_to_end(maps_fd, MAPS_MAX_BYTES, text, err))
		return wrap(err, "its memory map");
	return text->len || fail(err, ERR_NOT_FOUND, "it has no memory");
}

bool maps_each(int maps_fd, maps_entry_fn *on_mapping, void *context, struct error *err)
{
	AUTO(buffer_deinit) struct buffer text = { 0 };
	raddr_t end = 0;

	if (!read_text(maps_fd, &text, err))
		return false;
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		struct maps_entry map;

		// The file is read in pieces, so a mapping that grows meanwhile can come twice.
		if (!parse_line(line, &map) || map.range.end <= end)
			continue;
		map.range.start = MAX(map.range.start, end);
		end = map.range.end;
		on_mapping(context, &map);
	}
	return true;
}

bool maps_read(int maps_fd, module_vec *modules, struct error *err)
{
	AUTO(buffer_deinit) struct buffer text = { 0 };
	struct module module = { 0 };

	if (!read_text(maps_fd, &text, err))
		return false;
	maps_deinit(modules);
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		struct maps_entry map;

		if (parse_line(line, &map))
			add_mapping(&map, &module, modules);
	}
	finish(&module, modules);
	return true;
}

void maps_copy(module_vec *into, const module_vec *from)
{
	VEC_EACH(module, from) {
		struct module copy = *module;

		copy.path = xstrdup(copy.path);
		vec_push(into, copy);
	}
}

void maps_deinit(module_vec *modules)
{
	VEC_EACH(module, modules)
		free(module->path);
	vec_deinit(modules);
}

const struct module *maps_find_code(const module_vec *modules, raddr_t address)
{
	size_t low = 0, high = modules->len;

	while (low < high) {
		size_t middle = (low + high) / 2;
		const struct module *module = &modules->items[middle];

		if (range_holds(module->code, address))
			return module;
		if (address < module->code.start)
			high = middle;
		else
			low = middle + 1;
	}
	return NULL;
}

static enum region_kind kind_of(const struct maps_entry *map)
{
	// Shared memory has an inode, even where it has no file.
	if (map->inode || !map->writable)
		return REGION_OTHER;
	if (text_equal(map->path, "[heap]"))
		return REGION_BREAK;
	return !*map->path || text_starts_with(map->path, "[anon:") ? REGION_ANONYMOUS
								    : REGION_OTHER;
}

static void add_region(void *context, const struct maps_entry *map)
{
	region_vec *regions = context;
	struct region *last = regions->len ? &regions->items[regions->len - 1] : NULL;

	if (last && map->range.start == last->range.end && last->kind == kind_of(map))
		last->range.end = map->range.end;
	else
		vec_push(regions, (struct region){ map->range, kind_of(map) });
}

bool regions_read(int maps_fd, region_vec *regions, struct error *err)
{
	return maps_each(maps_fd, add_region, regions, err);
}

const struct region *regions_find(const region_vec *regions, raddr_t address)
{
	size_t low = 0, high = regions->len;

	while (low < high) {
		size_t middle = (low + high) / 2;
		const struct region *region = &regions->items[middle];

		if (range_holds(region->range, address))
			return region;
		if (address < region->range.start)
			high = middle;
		else
			low = middle + 1;
	}
	return NULL;
}
