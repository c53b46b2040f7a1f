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
static bool inspect_matching(const struct match *match, pid_t pid, int dir,
			     struct process_facts *out)
{
	struct proc_stat stat;

	return match_test(match, dir) && identity_inspect(pid, out, NULL) &&
	       procfs_stat(dir, &stat, NULL) && stat.start_ticks == out->id.start_ticks;
}

/* Whether the process fits. */
static bool offer_to_service(struct registry *registry, struct recording *recording, pid_t pid,
			     int dir)
{
	struct process_facts target;

	if (!inspect_matching(&recording->match, pid, dir, &target))
		return false;
	if (is_free(registry, recording, recording->options.children, target.id))
		recording_add(recording, &target, ADD_WATCH);
	return true;
}

static struct recording *recording_of_rule(const struct registry *registry, const struct rule *rule)
{
	VEC_EACH(it, &registry->active)
		if (recording_is_live(*it) && (*it)->rule &&
		    strcasecmp((*it)->rule, rule->name) == 0)
			return *it;
	return NULL;
}

static void offer_to_rule(struct registry *registry, const struct rule *rule, pid_t pid, int dir)
{
	struct recording *recording = recording_of_rule(registry, rule);
	bool children = !json_is_false(json_object_get(rule->options, "children"));
	struct process_facts target;
	struct error err;

	if (!inspect_matching(&rule->match, pid, dir, &target) ||
	    (geteuid() != 0 && target.owner != geteuid()) ||
	    !is_free(registry, recording, children, target.id) ||
	    registry_is_dismissed(registry, target.id))
		return;
	if (!recording) {
		if (!registry_create(registry, rule->name, RULE_RATE_HZ,
				     geteuid() == 0 ? ANY_UID : geteuid(), &recording, &err)) {
			log_line("rule %s, process %d: %s", rule->name, pid, err.message);
			return;
		}
		recording->rule = xstrdup(rule->name);
		match_copy(&recording->match, &rule->match);
		recording_change(recording, rule->options);
	}
	recording_add(recording, &target, ADD_WATCH);
}

static bool is_service(const struct recording *recording)
{
	return recording_is_live(recording) && !recording->rule &&
	       !match_is_empty(&recording->match);
}

/* Returns how long the process can be left alone. */
static int64_t examine(struct registry *registry, pid_t pid)
{
	AUTO(fd_release) int dir = -1;
	struct proc_stat stat;

	if (!procfs_open(pid, &dir, NULL) || !procfs_stat(dir, &stat, NULL))
		return 0;
	VEC_EACH(it, &registry->active)
		if (is_service(*it))
			offer_to_service(registry, *it, pid, dir);
	VEC_EACH(rule, &registry->config.rules)
		offer_to_rule(registry, rule, pid, dir);
	int64_t age_ns = clock_wall_ns() - procfs_start_ns(stat.start_ticks);

	return MIN(age_ns / AGE_PER_RECHECK, LONGEST_RECHECK_NS);
}

static void scan(struct scanner *scanner, struct registry *registry, int64_t now_ns)
{
	struct map present = { 0 };
	pid_vec pids = { 0 };

	if (!procfs_list(AT_FDCWD, "/proc", &pids, NULL))
		return;
	VEC_EACH(pid, &pids) {
		struct sighting *sighting = map_remove(&scanner->sightings, (uint64_t)*pid);

		if (!sighting)
			sighting = xcalloc(1, sizeof(*sighting));
		if (sighting->recheck_ns <= now_ns)
			sighting->recheck_ns = now_ns + examine(registry, *pid);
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

size_t scan_into(struct registry *registry, struct recording *recording)
{
	pid_vec pids = { 0 };
	size_t fitting = 0;

	if (!procfs_list(AT_FDCWD, "/proc", &pids, NULL))
		return 0;
	VEC_EACH(pid, &pids) {
		AUTO(fd_release) int dir = -1;

		if (procfs_open(*pid, &dir, NULL))
			fitting += offer_to_service(registry, recording, *pid, dir);
	}
	vec_deinit(&pids);
	return fitting;
}
