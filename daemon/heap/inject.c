#include "daemon/heap/inject.h"

#include "common/base/io.h"
#include "daemon/ptrace/registers.h"
#include "daemon/ptrace/stop.h"
#include "daemon/remote/maps.h"

#include <bsd/stdlib.h>
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>

#define AUXILIARY_MAX_BYTES 4096
#define SEGMENTS_MAX 32
#define CODE_ALIGNMENT 16
#define STACK_MAX_BYTES (UINT64_C(1) << 30)
/* Threads nearly always share their filters, so those of the first few stand for the others'. */
#define MOST_JUDGED_THREADS 8

static enum filters_answer check_thread(const struct filter_source *filters, pid_t tid,
					const struct proc_status *status, bool is_stopped,
					struct error *err)
{
	if (!status->has_shadow_stack)
		return status->has_seccomp ? filters_check(filters, tid, is_stopped, err)
					   : FILTERS_ALLOW;
	error_set(err, ERR_UNSUPPORTED, "it has a shadow stack");
	return FILTERS_REFUSE;
}

bool inject_is_safe(const struct filter_source *filters, pid_t tid,
		    const struct proc_status *status, struct error *err)
{
	return check_thread(filters, tid, status, true, err) == FILTERS_ALLOW;
}

enum filters_answer inject_foresee(const struct filter_source *filters, int dir, struct error *err)
{
	enum filters_answer best = FILTERS_REFUSE;
	unsigned judged = 0;
	pid_vec tids = { 0 };

	if (!procfs_list(dir, "task", &tids, NULL))
		return FILTERS_ALLOW;
	for (size_t i = 0; i < tids.len && best != FILTERS_ALLOW; i++) {
		struct proc_status status;

		// A thread that has exited has no resident memory, and has given up its filters.
		if (!procfs_status_of(tids.items[i], &status) || !status.rss_bytes ||
		    (status.has_seccomp && judged >= MOST_JUDGED_THREADS))
			continue;
		enum filters_answer answer =
			check_thread(filters, tids.items[i], &status, false, err);

		best = MIN(best, answer);
		judged++;
	}
	vec_deinit(&tids);
	return judged ? best : FILTERS_ALLOW;
}

static uint64_t auxiliary_value(const struct buffer *vector, uint64_t type)
{
	for (size_t at = 0; at + sizeof(Elf64_auxv_t) <= vector->len; at += sizeof(Elf64_auxv_t)) {
		Elf64_auxv_t entry;

		memcpy(&entry, vector->data + at, sizeof(entry));
		if (entry.a_type == type)
			return entry.a_un.a_val;
	}
	return 0;
}

static bool read_modules(int dir, module_vec *modules, struct error *err)
{
	AUTO(fd_release) int fd = openat(dir, "maps", O_RDONLY | O_CLOEXEC);

	return fd < 0 ? fail_errno(err, "opening its memory map") : maps_read(fd, modules, err);
}

static const void *boot_code(void)
{
	return (const char *)agent_image + agent_image->boot;
}

static size_t boot_code_bytes(void)
{
	return agent_image->boot_end - agent_image->boot;
}

static bool holds(struct remote *mem, raddr_t address, const void *expected, size_t bytes)
{
	AUTO(mem_release) char *found = xcalloc(bytes, 1);

	return remote_read(mem, address, found, bytes) && memcmp(found, expected, bytes) == 0;
}

/* Returns the address at which the module's last segment of code ends, or 0. */
static raddr_t end_of_code(const struct agent_memory *memory, const struct module *module)
{
	Elf64_Phdr segments[SEGMENTS_MAX];
	Elf64_Ehdr header;
	uint64_t lowest = UINT64_MAX, end = 0;

	if (!agent_memory_read_at(memory, module->first.start, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > SEGMENTS_MAX ||
	    !agent_memory_read_at(memory, module->first.start + header.e_phoff, segments,
				  header.e_phnum * sizeof(*segments)))
		return 0;
	for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
		if (segment->p_type == PT_LOAD)
			lowest = MIN(lowest, segment->p_vaddr - segment->p_offset);
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			end = MAX(end, segment->p_vaddr + segment->p_memsz);
	}
	return end ? module->first.start + (end - lowest) : 0;
}

/* The loader, the program and the C library are the files that are never unloaded. */
static bool is_lasting(const struct module *module, raddr_t loader, raddr_t entry)
{
	const char *name = strrchr(module->path, '/');

	return module->first.start == loader || range_holds(module->code, entry) ||
	       (name && (!strncmp(name, "/libc.so.6", 10) || !strncmp(name, "/libc-2.", 8)));
}

static raddr_t find_room(const struct agent_memory *memory, const module_vec *modules,
			 raddr_t loader, raddr_t entry)
{
	VEC_EACH(module, modules) {
		raddr_t end = is_lasting(module, loader, entry) ? end_of_code(memory, module) : 0;
		raddr_t start = (end + CODE_ALIGNMENT - 1) & ~(raddr_t)(CODE_ALIGNMENT - 1);
		uint64_t room = module->code.end - start;

		if (end && room >= boot_code_bytes() && room < (uint64_t)getpagesize())
			return start;
	}
	return 0;
}

