#include "daemon/cmd/attach.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "daemon/cmd/launch.h"
#include "daemon/supervisor/config/options.h"
#include "daemon/supervisor/process/identity.h"
#include "daemon/supervisor/process/naming.h"
#include "daemon/sys/kernel.h"

#include <unistd.h>

bool attach_sudo_uid(uid_t *out)
{
	const char *text = getenv("SUDO_UID");
	int64_t uid;

	if (geteuid() != 0 || !text || !units_parse_integer(text, 1, UINT32_MAX - 1, &uid, NULL))
		return false;
	*out = (uid_t)uid;
	return true;
}

bool attach_call(struct client *client, const struct arguments *arguments, json_t *parameters,
		 json_t **out_reply, struct error *err)
{
	uid_t starter;

	json_object_set(parameters, "options", arguments->options);
	if (attach_sudo_uid(&starter))
		json_object_set_new(parameters, "starter_uid", json_integer(starter));
	return client_call(client, "Attach", parameters, out_reply, err);
}

static json_t *field(const json_t *reply, const char *key)
{
	return json_object_get(json_object_get(reply, "recording"), key);
}

static const char *text_field(const json_t *reply, const char *key)
{
	const char *text = json_string_value(field(reply, key));

	return text ? text : "";
}

const char *reply_name(const json_t *reply)
{
	return text_field(reply, "name");
}

