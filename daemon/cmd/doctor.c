/* `profd doctor`: one line for each thing that can be in the way, with its remedy. */
#include "daemon/cmd/command.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "daemon/cmd/probe.h"
#include "daemon/collect/kernel/programs.h"
#include "daemon/supervisor/config/config.h"
#include "daemon/supervisor/roles/refusal.h"
#include "daemon/sys/kernel.h"
#include "daemon/sys/procfs.h"

#include <errno.h>
#include <libgen.h>
#include <linux/capability.h>
#include <stdarg.h>
#include <sys/statvfs.h>

#define DESCENDANTS_PROBED_MAX 32
#define LOW_DISK_BYTES (100e6)

enum verdict {
	FINE,
	WARN, /* works, but less well */
	FAIL,
};

struct doctor {
	const struct daemon_paths *paths;
	uint64_t capabilities;
	bool daemon_answers, failed;
	enum trigger_choice trigger_choice;
};

static const struct {
	unsigned bit;
	enum verdict without;
	const char *name, *purpose;
} capabilities[] = {
	{ CAP_SYS_PTRACE, FAIL, "CAP_SYS_PTRACE", "attach to other users' processes" },
	{ CAP_DAC_READ_SEARCH, WARN, "CAP_DAC_READ_SEARCH", "read other users' memory and files" },
	{ CAP_SETUID, WARN, "CAP_SETUID", "run readers as a user other than root" },
	{ CAP_SETGID, WARN, "CAP_SETGID", "run readers in a group other than root's" },
	{ CAP_SETPCAP, WARN, "CAP_SETPCAP", "empty the readers' bounding set" },
	{ CAP_SYS_NICE, WARN, "CAP_SYS_NICE", "keep stops short on a busy host" },
};

static PRINTF(4, 5) void say(struct doctor *doctor, enum verdict verdict, const char *topic,
			     const char *format, ...)
{
	static const char *const labels[] = { "ok", "warn", "FAIL" };
	char text[2 * ERROR_MESSAGE_BYTES];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	AUTO(mem_release) char *safe = text_printable(text);

	printf("%-4s  %-12s  %s\n", labels[verdict], topic, safe);
	doctor->failed |= verdict == FAIL;
}

static bool has(const struct doctor *doctor, unsigned capability)
{
	return doctor->capabilities >> capability & 1;
}

static void check_capabilities(struct doctor *doctor)
{
	AUTO(fd_release) int self = -1;
	struct proc_status status;
	bool complete = true;

	if (procfs_open(getpid(), &self, NULL) && procfs_status(self, &status, NULL))
		doctor->capabilities = status.permitted_capabilities;
	if (geteuid() != 0) {
		say(doctor, WARN, "capabilities",
		    "you are not root, so this is about a daemon of your own, for your own "
		    "processes. "
		    "For root's: sudo profd doctor");
		return;
	}
	// Container runtimes grant the wider of the two by default.
	if (has(doctor, CAP_DAC_OVERRIDE))
		doctor->capabilities |= UINT64_C(1) << CAP_DAC_READ_SEARCH;
	for (size_t i = 0; i < ARRAY_LEN(capabilities); i++) {
		if (has(doctor, capabilities[i].bit))
			continue;
		complete = false;
		say(doctor, capabilities[i].without, "capabilities",
		    "%s is missing; it is needed to %s. In a container: --cap-add %s",
		    capabilities[i].name, capabilities[i].purpose,
		    capabilities[i].name + strlen("CAP_"));
	}
	if (complete)
		say(doctor, FINE, "capabilities", "root, with all that profd uses");
}

static void check_bpf(struct doctor *doctor)
{
	struct programs programs;
	struct error err;

	if (programs_load(&programs, &err)) {
		programs_unload(&programs);
		say(doctor, FINE, "BPF",
		    "allowed, so a process that could notice ptrace gets kernel capture");
		return;
	}
	say(doctor, WARN, "BPF",
	    "%s, so a process that could notice ptrace gets brief stops, which cost more. Fix: %s",
	    err.message,
	    err.kind == ERR_DENIED ? "root with CAP_BPF and CAP_PERFMON, and no filter on bpf(2); "
				     "in a container: --cap-add BPF --cap-add PERFMON"
				   : "Linux 6.1 or later, built with CONFIG_DEBUG_INFO_BTF");
}

