#include "daemon/tracer/implant.h"

#include "common/base/io.h"
#include "common/base/map.h"

#include <fcntl.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

/* As its owner, so that the daemon needs no right to override the modes of files. */
static int open_memory(int dir)
{
	struct stat file;

	if (fstatat(dir, "mem", &file, 0) < 0)
		return -1;
	uid_t usual = (uid_t)setfsuid(file.st_uid);
	int fd = openat(dir, "mem", O_RDWR | O_CLOEXEC);

	setfsuid(usual);
	return fd;
}

bool implant_open(struct implant *implant, int dir, struct error *err)
{
	*implant = (struct implant){ .mem_fd = open_memory(dir) };
	return implant->mem_fd >= 0 || fail_errno(err, "its memory cannot be written");
}

void implant_deinit(struct implant *implant)
{
	fd_release(&implant->mem_fd);
	implant->address = 0;
}

static bool write_at(const struct implant *implant, raddr_t address, const void *data, size_t bytes)
{
	return pwrite(implant->mem_fd, data, bytes, (off_t)address) == (ssize_t)bytes;
}

bool implant_write_boot_code(struct implant *implant, raddr_t cave)
{
	return write_at(implant, cave, (const char *)agent_image + agent_image->boot,
			agent_image->boot_end - agent_image->boot);
}

bool implant_has_boot_code(const struct implant *implant, raddr_t cave)
{
	size_t bytes = agent_image->boot_end - agent_image->boot;
	AUTO(mem_release) char *found = xcalloc(bytes, 1);
	struct remote_file mem = remote_file(implant->mem_fd);

	return remote_read(&mem.remote, cave, found, bytes) &&
	       memcmp(found, (const char *)agent_image + agent_image->boot, bytes) == 0;
}

bool implant_adopt(struct implant *implant, raddr_t address, bool fresh)
{
	implant->address = address;
	if ((!fresh || write_at(implant, address, agent_image, agent_image_bytes)) &&
	    implant_read(implant, 0, &implant->control, sizeof(implant->control)) &&
	    implant->control.patch_count <= AGENT_PATCHES_MAX)
		return true;
	implant->address = 0;
	return false;
}

bool implant_read(const struct implant *implant, size_t offset, void *out, size_t bytes)
{
	struct remote_file mem = remote_file(implant->mem_fd);

	return implant->address &&
	       remote_read(&mem.remote, implant->address + AGENT_STATE_OFFSET + offset, out, bytes);
}

void implant_write(const struct implant *implant, size_t offset, const void *data, size_t bytes)
{
	if (implant->address)
		write_at(implant, implant->address + AGENT_STATE_OFFSET + offset, data, bytes);
}

bool implant_replace(const struct implant *implant, raddr_t address, const void *from,
		     const void *to, size_t bytes)
{
	struct remote_file mem = remote_file(implant->mem_fd);
	uint64_t found[4];

	if (bytes > sizeof(found) || !remote_read(&mem.remote, address, found, bytes))
		return false;
	return memcmp(found, from, bytes) == 0 ? write_at(implant, address, to, bytes)
					       : memcmp(found, to, bytes) == 0;
}

void implant_update(struct implant *implant, size_t offset, const void *data, size_t bytes)
{
	char *copy = (char *)&implant->control + offset;

	if (memcmp(copy, data, bytes) == 0)
		return;
	memcpy(copy, data, bytes);
	implant_write(implant, offset, data, bytes);
}

static struct agent_patch patch_for(const struct implant *implant, struct planned_patch planned)
{
	struct agent_patch patch = {
		planned.slot,
		planned.old,
		implant->address + agent_image->hooks[planned.hook % HOOK_COUNT],
		planned.flags,
		planned.witness,
		.pending = true
	};

	patch.check = agent_patch_check(&patch);
	return patch;
}

static size_t patch_offset(size_t index)
{
	return offsetof(struct agent, patches) + index * sizeof(struct agent_patch);
}

void implant_append_patches(struct implant *implant, const patch_vec *patches)
{
	size_t known = implant->control.patch_count, count = known;
	AUTO(mem_release) struct agent_patch *all = xcalloc(known + patches->len, sizeof(*all));
	struct map by_check = { 0 };

	if (known && !implant_read(implant, patch_offset(0), all, known * sizeof(*all)))
		return;
	for (size_t i = 0; i < known; i++)
		map_put(&by_check, all[i].check | 1, &all[i]);
	VEC_EACH(planned, patches) {
		struct agent_patch patch = patch_for(implant, *planned);
		const struct agent_patch *same = map_get(&by_check, patch.check);

		if (same)
			implant_write(implant, patch_offset((size_t)(same - all)), &patch,
				      sizeof(patch));
		else if (count < AGENT_PATCHES_MAX)
			all[count++] = patch;
	}
	map_deinit(&by_check);
	implant_write(implant, patch_offset(known), all + known, (count - known) * sizeof(*all));
	IMPLANT_SET(implant, patch_count, (uint32_t)count);
}

void implant_add_patches(struct implant *implant, const struct hook_plan *plan,
			 const patch_vec *patches)
{
	uint64_t real[FUNCTION_COUNT];

	// Hooks that are in use call these, so only the empty ones are filled.
	for (size_t i = 0; i < FUNCTION_COUNT; i++)
		real[i] = implant->control.real[i] ? implant->control.real[i] : plan->real[i];
	implant_update(implant, offsetof(struct agent_control, real), real, sizeof(real));
	if (plan->object_limit)
		IMPLANT_SET(implant, object_limit, plan->object_limit);
	if (patches->len)
		implant_append_patches(implant, patches);
}
