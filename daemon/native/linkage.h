/* How one ELF file is linked to a list of functions. Addresses count from its first mapping. */
#pragma once

#include "daemon/native/binary.h"

/* A slot that the loader fills with a function's address. */
struct linkage_slot {
	uint64_t offset;
	uint32_t name;
	bool may_be_lazy; /* until its first call, it may point back into the file's own code */
	bool read_only;	  /* once the loader is done */
};

struct linkage_symbol {
	uint64_t offset;   /* 0 if it is not defined here */
	bool indirect;	   /* that is not the function, but code that chooses one */
	uint64_t stand_in; /* in a program of fixed address: the stub that others take for it */
};

struct linkage {
	VEC(struct linkage_slot) slots;
	struct linkage_symbol *symbols; /* one for each name */
	uint64_t code_end;		/* what follows in the same page is unused */
	uint64_t id_offset, id;		/* the first word of its build id; at 0 if it has none */
};

/* There are at most 255 names. */
struct linkage *linkage_read(struct binary *binary, const char *const *names, size_t count);
void linkage_destroy(struct linkage *linkage);
