#include "daemon/sys/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define MEMORY_MAX_BYTES ((rlim_t)2 << 30)
#define DESCRIPTORS_MAX ((rlim_t)8192)

static const int plain_calls[] = {
	SCMP_SYS(read),		SCMP_SYS(pread64),	  SCMP_SYS(write),
	SCMP_SYS(writev),	SCMP_SYS(lseek),	  SCMP_SYS(close),
	SCMP_SYS(fstat),	SCMP_SYS(recvmsg),	  SCMP_SYS(sendmsg),
	SCMP_SYS(poll),		SCMP_SYS(ppoll),	  SCMP_SYS(brk),
	SCMP_SYS(munmap),	SCMP_SYS(mremap),	  SCMP_SYS(madvise),
	SCMP_SYS(futex),	SCMP_SYS(getrandom),	  SCMP_SYS(clock_gettime),
	SCMP_SYS(getpid),	SCMP_SYS(gettid),	  SCMP_SYS(rt_sigreturn),
	SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask), SCMP_SYS(restart_syscall),
	SCMP_SYS(sigaltstack),	SCMP_SYS(exit),		  SCMP_SYS(exit_group),
};

/*
 * As nobody, a reader can be signalled by every other service that runs as nobody. This is not
 * getpwnam, which may load modules and wait for a directory server.
 */
static uid_t sandbox_uid(void)
{
	FILE *users = fopen("/etc/passwd", "re");
	uid_t uid = SANDBOX_ID;

	if (!users)
		return uid;
	for (const struct passwd *user; (user = fgetpwent(users));)
		if (strcmp(user->pw_name, SANDBOX_USER) == 0 && user->pw_uid != 0)
			uid = user->pw_uid;
	fclose(users);
	return uid;
}

/*
 * A container may lack CAP_SETUID and CAP_SETGID, and a user namespace may map root alone. The
 * process then keeps its ids, which are worth little without capabilities and behind the filter.
 */
static bool is_done_or_barred(int result)
{
	return result == 0 || errno == EPERM || errno == EINVAL;
}

static bool drop_privileges(struct error *err)
{
	if (geteuid() == 0) {
		uid_t uid = sandbox_uid();

		// Best effort: with no_new_privs and no exec, the bounding set cannot be drawn on.
		for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
			cap_drop_bound(capability);
		if (!is_done_or_barred(setgroups(0, NULL)) ||
		    !is_done_or_barred(setresgid(SANDBOX_ID, SANDBOX_ID, SANDBOX_ID)) ||
		    !is_done_or_barred(setresuid(uid, uid, uid)))
			return fail_errno(err, "becoming uid %u", uid);
	}
	cap_t none = cap_init();
	bool dropped = none && cap_set_proc(none) == 0;

	cap_free(none);
	if (!dropped)
		return fail_errno(err, "dropping capabilities");
	// Other processes of the same user must not get at the descriptors held here.
	return prctl(PR_SET_DUMPABLE, 0) == 0 || fail_errno(err, "becoming undumpable");
}

static void limit(__rlimit_resource_t resource, rlim_t most)
{
	struct rlimit bounds;

	if (getrlimit(resource, &bounds) == 0) {
		bounds.rlim_cur = bounds.rlim_max = MIN(bounds.rlim_max, most);
		setrlimit(resource, &bounds);
	}
}

static int add_rules(scmp_filter_ctx filter)
{
	const struct {
		int call;
		struct scmp_arg_cmp when;
	} guarded[] = {
		{ SCMP_SYS(mmap), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0) },
		{ SCMP_SYS(mprotect), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0) },
		{ SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_GETFD, 0) },
		// The C library's fstat.
		{ SCMP_SYS(newfstatat), SCMP_A3(SCMP_CMP_EQ, AT_EMPTY_PATH, 0) },
		// abort()
		{ SCMP_SYS(tgkill), SCMP_A0(SCMP_CMP_EQ, (scmp_datum_t)getpid(), 0) },
	};
	int result = 0;

	for (size_t i = 0; i < ARRAY_LEN(plain_calls) && !result; i++)
		result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, plain_calls[i], 0);
	for (size_t i = 0; i < ARRAY_LEN(guarded) && !result; i++)
		result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, guarded[i].call, 1,
					  guarded[i].when);
	return result;
}

bool sandbox_enter(struct error *err)
{
	limit(RLIMIT_CORE, 0);
	limit(RLIMIT_NOFILE, DESCRIPTORS_MAX);
#ifndef __SANITIZE_ADDRESS__
	// The sanitizer reserves terabytes of address space.
	limit(RLIMIT_AS, MEMORY_MAX_BYTES);
#endif
	if (!drop_privileges(err))
		return false;
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int result = filter ? add_rules(filter) : -ENOMEM;

	if (!result)
		result = seccomp_load(filter);
	seccomp_release(filter);
	errno = -result;
	return !result || fail_errno(err, "installing the seccomp filter");
}
