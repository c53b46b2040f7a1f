/*
 * The first code that a program of a release runs. The kernel finds a loader only by an absolute
 * path, and a release may be unpacked anywhere. So the program names no loader. It maps the one in
 * ../lib/profd itself, and enters it as if the command had been
 *
 *     LOADER --library-path FOLDER --argv0 NAME /proc/self/exe ARGUMENTS...
 *
 * A real exec of that would make the loader /proc/self/exe, through which the daemon starts its
 * roles, and would show in ps.
 *
 * There is no C library here and nothing is relocated, so no constant may hold an address.
 */
#include "packaging/release/bundle.h"

#include "daemon/arch/machine.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define SELF "/proc/self/exe"
#define EXIT_CANNOT_START 127
#define SEGMENTS_MAX 16
#define LOADER_WORDS 5

/*
 * The loader maps the program a second time, and then jumps to this same entry. It passes its
 * clean-up function in a register that the kernel leaves zero, which tells the two entries apart.
 */
#ifdef __x86_64__
#define LOADER "ld-linux-x86-64.so.2"
#define ENTRY "test %rdx, %rdx; jnz _start; mov %rsp, %rdi; call bundle_start"
#define ENTER "mov %0, %%rsp; jmp *%1"
#else
#define LOADER "ld-linux-aarch64.so.1"
#define ENTRY "cbz x0, 1f; b _start; 1: mov x0, sp; bl bundle_start"
#define ENTER "mov sp, %0; br %1"
#endif
__asm__(".pushsection .text; .balign 16; .globl bundle_entry; bundle_entry: " ENTRY
	"; .popsection");

_Noreturn void bundle_start(uint64_t *stack);

struct path {
	size_t len;
	char text[PATH_MAX];
};

static size_t length_of(const char *text)
{
	size_t len = 0;

	while (text[len])
		len++;
	return len;
}

static void say(const char *text)
{
	machine_call(SYS_write, 2, (long)text, (long)length_of(text), 0, 0, 0);
}

static _Noreturn void give_up(const char *before, const char *subject, const char *after)
{
	say("profd: ");
	say(before);
	say(subject);
	say(after);
	say("\n");
	for (;;)
		machine_call(SYS_exit_group, EXIT_CANNOT_START, 0, 0, 0, 0, 0);
}

static void append(struct path *path, const char *text)
{
	for (; *text; text++) {
		if (path->len == sizeof(path->text) - 1)
			give_up("the path of this program is too long", "", "");
		path->text[path->len++] = *text;
	}
	path->text[path->len] = '\0';
}

/* What follows `prefix` in `text`, or NULL. */
static const char *after(const char *text, const char *prefix)
{
	for (; *prefix; prefix++, text++)
		if (*text != *prefix)
			return NULL;
	return text;
}

static uint64_t *auxiliary_value(Elf64_auxv_t *entry, uint64_t type)
{
	for (; entry->a_type != type; entry++)
		if (entry->a_type == AT_NULL)
			give_up("the kernel started this program in an unknown way", "", "");
	return &entry->a_un.a_val;
}

static void go_up(struct path *path)
{
	while (path->len && path->text[--path->len] != '/')
		;
	path->text[path->len] = '\0';
}

/* -1 if there is no such file. */
static long owner_of(const struct path *path)
{
	static struct stat status;

	return machine_call(SYS_newfstatat, AT_FDCWD, (long)path->text, (long)&status,
			    AT_SYMLINK_NOFOLLOW, 0, 0) < 0
		       ? -1
		       : (long)status.st_uid;
}

/* Beside a program that was copied or moved to /tmp/anything, any user could have made a lib. */
static bool find_own_folder(struct path *folder)
{
	long len = machine_call(SYS_readlinkat, AT_FDCWD, (long)SELF, (long)folder->text,
				sizeof(folder->text) - 1, 0, 0);

	if (len < 0)
		give_up("cannot read ", SELF, ". Is /proc mounted?");
	folder->len = (size_t)len;
	go_up(folder);
	long bin_owner = owner_of(folder);

	go_up(folder);
	append(folder, "/lib");
	long lib_owner = owner_of(folder);

	append(folder, "/profd");
	return owner_of(folder) >= 0 && (lib_owner == 0 || lib_owner == bin_owner);
}

static void find_folder(struct path *folder, const char *started_as, char **environment)
{
	const char *told = environment[0] ? after(environment[0], BUNDLE_VARIABLE "=") : NULL;

	if (!find_own_folder(folder)) {
		if (!told || !after(started_as, "/proc/"))
			give_up("cannot load ", folder->text,
				", which is missing or another user's. Keep a release's bin and "
				"lib "
				"together; a link to the program works anywhere");
		folder->len = 0;
		append(folder, told);
	}
	for (size_t i = 0; i < folder->len; i++)
		if (folder->text[i] == ':' || folder->text[i] == ';')
			give_up("libraries cannot be loaded from ", folder->text,
				", as that has a colon or semicolon in it");
}

