#include "daemon/reader/model/image.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"

#include <stdio.h>
#include <string.h>

#define REREAD_MAPS_AFTER_NS (50 * NS_PER_MS)

static char *copy_text(const char text[CAPTURE_TEXT_BYTES])
{
	return xasprintf("%.*s", CAPTURE_TEXT_BYTES, text);
}

struct image *image_create(struct channel *channel, const struct record_open *record)
{
	struct image_files files = channel_take_files(channel, record->header.image);
	struct image *image = xcalloc(1, sizeof(*image));

	image->id = record->header.image;
	image->channel = channel;
	image->mem = remote_file(files.mem_fd);
	image->maps_fd = files.maps_fd;
	image->process = (struct tally_process){
		.facts = { .start_ns = record->start_ns,
			   .own_root = record->own_root,
			   .pid = record->pid,
			   .parent_pid = record->parent_pid,
			   .uid = record->uid },
		.command = copy_text(record->command),
		.directory = copy_text(record->directory),
	};
	_Static_assert(sizeof(record->ancestors) == sizeof(image->process.facts.ancestor_pids),
		       "a record has room for a profile's ancestors");
	memcpy(image->process.facts.ancestor_pids, &record->ancestors, sizeof(record->ancestors));
	return image;
}

static void copy_map(struct map *into, const struct map *from)
{
	MAP_EACH(slot, from)
		map_put(into, slot->key, slot->value);
}

void image_inherit(struct image *image, const struct image *parent)
{
	image->python = parent->python;
	image->interpreter_module = parent->interpreter_module;
	image->eval_loop = parent->eval_loop;
	memcpy(image->process.python, parent->process.python, sizeof(image->process.python));
	maps_copy(&image->modules, &parent->modules);
	copy_map(&image->kinds, &parent->kinds);
	copy_map(&image->eval_callers, &parent->eval_callers);
}

void image_destroy(struct image *image)
{
	if (image->sources)
		sources_leave(image->sources);
	map_deinit_and_free(&image->threads);
	map_deinit(&image->refused_files);
	map_deinit(&image->kinds);
	map_deinit(&image->eval_callers);
	code_cache_deinit(&image->codes);
	greenlets_deinit(&image->greenlets);
	gils_deinit(&image->gils);
	gil_blame_deinit(&image->gil_blame);
	thread_roster_deinit(&image->roster);
	windows_deinit(&image->windows);
	maps_deinit(&image->modules);
	fd_release(&image->mem.fd);
	fd_release(&image->maps_fd);
	free(image->anchors);
	free(image->process.command);
	free(image->process.directory);
	free(image);
}

struct image_thread *image_thread(struct image *image, pid_t tid)
{
	struct image_thread *thread = map_get(&image->threads, (uint64_t)tid);

	if (thread)
		return thread;
	thread = xcalloc(1, sizeof(*thread));
	thread->tally = (struct tally_thread){ .process = &image->process, .tid = MAX(tid, 0) };
	if (tid < 0)
		snprintf(thread->tally.name, sizeof(thread->tally.name), "[%s]",
			 tid == TID_OF_CHILDREN ? "children" : "any thread");
	for (size_t i = 0; i < MEMO_COUNT; i++)
		thread->memos[i].stack = NO_STACK;
	thread->track.place.stack = NO_STACK;
	map_put(&image->threads, (uint64_t)tid, thread);
	return thread;
}

void image_forget_thread(struct image *image, pid_t tid)
{
	free(map_remove(&image->threads, (uint64_t)tid));
}

const char *image_cover(struct tally *tally, struct image *image, const struct image_thread *thread,
			struct place *place)
{
	struct cover cover = windows_cover(&image->windows, thread->inner_tid, &place->claim);

	if (cover.skipped || place->stack == NO_STACK)
		place->stack = tally_marker(tally, NO_STACK,
					    cover.skipped ? FRAME_SKIPPED : FRAME_UNKNOWN);
	return cover.names;
}

struct row *image_row(struct tally *tally, struct image *image, struct image_thread *thread,
		      struct place *place)
{
	const char *windows = image_cover(tally, image, thread, place);

	return tally_row(
		tally, place->stack, &thread->tally,
		(struct labels){ windows, place->task.kind, place_endpoint(&place->request) });
}

struct objects image_objects(struct image *image)
{
	return (struct objects){ &image->mem.remote, &image->python, &image->kinds };
}

void image_refresh_modules(struct image *image, int64_t age_ns)
{
	int64_t now_ns = clock_monotonic_ns();
	struct error err;

	if (now_ns - image->modules_read_ns < age_ns)
		return;
	image->modules_read_ns = now_ns;
	if (!maps_read(image->maps_fd, &image->modules, &err))
		log_debug("reader: %d: %s", image->process.facts.pid, err.message);
}

const struct module *image_find_code(struct image *image, raddr_t address)
{
	const struct module *module = maps_find_code(&image->modules, address);

	if (module)
		return module;
	image_refresh_modules(image, REREAD_MAPS_AFTER_NS);
	return maps_find_code(&image->modules, address);
}

unsigned image_libraries(struct image *image)
{
	static const struct {
		const char *part_of_path;
		enum library library;
	} known[] = {
		{ "/uvloop/", LIBRARY_UVLOOP },
		{ "/_greenlet.", LIBRARY_GREENLET },
		{ "/_gevent_", LIBRARY_GEVENT },
	};

	if (image->modules_searched != image->modules.len)
		VEC_EACH(module, &image->modules)
			for (size_t i = 0; i < ARRAY_LEN(known); i++)
				if (strstr(module->path, known[i].part_of_path))
					image->libraries |= known[i].library;
	image->modules_searched = image->modules.len;
	return image->libraries;
}

void image_find_greenlets(struct image *image)
{
	struct objects objects = image_objects(image);

	if (!(image_libraries(image) & LIBRARY_GREENLET))
		return;
	VEC_EACH(module, &image->modules)
		if (module->first.start == image->interpreter_module)
			greenlets_find(&image->greenlets, &objects, module);
}

static int open_path(void *context, const char *path)
{
	struct image *image = context;

	return channel_open_path(image->channel, image->id, path);
}

int image_open_file(struct image *image, const struct module *module)
{
	if (map_get(&image->refused_files, module->first.start))
		return -1;
	int fd = channel_open_file(image->channel, image->id,
				   (struct link_mapping){ module->first.start, module->first.end });

	if (fd < 0 && module->first.start)
		map_put(&image->refused_files, module->first.start, image);
	return fd;
}

static int open_file(void *context, const struct module *module)
{
	return image_open_file(context, module);
}

struct binary *image_binary(struct image *image, struct shelf *shelf, const struct module *module)
{
	return shelf_get(shelf, module, &(struct file_source){ open_file, open_path, image });
}

const struct source_site *image_name_code(struct image *image, struct shelf *shelf,
					  const struct module *module, raddr_t address)
{
	return shelf_name(shelf, module, address,
			  &(struct file_source){ open_file, open_path, image });
}
