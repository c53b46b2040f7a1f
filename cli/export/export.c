#include "cli/export/export.h"

#include "cli/query/trace.h"
#include "common/base/text.h"
#include "common/profile/saved.h"

const struct exporter exporters[] = {
	{
		.name = "pstats",
		.suffixes = { ".pstats", ".prof" },
		.help = "for Python's pstats, snakeviz and gprof2dot",
		.note = "its call counts are sample counts, not calls",
		.uses = USES_FILTER | USES_MODE | USES_ROOTS,
		.binary = true,
		.write = pstats_write,
	},
	{
		.name = "html",
		.suffixes = { ".html", ".htm" },
		.help = "one offline page to explore, with source",
		.uses = USES_FILTER | USES_MODE | USES_COLUMN | USES_OWNERS,
		.render = html_render,
	},
	{
		.name = "flamegraph",
		.suffixes = { ".svg" },
		.help = "a flame graph that zooms and searches",
		.uses = USES_FILTER | USES_MODE | USES_COLUMN | USES_GROUPING,
		.write = flame_write,
	},
	{
		.name = "speedscope",
		.suffixes = { ".speedscope.json", ".speedscope" },
		.help = "for speedscope",
		.uses = USES_FILTER | USES_MODE | USES_COLUMN | USES_GROUPING,
		.write = speedscope_write,
	},
	{
		.name = "pprof",
		.suffixes = { ".pb.gz", ".pprof" },
		.help = "for go tool pprof",
		.uses = USES_FILTER | USES_MODE | USES_COLUMN | USES_ROOTS,
		.binary = true,
		.write = pprof_write,
	},
	{
		.name = "callgrind",
		.suffixes = { ".callgrind" },
		.help = "for KCachegrind and callgrind_annotate",
		.uses = USES_FILTER | USES_MODE | USES_COLUMN | USES_ROOTS,
		.note = "its call counts are sample counts, not calls",
		.write = callgrind_write,
	},
	{
		.name = "dot",
		.suffixes = { ".dot", ".gv", ".png", ".pdf", ".dot.svg", ".gv.svg" },
		.help = "a call graph; .png, .svg or .pdf by Graphviz",
		.uses = USES_FILTER | USES_MODE | USES_COLUMN | USES_PRUNING | USES_ROOTS,
		.render = dot_render,
	},
	{
		.name = "collapsed",
		.alias = "raw",
		.suffixes = { ".collapsed", ".folded", ".txt" },
		.help = "a stack on each line, for flame graph tools",
		.uses = USES_FILTER | USES_MODE | USES_COLUMN | USES_GROUPING,
		.write = collapsed_write,
	},
	{
		.name = "chrometrace",
		.suffixes = { ".trace.json", ".trace" },
		.help = "calls over time, for Perfetto; needs --timeline",
		.note = TRACE_CAVEAT,
		.uses = USES_FILTER | USES_STEPS,
		.render = chrometrace_render,
	},
	{
		.name = "tracemalloc",
		.suffixes = { ".profile", ".tracemalloc" },
		.help = "the live heap, for tracemalloc.Snapshot.load",
		.uses = USES_FILTER | USES_HEAP,
		.binary = true,
		.render = tracemalloc_render,
	},
	{
		.name = "json",
		.suffixes = { ".json" },
		.help = "what report --json prints",
		.uses = USES_FILTER | USES_MODE | USES_GROUPING | USES_ORDER | USES_LEAKS,
		.write = envelope_write,
	},
	{
		.name = "profd",
		.suffixes = { SAVED_SUFFIX },
		.help = "everything; profctl reads it without a daemon",
		.binary = true,
		.begin = saved_begin,
		.add_chunk = saved_add_chunk,
		.write = saved_end,
	},
	{ 0 },
};

const struct exporter *exporter_named(const char *name)
{
	for (const struct exporter *exporter = exporters; exporter->name; exporter++)
		if (!strcasecmp(name, exporter->name) ||
		    (exporter->alias && !strcasecmp(name, exporter->alias)))
			return exporter;
	return NULL;
}

const struct exporter *exporter_for_path(const char *path)
{
	const struct exporter *found = NULL;
	size_t len = strlen(path), longest = 0;

	for (const struct exporter *exporter = exporters; exporter->name; exporter++) {
		for (size_t i = 0; i < ARRAY_LEN(exporter->suffixes); i++) {
			const char *suffix = exporter->suffixes[i];

			if (suffix && strlen(suffix) <= len && strlen(suffix) > longest &&
			    !strcasecmp(path + len - strlen(suffix), suffix)) {
				found = exporter;
				longest = strlen(suffix);
			}
		}
	}
	return found;
}
