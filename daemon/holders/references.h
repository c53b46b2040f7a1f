/*
 * Lists what one object refers to, as tp_traverse would if it could be run from outside.
 * Containers, attributes and frames are read by their layouts. In any other object each field is a
 * candidate.
 */
#pragma once

#include "daemon/holders/traits.h"

/* How far a word can be trusted to own what it points to. The reference counts settle the rest. */
enum strength {
	STRENGTH_SURE,
	STRENGTH_LIKELY,  /* a field of a type that takes part in garbage collection */
	STRENGTH_GUESSED, /* a field of any other, which may never have been set */
	STRENGTH_PASSIVE, /* it is in the target's count, but does not keep the target alive */
	STRENGTH_BUFFER,  /* the target is no object, but a block that belongs to this one */
};

/* Each says what `detail` is. */
enum via {
	VIA_CLASS,
	VIA_FIELD,     /* the offset */
	VIA_DICT,      /* its __dict__ */
	VIA_ATTRIBUTE, /* the index among its class's shared keys */
	VIA_INDEX,     /* the index */
	VIA_VALUE,     /* the address of the key */
	VIA_KEY,       /* a key of a dict, or a member of a set */
	VIA_LOCAL,     /* the frame's slot */
	VIA_BUFFER,
	VIA_RECYCLED_BUFFER, /* one of a size that CPython keeps a free list for */
};

struct reference {
	raddr_t target; /* never 0 */
	uint64_t detail;
	enum via via;
	enum strength strength;
};

struct reference_reader {
	const struct objects *objects; /* may read from copies */
	const struct objects *fresh;   /* reads the process itself; long containers need that */
	void (*found)(void *context, const struct reference *reference);
	void *context;

	/* Reading an object sets these. */
	size_t hidden_bytes; /* what it owns, but sys.getsizeof leaves out */
	raddr_t code;	     /* of its frame, if it has one */
};

/* `buffer_bytes` is the census's figure. False if a part was unreadable, or moved meanwhile. */
MUST_CHECK bool references_read(struct reference_reader *reader, raddr_t object,
				const struct traits *traits, size_t buffer_bytes);