char *reply_name_quoted(const json_t *reply)
{
	const char *name = reply_name(reply);
	struct buffer out = { 0 };

	if (!strpbrk(name, " !\"#$&'()*;<>?[\\]^`{|}~"))
		return xstrdup(name);
	buffer_puts(&out, "'");
	for (const char *at = name; *at; at++)
		buffer_append(&out, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
	buffer_puts(&out, "'");
	return buffer_take(&out);
}

bool reply_outcome_is(const json_t *reply, const char *outcome)
{
	const char *text = json_string_value(json_object_get(reply, "outcome"));

	return text && text_equal(text, outcome);
}

void reply_log_notes(const json_t *reply)
{
	json_t *note;
	size_t i;

	json_array_foreach(field(reply, "notes"), i, note)
		if (json_is_string(note))
			log_line("%s", json_string_value(note));
}

void reply_log_result(const json_t *reply, const char *verb)
{
	json_int_t taken = json_integer_value(json_object_get(field(reply, "samples"), "taken"));
	AUTO(mem_release) char *quoted = reply_name_quoted(reply);

	log_line("%s %s, with %lld sample%s. See: profctl report %s", verb, reply_name(reply),
		 taken, taken == 1 ? "" : "s", quoted);
}

static void announce(const json_t *reply, const json_t *options)
{
	AUTO(mem_release) char *quoted = reply_name_quoted(reply);
	AUTO(buffer_deinit) struct buffer line = { 0 };
	size_t i, alive = 0;
	json_t *process;

	json_array_foreach(field(reply, "processes"), i, process)
		alive += json_is_true(json_object_get(process, "alive"));
	buffer_printf(&line, "%srecording %s", reply_outcome_is(reply, "started") ? "" : "already ",
		      reply_name(reply));
	if (*text_field(reply, "python")) {
		buffer_printf(&line, " (pid %lld", json_integer_value(field(reply, "pid")));
		if (alive > 1)
			buffer_printf(&line, " and %zu more", alive - 1);
		buffer_printf(&line, ", CPython %s)", text_field(reply, "python"));
	}
	if (reply_outcome_is(reply, "changed") && json_object_size(options))
		buffer_puts(&line, "; now with the new flags,");
	buffer_printf(&line, " at %lld Hz", json_integer_value(field(reply, "rate_hz")));
	if (reply_outcome_is(reply, "unchanged") && json_object_size(options))
		buffer_puts(&line, "; only root may change its flags");
	else if (options_duration_ns(options))
		buffer_printf(&line, " for %s%s", units_duration(options_duration_ns(options)).text,
			      field(reply, "revert_ns") && !field(reply, "stop_ns")
				      ? ", and then on as before"
				      : "");
	log_line("%s. See: profctl top %s", line.data, quoted);
	reply_log_notes(reply);
}

/* A mistyped pid is no reason to start a daemon. With one running, it has the last word. */
static bool check_worth_launching(const struct arguments *arguments, struct error *err)
{
	const char *text = json_string_value(
		json_object_get(json_array_get(arguments->selectors, 0), "target"));
	struct process_facts target;
	pid_t pid;

	return json_array_size(arguments->selectors) > 1 || !text || !naming_is_pid(text) ||
	       (identity_parse_pid(text, &pid, err) && identity_inspect(pid, &target, err));
}

/* Says why a daemon of the user's own could not record that, so that none is started in vain. */
static bool check_within_own_reach(const json_t *selector, struct error *err)
{
	const char *text = json_string_value(json_object_get(selector, "target"));
	struct process_facts target;
	pid_t pid;

	if (!text || !naming_is_pid(text))
		return fail(err, ERR_DENIED,
			    "without root, only a process of your own can be recorded, by its pid; "
			    "nothing was touched. Try again with sudo");
	if (!identity_parse_pid(text, &pid, err) || !identity_inspect(pid, &target, err))
		return false;
	if (target.owner != geteuid())
		return fail(err, ERR_DENIED,
			    "%d belongs to another user, or holds privileges; nothing was touched. "
			    "Try again with sudo",
			    pid);
	return !kernel_yama_forbids() ||
	       fail(err, ERR_DENIED,
		    "attaching needs root, as Yama's ptrace_scope is %ld; nothing was touched. Try "
		    "again with sudo%s",
		    kernel_yama_scope(),
		    kernel_yama_allows_only_ancestors() ? ", or start it with: profd run -- CMD"
							: "");
}

bool attach_is_recorded_at(const char *socket, const json_t *selector)
{
	AUTO(client_deinit) struct client client = CLIENT_INIT;
	AUTO(json_release) json_t *reply = NULL;
	json_t *parameters;

	if (!client_connect(&client, socket, NULL))
		return false;
	parameters = json_deep_copy(selector);
	json_object_set_new(parameters, "after", json_integer(INT64_MAX));
	return client_call(&client, "Fetch", parameters, &reply, NULL) && !field(reply, "end_ns");
}

/* Chooses among a user's two daemons, such that no process is recorded by both. */
static bool attach_as_user(const struct arguments *arguments, json_t *selector, json_t **out_reply,
			   struct error *err)
{
	AUTO(client_deinit) struct client client = CLIENT_INIT;
	bool is_own_already = attach_is_recorded_at(arguments->paths.socket, selector);

	if (!is_own_already && client_connect(&client, PLACES_SYSTEM_SOCKET, NULL)) {
		if (attach_call(&client, arguments, json_copy(selector), out_reply, err))
			return true;
		if (err->kind != ERR_DENIED)
			return false;
		if (attach_is_recorded_at(PLACES_SYSTEM_SOCKET, selector))
			return fail(
				err, ERR_DENIED,
				"the system's daemon records that already, and changing it needs "
				"root; nothing was touched. See: profctl status");
		client_deinit(&client);
	}
	return (is_own_already || check_within_own_reach(selector, err)) &&
	       launch_and_connect(&client, &arguments->paths, err) &&
	       attach_call(&client, arguments, json_copy(selector), out_reply, err);
}

int command_attach(const struct arguments *arguments)
{
	AUTO(client_deinit) struct client client = CLIENT_INIT;
	bool as_user = arguments->paths.own;
	int status = EXIT_SUCCESS;
	struct error err;
	json_t *selector;
	size_t i;

	if (!as_user && !launch_connect_to_running(&client, &arguments->paths, NULL) &&
	    !(check_worth_launching(arguments, &err) &&
	      launch_and_connect(&client, &arguments->paths, &err)))
		return command_failed(&err);
	json_array_foreach(arguments->selectors, i, selector) {
		AUTO(json_release) json_t *reply = NULL;

		if (as_user ? attach_as_user(arguments, selector, &reply, &err)
			    : attach_call(&client, arguments, json_copy(selector), &reply, &err)) {
			announce(reply, arguments->options);
		} else {
			log_line("%s", err.message);
			status = EXIT_FAILURE;
		}
	}
	return status;
}
