#include "daemon/supervisor/recording/scan.h"

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "daemon/sys/procfs.h"

#include <fcntl.h>

#define SCAN_PERIOD_NS NS_PER_S
/* An old process can still exec, change its user or title, or be moved to another cgroup. */
#define LONGEST_RECHECK_NS (30 * NS_PER_S)
#define AGE_PER_RECHECK 2

struct sighting {
	int64_t recheck_ns;
};

struct candidate {
	pid_t pid;
	int dir;			   /* its folder in /proc, or -1 if it is gone */
	const struct container *container; /* NULL if it is in none, or that is not needed */
};

static struct candidate candidate_open(struct registry *registry, pid_t pid, bool with_container)
{
	struct candidate candidate = { pid, .dir = -1 };

	if (procfs_open(pid, &candidate.dir, NULL) && with_container)
		container_find(&registry->finder, candidate.dir, false, &candidate.container);
	return candidate;
}

static void candidate_close(struct candidate *candidate)
{
	fd_release(&candidate->dir);
}

static bool is_free(const struct registry *registry, const struct recording *joining,
		    bool with_children, struct identity process)
{
	if (joining && roster_count_live(&joining->members) >= RECORDING_MAX_PROCESSES)
		return false;
	// One that its own tracer has refused would only be refused again.
	if (joining && roster_find(&joining->members, process))
		return false;
	return !registry_holder(registry, process) &&
	       !(with_children && registry_holder_below(registry, process, joining));
}

/* The folder pins the process that matched, whereas its pid may have been used again since. */
static bool inspect_matching(struct registry *registry, const struct match *match,
			     struct candidate *candidate, struct process_facts *out)
{
	struct proc_stat stat;

	if (match_is_undecided(match, candidate->dir, candidate->container))
		container_find(&registry->finder, candidate->dir, true, &candidate->container);
	return match_test(match, candidate->dir, candidate->container) &&
	       identity_inspect(candidate->pid, out, NULL) &&
	       procfs_stat(candidate->dir, &stat, NULL) && stat.start_ticks == out->id.start_ticks;
}

static void offer_to_service(struct registry *registry, struct recording *recording,
			     const struct process_facts *target)
{
	if (is_free(registry, recording, recording->options.children, target->id))
		recording_add(recording, target, ADD_WATCH);
}

/* A rule that asks for containers has a recording for each. Otherwise `container` is NULL. */
static struct recording *recording_of_rule(const struct registry *registry, const struct rule *rule,
					   const struct container *container)
{
	VEC_EACH(it, &registry->active)
		if (recording_is_live(*it) && (*it)->rule &&
		    strcasecmp((*it)->rule, rule->name) == 0 &&
		    (!container ||
		     ((*it)->runs.len &&
		      container_same_name(&(*it)->runs.items[0].container, container))))
			return *it;
	return NULL;
}

static bool start_for_rule(struct registry *registry, const struct rule *rule,
			   const struct container *container, struct identity first,
			   struct recording **out)
{
	AUTO(mem_release)
	char *name = container ? naming_from_container(container) : xstrdup(rule->name);
	struct error err;

	if (!registry_create(registry, name, RULE_RATE_HZ, geteuid() == 0 ? ANY_UID : geteuid(),
			     out, &err)) {
		log_line("rule %s, process %d: %s", rule->name, first.pid, err.message);
		return false;
	}
	(*out)->rule = xstrdup(rule->name);
	match_copy(&(*out)->match, &rule->match);
	recording_change(*out, rule->options);
	if (container)
		runs_note(&(*out)->runs, container, procfs_start_ns(first.start_ticks));
	return true;
}

static void offer_to_rule(struct registry *registry, const struct rule *rule,
			  struct candidate *candidate)
{
	bool children = !json_is_false(json_object_get(rule->options, "children"));
	struct process_facts target;

	if (!inspect_matching(registry, &rule->match, candidate, &target) ||
	    (geteuid() != 0 && target.owner != geteuid()))
		return;
	const struct container *container =
		match_needs_container(&rule->match) ? candidate->container : NULL;
	struct recording *recording = recording_of_rule(registry, rule, container);

