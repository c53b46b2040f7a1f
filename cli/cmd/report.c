#include "cli/cmd/command.h"
#include "cli/inquiry/inquiry.h"
#include "cli/query/endpoints.h"

static void mention_endpoints(struct answer *answer)
{
	size_t count = endpoints_count(answer->whole);

	if (count && answer->query.by != BY_ENDPOINT && !answer->query.filter.endpoints.len)
		vec_push(&answer->notes, xasprintf("this served %zu endpoint%s. Try --by endpoint, "
						   "or for single requests: profctl slow",
						   count, count == 1 ? "" : "s"));
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(inquiry_deinit) struct inquiry inquiry = INQUIRY_INIT;

	if (!inquiry_open(&inquiry, options, options_argument(options, 0), err))
		return false;
	inquiry.source.use = USE_TABLE;
	if (!inquiry_load(&inquiry, &options->query, err) || !inquiry_find_leaks(&inquiry, err))
		return false;
	if (!(options->given & FLAG(JSON)))
		mention_endpoints(&inquiry.answer);
	inquiry_print(&inquiry, options, false);
	return true;
}

static void list_columns(void)
{
	puts("\nColumns:");
	for (metric_id metric = 0; metric < METRIC_COUNT; metric++)
		if (metric_info(metric)->heading)
			printf(" %-19s %s\n", metric_info(metric)->name, metric_info(metric)->help);
}

const struct command report_command = {
	.name = "report",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_QUERY | FLAG(DUMP_SLOT) | FLAG(JSON) | FLAGS_FLEET,
	.summary = "print where time and memory went",
	.description =
		"Prints the 25 hottest lines of the whole recording; --json has all of them.\n"
		"SHARE is a row's part of the sorted column.\n",
	.examples = "  profctl report web --last 5m\n"
		    "  profctl report web --at 03:12\n"
		    "  profctl report web --since 'yesterday 22:00' --until '2 hours ago'\n"
		    "  profctl report --by function --sort cpu_total\n"
		    "  profctl report --mine --sort touched      which of my lines make it grow\n"
		    "  profctl report --by endpoint              then: --endpoint '/orders/*'\n"
		    "  profctl report --mode wall --thread 'worker-*'\n"
		    "  profctl report slow.profd --json | jq '.rows[0]'\n",
	.more_help = list_columns,
	.run = run,
};
