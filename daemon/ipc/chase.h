/*
 * A request is over long before its sample is read, so what names it is copied with the sample.
 *
 * The reader marks a few code objects as *anchors*, each with a short program. Where a sample has a
 * frame of an anchor, the program is run from that frame: a *chase* through its variables, their
 * attributes and their keys, which ends in *clues*. Every step checks the type of what it reads, so
 * no program can do more than find the wrong clue. chase_steps.h has the steps.
 */
#pragma once

#include <stdint.h>

/* Powers of two. */
#define CHASE_ANCHORS 16
#define CHASE_OPS 64
#define CHASE_FRAMES 32
#define CLUES_MAX_BYTES 2048
#define CLUE_TEXT_MAX_BYTES 256

/* Of an anchor that is on the stack many times, only so many frames from the leaf are chased. */
#define CHASE_REPEATS 6
/* With its NUL. */
#define CHASE_NAME_MAX_BYTES 24
#define CHASE_MAX_STEPS 2048

/* A sample has one clue of each role before ROLE_FIRST_REPEATED: the one nearest the root. */
enum clue_role {
	CLUE_KEY,      /* the address of something that all parts of a request share */
	CLUE_STAMP,    /* differs between two requests that have the same key in turn */
	CLUE_START,    /* a stamp that is a datetime: its bytes, from that of the month on */
	CLUE_ANSWERED, /* any address: the client has had its answer, and this is what follows */
	CLUE_METHOD,
	CLUE_PATH,
	CLUE_ROUTE, /* a pattern. This and the next exclude each other. */
	CLUE_VIEW,  /* the name of a view or task */
	CLUE_MOUNT, /* what each router has chosen: the mounts, and last the route itself */
	CLUE_TEMPLATE_FILE,
	CLUE_TEMPLATE_LINE,
	CLUE_BASE, /* no clue: later probes of the same program start from here */
};

#define ROLE_FIRST_REPEATED CLUE_MOUNT

/* Text follows, padded to a multiple of 8 bytes. */
struct clue {
	uint64_t frame, value;
	uint32_t role, text_bytes;
};

struct clues {
	uint64_t bytes;
	/* Only CLUES_MAX_BYTES are used. The rest shows the BPF verifier that no write gets out. */
	uint64_t words[(CLUES_MAX_BYTES + sizeof(struct clue) + CLUE_TEXT_MAX_BYTES) / 8];
};

/* A program is a list of *probes*: a start, some steps and OP_TAKE. A failed step ends one. */
enum chase_op_kind {
	OP_END,
	OP_FROM_FRAME, /* for these two, `argument` is where the next probe starts */
	OP_FROM_BASE,
	OP_NAME,   /* a variable of a frame, coroutine or closure, or else an attribute */
	OP_KEY,	   /* for these two, `argument` is the name's chase_hash */
	OP_FIRST,  /* of a tuple */
	OP_LAST,   /* of a list, which must be one that the sampled thread never changes */
	OP_WAITER, /* from a future to its last callback, from that to a task, or to its coroutine
		    */
	OP_TAKE,
};

struct chase_op {
	uint32_t argument;
	uint8_t kind, role;
	uint8_t is_optional; /* if it fails, the probe goes on from where it was */
	uint8_t hint;	     /* where the name was found last; the chase's own */
};

struct chase_anchor {
	uint64_t code;
	struct chase_op ops[CHASE_OPS];
};

/* The offsets are those of struct python_offsets. A type that is not known is 0. */
struct chase_layout {
	uint64_t string_type, cell_type, function_type, coroutine_type, builtin_type;
	uint64_t future_type, task_type;
	uint32_t minor, is_free_threaded;
	uint32_t object_type, object_length;
	uint32_t type_flags, type_bytes, type_dict_offset, type_shared_keys, type_members;
	uint32_t dict_keys, dict_values, values_items;
	uint32_t dict_version; /* 0 from 3.14, which has none */
	uint32_t keys_log_index_bytes, keys_kind, keys_entry_count, keys_indices;
	uint32_t string_state, string_kind_bit, string_ascii_data, bytes_data;
	uint32_t tuple_items, list_items, integer_digits, cell_value, builtin_self, task_coroutine;
	uint32_t function_code, function_closure, generator_frame, generator_state;
	int32_t running_state; /* a coroutine in any higher one has lost its variables */
	uint32_t frame_code, frame_locals, code_local_names, code_cell_names, code_free_names;
	uint32_t padding;
};

struct chase_table {
	struct chase_layout layout;
	struct chase_anchor anchors[CHASE_ANCHORS];
	uint64_t filter; /* has the chase_filter_bit of each anchor */
};

static inline uint64_t chase_filter_bit(uint64_t code)
{
	return UINT64_C(1) << (code * UINT64_C(0x9e3779b97f4a7c15) >> 58);
}

/* Of a name, as three words with zeroes after its end. */
static inline uint32_t chase_hash(uint64_t first, uint64_t second, uint64_t third)
{
	uint64_t factor = UINT64_C(0x9e3779b97f4a7c15), sum = first * factor;

	sum = (sum ^ sum >> 29 ^ second) * factor;
	sum = (sum ^ sum >> 29 ^ third) * factor;
	return (uint32_t)(sum >> 32);
}

/* A search for a name among `count` candidates. */
struct chase_search {
	uint64_t names, values;
	uint32_t name_stride, value_stride;
	uint32_t count, tried;
	uint32_t table;	      /* before 3.11, which of a frame's three tables of names this is */
	uint32_t are_members; /* `names` are PyMemberDefs, and `values` is the object */
};

/* One sample's chase. */
struct chase {
	uint64_t frames[CHASE_FRAMES]; /* those of anchors that are still to do, leaf first */
	uint8_t anchors[CHASE_FRAMES], repeats[CHASE_ANCHORS];
	uint32_t frame_count;
	uint32_t skipped_roles; /* a bit for each */
	uint32_t op, next_probe;
	uint64_t object, type; /* where the probe is; 0 while it is at the frame */
	uint64_t base, base_type;
	struct chase_search search;
	struct clues clues;
};
