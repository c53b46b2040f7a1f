/*
 * Makes the chunks of an imaginary web service, for tests/support/history.py.
 *
 * The argument is its number of distinct stacks. Each line of input is "SAMPLES START END ...": one
 * random draw of that many samples, written once for each pair of times. Each chunk follows a
 * `struct facts` on standard output.
 */
#include "common/base/clock.h"
#include "common/profile/chunk.h"

#include <inttypes.h>
#include <stdio.h>

#define FUNCTIONS 3000
#define FUNCTIONS_PER_FILE 12
#define LINES_PER_FUNCTION 12
#define TRUNK_DEPTH 20
#define THREADS 4
#define SAMPLE_NS (NS_PER_S / 99)
#define RSS_BYTES (300 << 20)

struct facts {
	int64_t start_ns, end_ns;
	uint64_t cpu_ns, max_rss_bytes, bytes;
};

struct node {
	uint32_t caller, function, line;
	uint32_t stack; /* in the profile being made, plus one */
	double weight;	/* of all up to this one */
};

static uint32_t below(uint32_t bound)
{
	return (uint32_t)(drand48() * bound);
}

/* A framework's trunk with a random tree on it, whose stacks are as common as Zipf's law says. */
static struct node *make_tree(uint32_t count)
{
	struct node *nodes = xcalloc(count, sizeof(*nodes));

	for (uint32_t i = 0; i < count; i++) {
		bool trunk = i <= TRUNK_DEPTH;

		nodes[i] = (struct node){
			.caller = trunk ? i - 1 : TRUNK_DEPTH + below(i - TRUNK_DEPTH),
			.function = below(FUNCTIONS),
			.line = 1 + below(LINES_PER_FUNCTION),
			.weight = trunk ? 0 : nodes[i - 1].weight + 1.0 / (i - TRUNK_DEPTH),
		};
	}
	return nodes;
}

static struct node *draw(struct node *nodes, uint32_t count)
{
	double wanted = drand48() * nodes[count - 1].weight;
	uint32_t low = 0, high = count - 1;

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (nodes[middle].weight > wanted)
			high = middle;
		else
			low = middle + 1;
	}
	return &nodes[low];
}

static uint32_t add_frame(struct profile *profile, const struct node *node, bool leaf)
{
	uint32_t file = node->function / FUNCTIONS_PER_FILE;
	int32_t first_line = (int32_t)(node->function % FUNCTIONS_PER_FILE) * 20 + 1;
	char name[64], path[128];

	snprintf(name, sizeof(name), "Handler%x.process_%x", file * 7919, node->function * 104729);
	snprintf(path, sizeof(path),
		 "/srv/venv/lib/python3.12/site-packages/package%u/module_%x.py", file / 10,
		 file * 15485863);
	struct function function = { profile_add_string(profile, name),
				     profile_add_string(profile, path), .first_line = first_line };

	return profile_add_frame(profile,
				 (struct frame){ profile_add_function(profile, function),
						 first_line + (int32_t)node->line,
						 leaf ? (int32_t)node->line * 14 : NO_OFFSET,
						 profile_add_string(profile, leaf ? "CALL" : "") });
}

static uint32_t add_caller(struct profile *profile, struct node *nodes, uint32_t id)
{
	if (id == NO_CALLER)
		return id;
	if (!nodes[id].stack) {
		uint32_t caller = add_caller(profile, nodes, nodes[id].caller);

		nodes[id].stack =
			profile_add_stack(profile, caller, add_frame(profile, &nodes[id], false)) +
			1;
	}
	return nodes[id].stack - 1;
}

/* Returns the CPU time. */
static uint64_t fill(struct profile *profile, struct node *nodes, uint32_t count, uint64_t samples)
{
	AUTO(mem_release) uint32_t *leaves = xcalloc(count, sizeof(*leaves));
	struct process process = { .pid = 4242,
				   .command = profile_add_string(profile, "gunicorn web"),
				   .python = profile_add_string(profile, "3.12.1") };
	uint64_t cpu_ns = 0;

	for (uint32_t i = 0; i < count; i++)
		nodes[i].stack = 0;
	for (int32_t i = 0; i < THREADS; i++)
		profile_add_thread(
			profile, (struct thread){ .process = profile_add_process(profile, process),
						  .tid = process.pid + i });
	for (uint64_t i = 0; i < samples; i++) {
		struct node *node = draw(nodes, count);
		uint64_t weight_ns = SAMPLE_NS / 2 + below(SAMPLE_NS);
		uint32_t *leaf = &leaves[node - nodes];

		if (!*leaf) {
			uint32_t caller = add_caller(profile, nodes, node->caller);

			*leaf = profile_add_stack(profile, caller, add_frame(profile, node, true)) +
				1;
		}
		struct row *row = profile_add_row(profile, *leaf - 1, below(THREADS));

		row->values[COLUMN_SAMPLES]++;
		row->values[node->line % 4 ? COLUMN_PYTHON : COLUMN_NATIVE + below(2)] += weight_ns;
		row->values[COLUMN_WAIT] += node->line == 1 ? 20 * weight_ns : 0;
		row->values[COLUMN_TOUCHED] += node->line == 2 ? 4096 * below(64) : 0;
		cpu_ns += weight_ns;
	}
	profile->counters[COUNTER_TAKEN] = samples;
	profile->measured = COLUMN_RANGE(COLUMN_SAMPLES, COLUMN_TOUCHED);
	profile->rate_hz = 99;
	profile->cores = 2;
	return cpu_ns;
}

static void write_chunk(struct profile *profile, struct facts facts)
{
	int64_t step_ns = MAX((facts.end_ns - facts.start_ns) / 60, NS_PER_S);
	AUTO(buffer_deinit) struct buffer chunk = { 0 };

	profile->spans.len = profile->memory.len = 0;
	profile_add_span(profile, (struct span){ facts.start_ns, facts.end_ns });
	for (int64_t time_ns = facts.start_ns; time_ns < facts.end_ns; time_ns += step_ns) {
		uint64_t rss_bytes = RSS_BYTES + 4096 * below(4096);
		uint64_t max_bytes = rss_bytes + (uint64_t)4096 * below(65536);

		vec_push(&profile->memory, (struct memory_point){ time_ns, 0, rss_bytes,
								  .max_rss_bytes = max_bytes });
		facts.max_rss_bytes = MAX(facts.max_rss_bytes, max_bytes);
	}
	chunk_encode(profile, &chunk);
	facts.bytes = chunk.len;
	fwrite(&facts, sizeof(facts), 1, stdout);
	fwrite(chunk.data, 1, chunk.len, stdout);
}

int main(int argc, char **argv)
{
	uint32_t count = TRUNK_DEPTH + 2 + (argc > 1 ? (uint32_t)strtoul(argv[1], NULL, 10) : 0);
	AUTO(mem_release) struct node *nodes = make_tree(count);
	AUTO(mem_release) char *line = NULL;

	for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
		AUTO(profile_deinit) struct profile profile;
		char *rest;

		profile_init(&profile);
		struct facts facts = { .cpu_ns = fill(&profile, nodes, count,
						      strtoull(line, &rest, 10)) };

		while ((facts.start_ns = strtoll(rest, &rest, 10))) {
			facts.end_ns = strtoll(rest, &rest, 10);
			write_chunk(&profile, facts);
		}
	}
	return fflush(stdout) != 0;
}