static long map(uint64_t at, uint64_t size, int access, int flags, long fd, uint64_t offset)
{
	return machine_call(SYS_mmap, (long)at, (long)size, access, MAP_PRIVATE | flags, fd,
			    (long)offset);
}

static bool map_segment(long fd, uint64_t base, const Elf64_Phdr *segment, uint64_t page_size)
{
	uint64_t slack = segment->p_vaddr % page_size, start = base + segment->p_vaddr - slack;
	int access = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
		     (segment->p_flags & PF_X ? PROT_EXEC : 0);

	if (map(start, slack + segment->p_memsz, access, MAP_FIXED | MAP_ANONYMOUS, -1, 0) < 0 ||
	    map(start, slack + segment->p_filesz, access, MAP_FIXED, fd,
		segment->p_offset - slack) < 0)
		return false;
	// The file's last page goes on with other things, where the segment wants zeroes.
	if (segment->p_memsz > segment->p_filesz)
		for (uint64_t at = start + slack + segment->p_filesz; at % page_size; at++)
			*(volatile char *)at = 0;
	return true;
}

/* Returns the ELF header as it lies in memory, or NULL. */
static const Elf64_Ehdr *map_loader(const char *path, uint64_t page_size)
{
	static struct {
		Elf64_Ehdr header;
		Elf64_Phdr segments[SEGMENTS_MAX];
	} head;
	long fd = machine_call(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0, 0, 0);
	uint64_t size = 0;

	if (machine_call(SYS_read, fd, (long)&head, sizeof(head), 0, 0, 0) != sizeof(head) ||
	    head.header.e_phoff != sizeof(head.header) || head.header.e_phnum > SEGMENTS_MAX)
		return NULL;
	const Elf64_Phdr *end = head.segments + head.header.e_phnum;

	for (const Elf64_Phdr *segment = head.segments; segment < end; segment++)
		if (segment->p_type == PT_LOAD)
			size = segment->p_vaddr + segment->p_memsz;
	long base = map(0, size, PROT_NONE, MAP_ANONYMOUS, -1, 0);

	if (base < 0)
		return NULL;
	for (const Elf64_Phdr *segment = head.segments; segment < end; segment++)
		if (segment->p_type == PT_LOAD &&
		    !map_segment(fd, (uint64_t)base, segment, page_size))
			return NULL;
	machine_call(SYS_close, fd, 0, 0, 0, 0, 0);
	return (const Elf64_Ehdr *)base;
}

/* `stack` holds the count of arguments, the arguments, the environment and the auxiliary vector. */
_Noreturn void bundle_start(uint64_t *stack)
{
	static struct path folder, loader_path;
	char **environment = (char **)(stack + stack[0] + 2), **past = environment;

	while (*past++)
		;
	Elf64_auxv_t *auxiliary = (Elf64_auxv_t *)past;
	// Whoever could link this file into a folder of their own would choose the code that it
	// runs.
	if (*auxiliary_value(auxiliary, AT_SECURE) || stack[0] == 0)
		give_up("this build does not run set-uid or with file capabilities. Use sudo", "",
			"");
	find_folder(&folder, (const char *)*auxiliary_value(auxiliary, AT_EXECFN), environment);
	append(&loader_path, folder.text);
	append(&loader_path, "/" LOADER);
	const Elf64_Ehdr *loader =
		map_loader(loader_path.text, *auxiliary_value(auxiliary, AT_PAGESZ));

	if (!loader)
		give_up("cannot load ", loader_path.text, "");
	uint64_t entry = (uint64_t)loader + loader->e_entry;

	*auxiliary_value(auxiliary, AT_ENTRY) = entry;
	*auxiliary_value(auxiliary, AT_PHDR) = (uint64_t)loader + loader->e_phoff;
	*auxiliary_value(auxiliary, AT_PHNUM) = loader->e_phnum;

	while (auxiliary++->a_type != AT_NULL)
		;
	size_t words = (size_t)((uint64_t *)auxiliary - stack);
	// Like every stack, this is aligned to 16 bytes.
	volatile uint64_t *command = __builtin_alloca((words + LOADER_WORDS) * sizeof(*stack));

	command[0] = stack[0] + LOADER_WORDS;
	command[1] = (uint64_t)loader_path.text;
	command[2] = (uint64_t) "--library-path";
	command[3] = (uint64_t)folder.text;
	command[4] = (uint64_t) "--argv0";
	command[5] = stack[1];
	command[6] = (uint64_t)SELF;
	for (size_t i = 2; i < words; i++)
		command[LOADER_WORDS + i] = stack[i];
	__asm__ volatile(ENTER : : "r"(command), "r"(entry) : "memory");
	__builtin_unreachable();
}
