/*
 * An ELF file that a target has mapped. Addresses are the file's own, before the load bias. The
 * file is read and never mapped, so that its owner cannot crash us by truncating it.
 */
#pragma once

#include "daemon/native/rule.h"
#include "daemon/remote/maps.h"

struct binary;
struct Elf;

/* How a reader comes by a target's files. Each gives a descriptor, or -1. */
struct file_source {
	int (*open)(void *context, const struct module *module);
	/* Only for a debug file, or C that Cython wrote. */
	int (*open_path)(void *context, const char *path);
	void *context;
};

/* Takes over the descriptor. NULL unless it is an executable or library for this machine. */
struct binary *binary_create(int fd);
/* The same for a debug file, which need not have any segment. */
struct binary *binary_create_for_debugging(int fd);
/* The kernel gives every process the same one, so this is the caller's own. NULL without one. */
struct binary *binary_create_vdso(void);
void binary_destroy(struct binary *binary);

struct Elf *binary_elf(const struct binary *binary);
/* When the file was last written, in seconds since the epoch. */
int64_t binary_modified_s(const struct binary *binary);

/* The address of the page that the first mapping holds. */
uint64_t binary_base(const struct binary *binary);
/* Its writable segments, with .bss. */
struct address_range binary_data(const struct binary *binary);

/*
 * Finds where each name is defined; an empty range where it is not. The full symbol table, which
 * can be large, is read only if `thorough` and none of the names is exported.
 */
void binary_find_symbols(struct binary *binary, const char *const *names, size_t count,
			 bool thorough, struct address_range *out);
/* 0 if there is no such section. */
uint64_t binary_section_address(struct binary *binary, const char *name);
/* Whether a short text stands anywhere in the first part of the file. */
bool binary_has_text(struct binary *binary, const char *text);

struct frame_rule binary_frame_rule(struct binary *binary, uint64_t address);