/* The memory must be empty or hold this very agent. One of another version is left alone. */
static bool find_agent(struct agent_memory *memory, const module_vec *modules)
{
	struct remote_file file = remote_file(memory->fd);

	VEC_EACH(module, modules) {
		struct agent_memory found = { memory->fd, module->code.end - AGENT_STATE_OFFSET };
		struct agent_setup setup;

		if (module->inode || !AGENT_GET(&found, lasting.setup, &setup) ||
		    setup.magic != AGENT_MAGIC || setup.bytes != AGENT_BYTES)
			continue;
		if (!setup.is_ready ||
		    holds(&file.remote, found.address, agent_image, embedded_agent_bin_bytes)) {
			*memory = found;
			return true;
		}
	}
	return false;
}

bool inject_prepare(struct injection *injection, struct agent_memory *memory, int dir,
		    const struct capture_plan *plan, struct error *err)
{
	AUTO(buffer_deinit) struct buffer vector = { 0 };
	AUTO(maps_deinit) module_vec modules = { 0 };
	struct agent_setup *setup = &injection->setup;

	if (!io_read_file(dir, "auxv", AUXILIARY_MAX_BYTES, &vector, err) ||
	    !read_modules(dir, &modules, err))
		return false;
	*setup = (struct agent_setup){
		.page_bytes = (uint32_t)getpagesize(),
		.loader = auxiliary_value(&vector, AT_BASE),
		.vdso = auxiliary_value(&vector, AT_SYSINFO_EHDR),
		.program_headers = auxiliary_value(&vector, AT_PHDR),
		.program_header_count = auxiliary_value(&vector, AT_PHNUM),
		.hardware_capabilities = auxiliary_value(&vector, AT_HWCAP),
		.plan = *plan,
	};
	arc4random_buf(&setup->seed, sizeof(setup->seed));
	// A loader that is run as a program, to load the real one, is all that the kernel knows of.
	if (!setup->loader)
		setup->loader = setup->program_headers - setup->program_headers % setup->page_bytes;
	injection->main_stack_top = auxiliary_value(&vector, AT_RANDOM);
	injection->boot_code =
		find_room(memory, &modules, setup->loader, auxiliary_value(&vector, AT_ENTRY));
	if (!injection->boot_code)
		return fail(err, ERR_UNSUPPORTED,
			    "none of its libraries has room for the agent's first steps");
	if (!agent_memory_write_at(memory, injection->boot_code, boot_code(), boot_code_bytes()))
		return fail(err, ERR_DENIED, "the kernel does not let its code be written");
	find_agent(memory, &modules);
	return true;
}

/* The kernel restarts such a sequence by where the thread is, so the thread must not be moved. */
static bool is_in_restartable_sequence(struct remote_thread *thread)
{
	raddr_t area = stop_rseq_area(thread->tid);

	return area && remote_word(&thread->remote, area + sizeof(uint64_t));
}

/* A goroutine's stack may have no room to spare. A thread's own lies just below its descriptor. */
static bool is_on_own_stack(const struct injection *injection, pid_t tid,
			    const struct registers *regs)
{
	raddr_t sp = registers_for_unwinding(regs).sp;
	raddr_t descriptor = registers_thread_pointer(tid, regs);

	return MIN(descriptor - sp, injection->main_stack_top - sp) <= STACK_MAX_BYTES;
}

bool inject_divert(const struct injection *injection, const struct agent_memory *memory, pid_t tid)
{
	struct remote_thread thread = remote_thread(tid);
	struct diversion pushed;
	struct registers regs;

	// After an exec, the thread would be sent to whatever the next program has at that address.
	if (!holds(&thread.remote, injection->boot_code, boot_code(), boot_code_bytes()) ||
	    !remote_file_alive(memory->fd))
		return false;
	if (!registers_get(tid, &regs) || registers_hold_call(&regs) ||
	    !is_on_own_stack(injection, tid, &regs) || is_in_restartable_sequence(&thread) ||
	    !registers_divert(tid, &regs, injection->boot_code, memory->address, &pushed))
		return false;
	struct iovec ours = { pushed.words, pushed.bytes };
	struct iovec theirs = { (void *)pushed.address, pushed.bytes };

	// Nothing shows until the registers change, and that is one step.
	return process_vm_writev(tid, &ours, 1, &theirs, 1, 0) == (ssize_t)pushed.bytes &&
	       registers_put(tid, &regs);
}

bool inject_find(struct agent_memory *memory, int dir)
{
	AUTO(maps_deinit) module_vec modules = { 0 };

	return read_modules(dir, &modules, NULL) && find_agent(memory, &modules);
}

bool inject_fill(const struct injection *injection, const struct agent_memory *memory)
{
	size_t skipped = offsetof(struct agent_setup, page_bytes);
	uint8_t is_ready;

	return AGENT_GET(memory, lasting.setup.is_ready, &is_ready) &&
	       (is_ready || agent_memory_write_at(memory, memory->address, agent_image,
						  embedded_agent_bin_bytes)) &&
	       agent_memory_write(memory, offsetof(struct agent, lasting.setup) + skipped,
				  (const char *)&injection->setup + skipped,
				  sizeof(injection->setup) - skipped) &&
	       AGENT_SET(memory, lasting.setup.is_ready, true);
}
