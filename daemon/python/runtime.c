#include "daemon/python/runtime.h"

#include "common/base/buffer.h"
#include "daemon/arch/machine.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define COOKIE "xdebugpy"
#define DATA_MAX_BYTES ((size_t)32 << 20)
#define VERSION_TEXT_MAX_BYTES 250
#define STATES_MAX 20000
#define DESCRIPTOR_BYTES 1024
#define GLIBC_TID_OFFSET 0x2d0
#define LEVEL_CANDIDATE 0xc
#define LEVEL_FINAL 0xf

struct version {
	unsigned major, minor, micro, level, serial;
	bool free_threaded;
};

/* How the runtime begins, from 3.13. */
struct debug_header {
	char cookie[8];
	uint64_t version, free_threaded;
};

struct search {
	struct remote *mem;
	const struct runtime_clues *clues;
	struct buffer data; /* a copy, made only if the symbols do not suffice */
};

static const struct buffer *data_of(struct search *search)
{
	struct address_range range = search->clues->data;

	if (!search->data.data) {
		size_t bytes = MIN(range.end - range.start, DATA_MAX_BYTES);
		struct remote_block block = { range.start, buffer_extend(&search->data, bytes),
					      bytes };

		search->mem->read(search->mem, &block, 1);
		buffer_truncate(&search->data, block.bytes);
	}
	return &search->data;
}

static struct version unpack_version(uint64_t hex)
{
	return (struct version){ hex >> 24 & 0xff, hex >> 16 & 0xff, hex >> 8 & 0xff,
				 hex >> 4 & 0xf,   hex & 0xf,	     false };
}

/* Py_GetVersion leaves "3.9.18 (main, Jan  1 2024, 00:00:00) \n[GCC 12.2.0]" in a static buffer. */
static bool parse_version_text(const char *text, struct version *out)
{
	size_t len = strnlen(text, VERSION_TEXT_MAX_BYTES);
	char *at;

	if (!memchr(text, '(', len) || !memchr(text, '[', len) || text[len - 1] != ']')
		return false;
	struct version version = { .major = (unsigned)(text[0] - '0'), .level = LEVEL_FINAL };

	version.minor = (unsigned)strtoul(text + 2, &at, 10);
	if (*at != '.')
		return false;
	version.micro = (unsigned)strtoul(at + 1, &at, 10);
	if (*at == 'a' || *at == 'b' || *at == 'r') {
		version.level = *at == 'r' ? LEVEL_CANDIDATE : (unsigned)(0xa + *at - 'a');
		version.serial = (unsigned)strtoul(at + (*at == 'r' && at[1] ? 2 : 1), NULL, 10);
	}
	*out = version;
	return true;
}

static bool find_version_text(struct search *search, struct version *out)
{
	const struct buffer *data = data_of(search);

	// The buffer is large enough for the compiler to align it.
	for (size_t at = -search->clues->data.start % 8; at + 8 < data->len; at += 8) {
		const char *text = data->data + at;

		if ((text[0] == '2' || text[0] == '3') && text[1] == '.' &&
		    isdigit((unsigned char)text[2]) && parse_version_text(text, out))
			return true;
	}
	return false;
}

static bool find_version(struct search *search, raddr_t *runtime, struct version *out)
{
	const struct runtime_clues *clues = search->clues;
	struct debug_header header;

	if (!*runtime && !clues->version) {
		const struct buffer *data = data_of(search);
		const char *cookie = memmem(data->data, data->len, COOKIE, strlen(COOKIE));

		if (cookie)
			*runtime = clues->data.start + (size_t)(cookie - data->data);
	}
	if (*runtime && remote_read(search->mem, *runtime, &header, sizeof(header)) &&
	    memcmp(header.cookie, COOKIE, sizeof(header.cookie)) == 0) {
		*out = unpack_version(header.version);
		out->free_threaded = header.free_threaded != 0;
		return true;
	}
	if (!clues->version)
		return find_version_text(search, out);
	*out = unpack_version(remote_word(search->mem, clues->version));
	return out->major != 0;
}

static void describe(struct version version, char out[PYTHON_VERSION_BYTES])
{
	static const char *const levels[16] = {
		[0xa] = "a", [0xb] = "b", [LEVEL_CANDIDATE] = "rc"
	};
	char stage[16] = "";

	if (levels[version.level])
		snprintf(stage, sizeof(stage), "%s%u", levels[version.level], version.serial % 100);
	snprintf(out, PYTHON_VERSION_BYTES, "%u.%u.%u%s%s", version.major % 100,
		 version.minor % 100, version.micro % 1000, stage,
		 version.free_threaded ? "t" : "");
}