	// Most of a node's containers run no Python, and each would keep a tracer waiting for one.
	if ((container && !identity_hints_at_python(target.id)) ||
	    !is_free(registry, recording, children, target.id) ||
	    registry_is_dismissed(registry, target.id))
		return;
	if (recording || start_for_rule(registry, rule, container, target.id, &recording))
		recording_add(recording, &target, ADD_WATCH);
}

static bool is_service(const struct recording *recording)
{
	return recording_is_live(recording) && !recording->rule &&
	       !match_is_empty(&recording->match);
}

/* Returns how long the process can be left alone. */
static int64_t examine(struct registry *registry, pid_t pid, bool with_container)
{
	AUTO(candidate_close)
	struct candidate candidate = candidate_open(registry, pid, with_container);
	struct process_facts target;
	struct proc_stat stat;

	if (candidate.dir < 0 || !procfs_stat(candidate.dir, &stat, NULL))
		return 0;
	VEC_EACH(it, &registry->active)
		if (is_service(*it) &&
		    inspect_matching(registry, &(*it)->match, &candidate, &target))
			offer_to_service(registry, *it, &target);
	VEC_EACH(rule, &registry->config.rules)
		offer_to_rule(registry, rule, &candidate);
	int64_t age_ns = clock_wall_ns() - procfs_start_ns(stat.start_ticks);

	return MIN(age_ns / AGE_PER_RECHECK, LONGEST_RECHECK_NS);
}

static void scan(struct scanner *scanner, struct registry *registry, int64_t now_ns)
{
	struct map present = { 0 };
	bool with_container = false;
	pid_vec pids = { 0 };

	VEC_EACH(it, &registry->active)
		if (is_service(*it))
			with_container |= match_needs_container(&(*it)->match);
	VEC_EACH(rule, &registry->config.rules)
		with_container |= match_needs_container(&rule->match);
	if (!procfs_list(AT_FDCWD, "/proc", &pids, NULL))
		return;
	VEC_EACH(pid, &pids) {
		struct sighting *sighting = map_remove(&scanner->sightings, (uint64_t)*pid);

		if (!sighting)
			sighting = xcalloc(1, sizeof(*sighting));
		if (sighting->recheck_ns <= now_ns)
			sighting->recheck_ns = now_ns + examine(registry, *pid, with_container);
		map_put(&present, (uint64_t)*pid, sighting);
	}
	vec_deinit(&pids);
	scanner_deinit(scanner);
	scanner->sightings = present;
}

void scanner_step(struct scanner *scanner, struct registry *registry, struct round *round)
{
	bool wanted = registry->config.rules.len > 0;

	VEC_EACH(it, &registry->active)
		wanted |= is_service(*it);
	if (!wanted || scanner->endings != registry->endings)
		scanner_deinit(scanner);
	scanner->endings = registry->endings;
	if (!wanted || registry->stopping || !round_reached(round, scanner->next_ns))
		return;
	scan(scanner, registry, round->now_ns);
	scanner->next_ns = round->now_ns + SCAN_PERIOD_NS;
	round_again(round);
}

void scanner_deinit(struct scanner *scanner)
{
	map_deinit_and_free(&scanner->sightings);
}

void scan_each(struct registry *registry, const struct match *match, scan_fn *on_process,
	       void *context)
{
	bool with_container = match_needs_container(match);
	pid_vec pids = { 0 };

	if (!procfs_list(AT_FDCWD, "/proc", &pids, NULL))
		return;
	VEC_EACH(pid, &pids) {
		AUTO(candidate_close)
		struct candidate candidate = candidate_open(registry, *pid, with_container);
		struct process_facts target;

		if (candidate.dir >= 0 && inspect_matching(registry, match, &candidate, &target))
			on_process(context, &target, candidate.container);
	}
	vec_deinit(&pids);
}

struct filling {
	struct registry *registry;
	struct recording *recording;
	size_t fitting;
};

static void fill(void *context, const struct process_facts *process,
		 const struct container *container)
{
	struct filling *filling = context;

	(void)container;
	offer_to_service(filling->registry, filling->recording, process);
	filling->fitting++;
}

size_t scan_into(struct registry *registry, struct recording *recording)
{
	struct filling filling = { registry, recording, 0 };

	scan_each(registry, &recording->match, fill, &filling);
	return filling.fitting;
}
