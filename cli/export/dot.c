/* The call graph in Graphviz's language, or as a picture that its `dot` draws. */
#include "cli/export/amount.h"
#include "cli/export/callgraph.h"
#include "cli/export/export.h"
#include "cli/export/markup.h"
#include "common/base/io.h"
#include "common/base/log.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

/* Graphviz refuses very long strings and very wide nodes. */
#define NAME_CHARACTERS 120
/* With more nodes than this, Graphviz takes seconds or minutes. */
#define SLOW_NODES 150

struct drawing {
	FILE *out;
	const struct export_job *job;
	struct callgraph graph;
	size_t nodes;
};

/* Inside quotes, Graphviz reads backslash escapes and HTML entities. */
static void put_text(FILE *out, const char *text)
{
	AUTO(mem_release) char *printable = text_printable(text);
	const char *at = printable;

	for (size_t count = 0; *at && count < NAME_CHARACTERS; count++) {
		uint32_t point = 0;
		size_t len = text_decode(at, &point);

		if (*at == '"' || *at == '\\')
			fprintf(out, "\\%c", *at);
		else if (*at == '&')
			fputs("&amp;", out);
		else if (point == 0xfffe || point == 0xffff) // these would spoil an SVG
			fprintf(out, "\\\\u%04x", point);
		else
			fwrite(at, 1, len, out);
		at += MAX(len, 1);
	}
	if (*at)
		fputs("...", out);
}

static double share_of(const struct drawing *drawing, uint64_t amount)
{
	return (double)amount / (double)MAX(drawing->graph.total, 1);
}

static bool is_kept(const struct drawing *drawing, uint32_t function)
{
	uint64_t total = function == NO_CALLER ? 0 : drawing->graph.functions[function].total;

	return total && share_of(drawing, total) >= drawing->job->least_node_share;
}

static void put_amount(const struct drawing *drawing, const char *before, uint64_t amount)
{
	fprintf(drawing->out, "%s%.2f%% (%s)", before, 100 * share_of(drawing, amount),
		amount_text(drawing->job->answer->query.sort, (double)amount).text);
}

static void put_node(const struct drawing *drawing, uint32_t id)
{
	const struct answer *answer = drawing->job->answer;
	const struct function *function = profile_function(answer->profile, id);
	struct graph_amount amount = drawing->graph.functions[id];
	double heat = sqrt(share_of(drawing, amount.own));
	uint64_t count = amount_count(answer, amount.total);
	FILE *out = drawing->out;

	fprintf(out, "  f%u [label=\"", id);
	put_text(out, profile_string(answer->profile, function->name));
	if (function->file) {
		fputs("\\n", out);
		put_text(out, markup_short_path(profile_string(answer->profile, function->file)));
		fprintf(out, ":%d", function->first_line);
	} else if (function->library) {
		fputs("\\n", out);
		put_text(out, text_basename(profile_string(answer->profile, function->library)));
	}
	put_amount(drawing, "\\ntotal ", amount.total);
	put_amount(drawing, "\\nown ", amount.own);
	if (!answer->recording->is_dumps)
		fprintf(out, "\\n~%" PRIu64 " %s%s", count, amount_count_noun(answer->query.sort),
			count == 1 ? "" : "s");
	fprintf(out, "\", fillcolor=\"%.3f %.3f 1\"];\n", 0.12 - 0.1 * heat, 0.05 + 0.6 * heat);
}

static void put_graph(struct drawing *drawing)
{
	const struct answer *answer = drawing->job->answer;
	FILE *out = drawing->out;

	fputs("digraph profile {\n  graph [fontname=\"sans-serif\", labelloc=t, label=\"", out);
	put_text(out, answer->recording->name);
	fprintf(out, ": %s, %s, %s\"];\n", amount_title(answer->query.sort),
		amount_text(answer->query.sort, (double)drawing->graph.total).text,
		answer->recording->is_dumps ? "from tracemalloc" : "estimated from samples");
	fputs("  node [fontname=\"sans-serif\", fontsize=11, shape=box, "
	      "style=\"filled,rounded\"];\n"
	      "  edge [fontname=\"sans-serif\", fontsize=10, color=gray40];\n",
	      out);
	for (uint32_t id = 0; id < intern_count(&answer->profile->functions); id++) {
		if (is_kept(drawing, id)) {
			put_node(drawing, id);
			drawing->nodes++;
		}
	}
	VEC_EACH(call, &drawing->graph.calls) {
		double share = share_of(drawing, call->amount.total);

		if (!is_kept(drawing, call->caller) || !is_kept(drawing, call->callee) ||
		    share < drawing->job->least_edge_share)
			continue;
		fprintf(out, "  f%u -> f%u [label=\" %.2f%%\", penwidth=%.2f];\n", call->caller,
			call->callee, 100 * share, 0.5 + 3.5 * share);
	}
	fputs("}\n", out);
}

/* Graphviz's name for the picture that the path asks for; NULL for text. */
static const char *picture_type(const char *path)
{
	static const char *const types[] = { "png", "svg", "pdf" };
	const char *suffix = strrchr(text_basename(path), '.');

	for (size_t i = 0; suffix && i < ARRAY_LEN(types); i++)
		if (!strcasecmp(suffix + 1, types[i]))
			return types[i];
	return NULL;
}

static bool run_graphviz(int in, int out, const char *type, struct error *err)
{
	char *const args[] = { "dot", "-T", (char *)type, NULL };
	posix_spawn_file_actions_t actions;
	int status;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
	int failure = posix_spawnp(&pid, args[0], &actions, NULL, args, environ);

	posix_spawn_file_actions_destroy(&actions);
	if (failure)
		return fail(err, ERR_UNSUPPORTED,
			    "a .%s call graph needs Graphviz's dot, which did not start (%s). "
			    "Install graphviz, or write a .dot file",
			    type, strerror(failure));
	while (waitpid(pid, &status, 0) < 0)
		if (errno != EINTR)
			return fail_errno(err, "waiting for Graphviz");
	if (status != 0)
		return fail(err, ERR_SYSTEM,
			    "Graphviz could not draw the graph. Try a higher --prune-nodes");
	return true;
}

static bool draw_picture(struct drawing *drawing, FILE *out, const char *type, struct error *err)
{
	AUTO(fd_release) int fd = memfd_create("call graph", MFD_CLOEXEC);

	drawing->out = fd < 0 ? NULL : fdopen(fd, "w+");
	if (!drawing->out)
		return fail_errno(err, "making room for the graph");
	fd_take(&fd);
	put_graph(drawing);
	if (drawing->nodes > SLOW_NODES && isatty(STDERR_FILENO))
		log_line("Graphviz is laying out %zu functions; a higher --prune-nodes is faster",
			 drawing->nodes);
	bool drawn = fseek(drawing->out, 0, SEEK_SET) == 0 && !ferror(drawing->out)
			     ? run_graphviz(fileno(drawing->out), fileno(out), type, err)
			     : fail_errno(err, "writing the graph");

	fclose(drawing->out);
	return drawn;
}

bool dot_render(FILE *out, const struct export_job *job, struct error *err)
{
	struct drawing drawing = { .out = out, .job = job };
	const char *type = picture_type(job->path);
	bool done = true;

	callgraph_init(&drawing.graph, job->answer->profile, job->answer->query.sort, false);
	if (type)
		done = draw_picture(&drawing, out, type, err);
	else
		put_graph(&drawing);
	callgraph_deinit(&drawing.graph);
	return done;
}