/* A real interpreter has a thread that points back to it. */
static bool is_interpreter(struct remote *mem, const struct python_offsets *at, raddr_t interp)
{
	raddr_t state = interp ? remote_word(mem, interp + at->interp_threads) : 0;

	return state && remote_word(mem, state + at->state_interp) == interp;
}

static bool is_running(struct remote *mem, const struct interpreter *python)
{
	raddr_t head = python->runtime + python->offsets.runtime_interpreters;

	// The newest interpreter may have no thread, but the main one, named next to it, has.
	return is_interpreter(mem, &python->offsets, remote_word(mem, head + sizeof(raddr_t)));
}

/* With no symbol to go by, look for the runtime's three words: newest, main, and the next id. */
static raddr_t scan_for_runtime(struct search *search, const struct python_offsets *at)
{
	const struct buffer *data = data_of(search);
	uint64_t words[3];

	for (size_t i = -search->clues->data.start % 8; i + sizeof(words) <= data->len; i += 8) {
		memcpy(words, data->data + i, sizeof(words));
		if (words[0] > UINT16_MAX && words[2] - 1 < UINT16_MAX &&
		    (words[2] > 1 || words[0] == words[1]) && words[1] > UINT16_MAX &&
		    is_interpreter(search->mem, at, words[1]) &&
		    (words[0] == words[1] || is_interpreter(search->mem, at, words[0])))
			return search->clues->data.start + i - at->runtime_interpreters;
	}
	return 0;
}

/* Finds where the C library keeps a thread's id, by looking for the main thread's. 0 on failure. */
static uint32_t calibrate_tid(struct remote *mem, const struct interpreter *python, pid_t inner_pid)
{
	const struct python_offsets *at = &python->offsets;
	raddr_t interp =
		remote_word(mem, python->runtime + at->runtime_interpreters + sizeof(raddr_t));
	raddr_t oldest = remote_word(mem, interp + at->interp_threads);
	int32_t words[DESCRIPTOR_BYTES / sizeof(int32_t)] = { 0 };

	for (size_t i = 0; i < STATES_MAX; i++) {
		raddr_t next = remote_word(mem, oldest + at->state_next);

		if (!next)
			break;
		oldest = next;
	}
	struct remote_block descriptor = { remote_word(mem, oldest + at->state_pthread), words,
					   sizeof(words) };

	mem->read(mem, &descriptor, 1);
	// A pid of 1, as in a container, also matches flags, so the usual places go first. musl's
	// is before glibc's, which lies past the end of musl's descriptor.
	if (words[MACHINE_MUSL_TID_OFFSET / sizeof(int32_t)] == inner_pid)
		return MACHINE_MUSL_TID_OFFSET;
	if (words[GLIBC_TID_OFFSET / sizeof(int32_t)] == inner_pid)
		return GLIBC_TID_OFFSET;
	if (at->state_tid)
		return 0;
	for (size_t i = 0; i < ARRAY_LEN(words); i++)
		if (words[i] == inner_pid)
			return (uint32_t)(i * sizeof(int32_t));
	return GLIBC_TID_OFFSET;
}

static enum verdict examine(struct search *search, struct interpreter *out,
			    char version_text[PYTHON_VERSION_BYTES])
{
	struct interpreter python = { .runtime = search->clues->runtime };
	struct version version;

	if (!find_version(search, &python.runtime, &version))
		return VERDICT_STARTING;
	describe(version, version_text);
	python.layout = layout_find(version.major, version.minor, version.free_threaded);
	// Structures, and the debug table itself, change until the release candidates.
	if (!python.layout || version.level < LEVEL_CANDIDATE)
		return VERDICT_UNSUPPORTED;
	python.offsets = python.layout->offsets;
	if (!python.runtime)
		python.runtime = scan_for_runtime(search, &python.offsets);
	if (!python.runtime || !layout_adopt_debug_offsets(&python, search->mem) ||
	    !is_running(search->mem, &python))
		return VERDICT_STARTING;
	python.pthread_tid = calibrate_tid(search->mem, &python, search->clues->inner_pid);
	python.has_musl = python.pthread_tid == MACHINE_MUSL_TID_OFFSET;
	*out = python;
	return VERDICT_PYTHON;
}

enum verdict runtime_examine(struct remote *mem, const struct runtime_clues *clues,
			     struct interpreter *out, char version_text[PYTHON_VERSION_BYTES])
{
	struct search search = { .mem = mem, .clues = clues };
	enum verdict verdict = examine(&search, out, version_text);

	buffer_deinit(&search.data);
	return verdict;
}