static void check_perf(struct doctor *doctor)
{
	long paranoid = kernel_perf_paranoid();

	if (kernel_allows_perf_clock(true)) {
		say(doctor, FINE, "perf events", "allowed (perf_event_paranoid is %ld)", paranoid);
		check_bpf(doctor);
	} else if (kernel_allows_perf_clock(false)) {
		say(doctor, WARN, "perf events",
		    "allowed outside the kernel only (perf_event_paranoid is %ld), so a timer "
		    "takes the samples and touched memory is not measured. Fix: CAP_PERFMON, or "
		    "sysctl kernel.perf_event_paranoid=1",
		    paranoid);
	} else {
		say(doctor, WARN, "perf events",
		    "refused (%s), so a timer takes the samples and touched memory is not "
		    "measured. Fix: %s",
		    strerror(errno),
		    paranoid > 2 ? "root with CAP_SYS_ADMIN, or sysctl kernel.perf_event_paranoid=2"
				 : "allow perf_event_open; in a container: --cap-add PERFMON");
	}
}

static void check_yama(struct doctor *doctor, bool is_to_attach)
{
	long scope = kernel_yama_scope();

	if (scope == KERNEL_SETTING_ABSENT)
		say(doctor, FINE, "ptrace", "Yama is not in use");
	else if (scope >= 3)
		say(doctor, FAIL, "ptrace",
		    "Yama's ptrace_scope is %ld, which forbids all attaching. Fix: lower "
		    "kernel.yama.ptrace_scope in /etc/sysctl.d, and reboot",
		    scope);
	else if (kernel_yama_allows_only_ancestors())
		say(doctor, doctor->daemon_answers || !is_to_attach ? WARN : FAIL, "ptrace",
		    "Yama's ptrace_scope is 1, so profd run works, but only root's daemon can "
		    "attach. Fix: use sudo, or sysctl kernel.yama.ptrace_scope=0");
	else if (scope > 0 && !has(doctor, CAP_SYS_PTRACE))
		say(doctor, doctor->daemon_answers ? WARN : FAIL, "ptrace",
		    "Yama's ptrace_scope is %ld, so only root's daemon can attach. Fix: use sudo, "
		    "or "
		    "sysctl kernel.yama.ptrace_scope=0",
		    scope);
	else
		say(doctor, FINE, "ptrace", "allowed (Yama's ptrace_scope is %ld)", scope);
}

/* Whether we could make the path, going by the nearest folder on the way that exists. */
static bool can_create(const char *path)
{
	AUTO(mem_release) char *copy = xstrdup(path);
	char *folder = dirname(copy);

	while (access(folder, F_OK) < 0 && errno == ENOENT)
		folder = dirname(folder);
	return access(folder, W_OK | X_OK) == 0;
}

static void check_socket(struct doctor *doctor)
{
	AUTO(client_deinit) struct client client = CLIENT_INIT;
	AUTO(json_release) json_t *reply = NULL;
	const char *path = doctor->paths->socket;
	struct error err;
	json_t *note;
	size_t i;

	doctor->daemon_answers = client_connect(&client, path, &err) &&
				 client_call(&client, "List", NULL, &reply, &err);
	if (doctor->daemon_answers)
		say(doctor, FINE, "socket", "a daemon answers at %s", path);
	else if (err.kind != ERR_UNAVAILABLE)
		say(doctor, FAIL, "socket", "%s", err.message);
	else if (can_create(path))
		say(doctor, FINE, "socket", "no daemon yet; profd attach will start one at %s",
		    path);
	else
		say(doctor, FAIL, "socket",
		    "no daemon answers at %s, and you cannot start one there. Fix: use sudo, or "
		    "set "
		    "PROFD_SOCKET",
		    path);
	json_array_foreach(json_object_get(reply, "notes"), i, note)
		if (json_is_string(note))
			say(doctor, WARN, "daemon", "%s", json_string_value(note));
	client_deinit(&client);
	if (doctor->paths->own && client_connect(&client, PLACES_SYSTEM_SOCKET, NULL))
		say(doctor, FINE, "socket", "the system's daemon answers at " PLACES_SYSTEM_SOCKET);
}

static struct short_text local_time(int64_t time_ns)
{
	struct short_text out = { "" };
	struct tm local = { 0 };

	localtime_r(&(time_t){ time_ns / NS_PER_S }, &local);
	strftime(out.text, sizeof(out.text), "%F %T", &local);
	return out;
}

