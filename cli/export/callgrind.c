/*
 * Valgrind's format. Readers add up the calls to a function for its inclusive cost, so a
 * recursive call costs 0 here and each sample counts once.
 */
#include "cli/export/amount.h"
#include "cli/export/callgraph.h"
#include "cli/export/export.h"

#include <inttypes.h>

/* Valgrind's name for an unknown file. */
#define NO_FILE "???"

struct writer {
	FILE *out;
	const struct profile *profile;
	struct intern files, functions;
};

/* A name is spelled once and then goes by number, which also protects one that starts with "(". */
static void put_name(FILE *out, const char *key, struct intern *seen, const char *name)
{
	AUTO(mem_release) char *printable = text_printable(*name ? name : NO_FILE);
	uint32_t known = intern_count(seen), id = intern_add(seen, printable, strlen(printable));

	fprintf(out, "%s=(%u)%s%s\n", key, id + 1, id == known ? " " : "",
		id == known ? printable : "");
}

static void put_function(struct writer *writer, uint32_t id, bool is_called)
{
	const struct profile *profile = writer->profile;
	const struct function *function = id == NO_CALLER ? NULL : profile_function(profile, id);

	put_name(writer->out, is_called ? "cfl" : "\nfl", &writer->files,
		 function ? profile_string(profile, function_home(function)) : "");
	put_name(writer->out, is_called ? "cfn" : "fn", &writer->functions,
		 function ? profile_string(profile, function->name) : CALLGRAPH_ROOT_NAME);
}

static void put_own_costs(struct writer *writer, metric_id metric)
{
	const struct profile *profile = writer->profile;
	AUTO(mem_release) uint64_t *costs = xcalloc(intern_count(&profile->frames), sizeof(*costs));

	VEC_EACH(row, &profile->rows)
		costs[profile_stack(profile, row->stack)->frame] += amount_of(metric, row);
	for (uint32_t id = 0; id < intern_count(&profile->frames); id++) {
		if (!costs[id])
			continue;
		put_function(writer, profile_frame(profile, id)->function, false);
		fprintf(writer->out, "%d %" PRIu64 "\n", MAX(profile_frame(profile, id)->line, 0),
			costs[id]);
	}
}

void callgrind_write(FILE *out, const struct answer *answer)
{
	metric_id metric = answer->query.sort;
	struct writer writer = { .out = out, .profile = answer->profile };
	AUTO(mem_release) char *name = text_printable(answer->recording->name);
	AUTO(callgraph_deinit) struct callgraph graph;

	callgraph_init(&graph, answer->profile, metric, true);
	fprintf(out,
		"# callgrind format\nversion: 1\ncreator: profd " PROFD_VERSION "\ncmd: %s\n"
		"desc: Estimated: %s in %s; call counts are samples\n"
		"positions: line\nevents: %s_%s\nsummary: %" PRIu64 "\n",
		name, amount_title(metric), amount_unit(metric), amount_name(metric).text,
		amount_unit(metric), graph.total);
	put_own_costs(&writer, metric);
	VEC_EACH(call, &graph.calls) {
		put_function(&writer, call->caller, false);
		put_function(&writer, call->callee, true);
		fprintf(out, "calls=%" PRIu64 " %d\n%d %" PRIu64 "\n",
			amount_count(answer, call->amount.total),
			MAX(profile_function(answer->profile, call->callee)->first_line, 0),
			MAX(call->line, 0), call->outermost);
	}
	intern_deinit(&writer.files);
	intern_deinit(&writer.functions);
}
