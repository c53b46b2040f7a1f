#include "daemon/heap/filters.h"

#include "common/base/alloc.h"
#include "common/base/buffer.h"
#include "daemon/heap/agent/calls.h"
#include "daemon/heap/filter_code.h"
#include "daemon/ptrace/stop.h"
#include "daemon/sys/kernel.h"

#include <linux/audit.h>
#include <string.h>

/* A strictly confined systemd unit has about forty. The thread waits while they are read. */
#define MOST_FILTERS 256
#define INSTEAD "profctl holders"

/* Stands for an argument that is known only when the call is made. */
#define ANY UINT64_C(0xa5a5a5a5a5a5a5a5)

struct agent_call {
	const char *name;
	bool may_fail;
	int number;
	uint64_t arguments[6];
};

#define a ANY
#define b ANY
#define c ANY
#define X(name, may_fail, call, first, second, third, fourth, fifth, sixth)               \
	{ #call,                                                                          \
	  may_fail,                                                                       \
	  SYS_##call,                                                                     \
	  { (uint64_t)(first), (uint64_t)(second), (uint64_t)(third), (uint64_t)(fourth), \
	    (uint64_t)(fifth), (uint64_t)(sixth) } },
static const struct agent_call calls[] = { AGENT_CALLS(X) MACHINE_BOOT_CALLS(X) };
#undef X
#undef c
#undef b
#undef a

static bool is_forbidden(const struct sock_filter *code, size_t count,
			 const struct agent_call *call)
{
	struct filter_call asked = {
		{ .nr = call->number, .arch = MACHINE_AUDIT_ARCH },
		filter_words_at(offsetof(struct seccomp_data, instruction_pointer)),
	};

	for (size_t i = 0; i < ARRAY_LEN(call->arguments); i++) {
		asked.data.args[i] = call->arguments[i];
		if (call->arguments[i] == ANY)
			asked.unknown_words |= filter_words_at(offsetof(struct seccomp_data, args) +
							       i * sizeof(uint64_t));
	}
	return filter_code_judge(code, count, &asked) >
	       (call->may_fail ? FILTER_FAILS : FILTER_ALLOWS);
}

/* The kernel runs every filter and takes the worst verdict. Returns false if one is unreadable. */
static bool find_forbidden(const struct filter_source *source, pid_t tid,
			   bool forbidden[ARRAY_LEN(calls)])
{
	AUTO(mem_release) struct sock_filter *code = xcalloc(BPF_MAXINSNS, sizeof(*code));

	for (unsigned index = 0; source->read && index <= MOST_FILTERS; index++) {
		int count = source->read(source->context, tid, index, code);

		if (count <= 0)
			return count == 0 && index > 0;
		for (size_t i = 0; i < ARRAY_LEN(calls); i++)
			forbidden[i] |= is_forbidden(code, (size_t)count, &calls[i]);
	}
	return false;
}

static int read_by_ptrace(void *context, pid_t tid, unsigned index, struct sock_filter *out)
{
	(void)context;
	return stop_seccomp_filter(tid, index, out);
}

static enum filters_answer answer_for(const bool forbidden[ARRAY_LEN(calls)], struct error *err)
{
	AUTO(buffer_deinit) struct buffer names = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(calls); i++)
		if (forbidden[i] && !(names.len && strstr(names.data, calls[i].name)))
			buffer_printf(&names, "%s%s", names.len ? ", " : "", calls[i].name);
	if (!names.len)
		return FILTERS_ALLOW;
	error_set(err, ERR_DENIED,
		  "its seccomp filter forbids the agent's %s. Allow that, or use " INSTEAD,
		  names.data);
	return FILTERS_REFUSE;
}

enum filters_answer filters_check(const struct filter_source *source, pid_t tid, bool is_stopped,
				  struct error *err)
{
	static const struct filter_source by_ptrace = { .read = read_by_ptrace };
	bool forbidden[ARRAY_LEN(calls)] = { 0 };

	if (find_forbidden(source, tid, forbidden) ||
	    (is_stopped && find_forbidden(&by_ptrace, tid, forbidden)))
		return answer_for(forbidden, err);
	if (!is_stopped && kernel_shows_filters_by_ptrace())
		return FILTERS_NEED_STOP;
	error_set(err, ERR_DENIED,
		  "its seccomp filter cannot be read, and might kill it. Let profd use BPF (see "
		  "profd-install(7)), or use " INSTEAD);
	return FILTERS_REFUSE;
}