static void check_store(struct doctor *doctor)
{
	const char *folder = doctor->paths->state_dir;
	AUTO(mem_release) char *path = supervisor_store_path(doctor->paths);
	struct statvfs disk = { 0 };
	damage_vec damages = { 0 };
	struct error err;

	if (supervisor_check_store(doctor->paths, &damages, &err)) {
		statvfs(folder, &disk);
		double free_bytes = (double)disk.f_bavail * (double)disk.f_frsize;

		say(doctor, damages.len || free_bytes < LOW_DISK_BYTES ? WARN : FINE, "store",
		    "%s %s, with %s free beside it", path,
		    damages.len ? "holds damaged chunks" : "is sound",
		    units_bytes(free_bytes).text);
	} else if (err.kind != ERR_NOT_FOUND && err.kind != ERR_DENIED) {
		say(doctor, FAIL, "store", "%s", err.message);
	} else if (doctor->daemon_answers) {
		say(doctor, WARN, "store", "not checked: %s", err.message);
	} else if (err.kind == ERR_NOT_FOUND && can_create(path)) {
		say(doctor, FINE, "store", "none yet; the daemon will make %s", path);
	} else {
		say(doctor, FAIL, "store",
		    "you cannot write %s. Fix: use sudo, or set PROFD_STATE_DIR", path);
	}
	VEC_EACH(damage, &damages)
		say(doctor, WARN, "store",
		    "%s has %zu damaged chunk%s from %s to %s; views show the rest. Check the disk",
		    damage->name, damage->chunks, damage->chunks == 1 ? "" : "s",
		    local_time(damage->start_ns).text, local_time(damage->end_ns).text);
	vec_deinit(&damages);
}

static void check_config(struct doctor *doctor)
{
	const struct own_places *own = doctor->paths->own;
	const char *path = doctor->paths->config
				   ?: own ? own->config ?: "file"
					  : CONFIG_DEFAULT_PATH;
	struct config config;
	struct error err;

	if (!supervisor_load_config(doctor->paths, &config, &err)) {
		say(doctor, FAIL, "config", "%s", err.message);
		return;
	}
	if (access(path, F_OK) < 0)
		say(doctor, FINE, "config", "there is no %s, so the defaults hold", path);
	else
		say(doctor, FINE, "config", "%s: trigger %s, user-attach %s", path,
		    trigger_choice_names[config.trigger_choice], config.user_attach ? "yes" : "no");
	AUTO(mem_release) char *history = config_describe_history(&config);

	say(doctor, FINE, "history", "%s", history);
	VEC_EACH(rule, &config.rules) {
		AUTO(json_release) json_t *json = match_to_json(&rule->match);

		json_object_update(json, rule->options);
		AUTO(mem_release)
		char *text = json_dumps(json, JSON_EMBED | JSON_REAL_PRECISION(6));

		say(doctor, FINE, "rule", "%s: %s", rule->name, text);
	}
	doctor->trigger_choice = config.trigger_choice;
	config_deinit(&config);
}

/* Replaces `target`, which is no CPython, by the first of its descendants that is. */
static bool probe_launched(const struct doctor *doctor, struct identity *target,
			   struct control_process *answer)
{
	identity_vec descendants = { 0 };
	struct error ignored;
	bool found = false;

	identity_descendants(*target, DESCENDANTS_PROBED_MAX, &descendants);
	for (size_t i = 0; i < descendants.len && !found; i++) {
		*target = descendants.items[i];
		found = probe_process(*target, doctor->trigger_choice, answer, &ignored);
	}
	vec_deinit(&descendants);
	return found;
}

static void check_process(struct doctor *doctor, pid_t pid)
{
	struct control_process answer;
	struct process_facts target;
	struct error err;

	if (!identity_inspect(pid, &target, &err) ||
	    !(probe_process(target.id, doctor->trigger_choice, &answer, &err) ||
	      (refusal_may_be_of_launcher(err.kind) &&
	       probe_launched(doctor, &target.id, &answer)))) {
		say(doctor, FAIL, "process", "%s", err.message);
		return;
	}
	if (target.id.pid != pid)
		say(doctor, FINE, "process", "%d is the launcher of %d", pid, target.id.pid);
	say(doctor, FINE, "process", "%d is CPython %s, and can be sampled", target.id.pid,
	    answer.python);
	if (answer.note[0])
		say(doctor, WARN, "heap", "%s", answer.note);
	else
		say(doctor, FINE, "heap", "nothing stands in the way of --heap");
}

int command_doctor(const struct arguments *arguments)
{
	struct doctor doctor = { .paths = &arguments->paths };
	struct error err;
	pid_t pid = 0;

	if (arguments->operands && !identity_parse_pid(arguments->operands[0], &pid, &err))
		return command_failed(&err);
	check_capabilities(&doctor);
	check_perf(&doctor);
	check_socket(&doctor);
	check_yama(&doctor, pid);
	check_store(&doctor);
	check_config(&doctor);
	if (pid)
		check_process(&doctor, pid);
	return doctor.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
