/*
 * What cProfile dumps: one marshalled dict from (file, first line, name) to
 * (calls, calls, own seconds, total seconds, callers), where callers is a dict of the same keys to
 * the first four numbers under that caller.
 */
#include "cli/export/callgraph.h"
#include "cli/export/export.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#include <endian.h>

/* cProfile's file name for code that has none. */
#define NO_FILE "~"

static void marshal_word(FILE *out, char tag, uint32_t value)
{
	uint32_t little = htole32(value);

	fputc(tag, out);
	fwrite(&little, sizeof(little), 1, out);
}

static void marshal_seconds(FILE *out, uint64_t ns)
{
	double seconds = (double)ns / NS_PER_S;
	uint64_t bits;

	memcpy(&bits, &seconds, sizeof(bits));
	bits = htole64(bits);
	fputc('g', out);
	fwrite(&bits, sizeof(bits), 1, out);
}

/* pstats prints names to the terminal as they are, so they are made safe for that here. */
static void marshal_text(FILE *out, const char *text)
{
	AUTO(mem_release) char *printable = text_printable(text);

	marshal_word(out, 'u', (uint32_t)strlen(printable));
	fputs(printable, out);
}

static void put_key(FILE *out, const struct profile *profile, uint32_t id)
{
	const struct function *function = id == NO_CALLER ? NULL : profile_function(profile, id);
	bool has_file = function && function_home(function);

	marshal_word(out, '(', 3);
	marshal_text(out, has_file ? profile_string(profile, function_home(function)) : NO_FILE);
	marshal_word(out, 'i', has_file ? (uint32_t)function->first_line : 0);
	marshal_text(out, function ? profile_string(profile, function->name) : CALLGRAPH_ROOT_NAME);
}

static void put_numbers(FILE *out, uint32_t tuple_len, struct graph_amount time, uint64_t sample_ns)
{
	// Readers divide by the count, so it is never 0.
	uint64_t count = CLAMP((time.total + sample_ns / 2) / sample_ns, 1, INT32_MAX);

	marshal_word(out, '(', tuple_len);
	marshal_word(out, 'i', (uint32_t)count);
	marshal_word(out, 'i', (uint32_t)count);
	marshal_seconds(out, time.own);
	marshal_seconds(out, time.total);
}

void pstats_write(FILE *out, const struct answer *answer)
{
	const struct profile *profile = answer->profile;
	uint64_t sample_ns = answer_sample_ns(answer);
	AUTO(callgraph_deinit) struct callgraph graph;
	uint32_t callee = NO_CALLER;

	callgraph_init(&graph, profile, mode_metric(answer->query.mode), false);
	fputc('{', out);
	// snakeviz leaves out a function that has no edge, so every stack hangs from one root.
	put_key(out, profile, NO_CALLER);
	put_numbers(out, 5, (struct graph_amount){ .total = graph.total }, sample_ns);
	fputc('{', out);
	VEC_EACH(call, &graph.calls) {
		if (call->callee != callee) {
			callee = call->callee;
			fputc('0', out); // ends the callers of the function before
			put_key(out, profile, callee);
			put_numbers(out, 5, graph.functions[callee], sample_ns);
			fputc('{', out);
		}
		put_key(out, profile, call->caller);
		put_numbers(out, 4, call->amount, sample_ns);
	}
	fputs("00", out);
}
