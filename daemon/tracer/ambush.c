#include "daemon/tracer/ambush.h"

#include "common/base/io.h"
#include "daemon/tracer/target.h"
#include "daemon/tracer/ticks.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define TRAPS_MAX 64
#define STACK_MAX_BYTES (UINT64_C(1) << 30)
#define GET_RSEQ_CONFIGURATION 0x420f

static struct trap *trap_for(struct ambush *ambush, pid_t tid, raddr_t address)
{
	VEC_EACH(trap, &ambush->traps)
		if (trap->tid == tid)
			return trap;
	int fd = ambush->traps.len < TRAPS_MAX ? perf_open_breakpoint(tid, address) : -1;

	if (fd < 0)
		return NULL;
	perf_route_to_thread(fd, tid);
	vec_push(&ambush->traps, (struct trap){ tid, .fd = fd });
	return &ambush->traps.items[ambush->traps.len - 1];
}

static bool set_trap(struct ambush *ambush, struct thread *thread)
{
	struct proc_syscall entry;

	// These two hide the signal mask that the thread wakes to.
	if (!thread_read_syscall(thread, &entry) || entry.call == SYS_rt_sigtimedwait ||
	    entry.call == SYS_rt_sigsuspend)
		return false;
	struct trap *trap = trap_for(ambush, thread->tid, entry.pc);

	if (trap && trap->address != entry.pc)
		trap->address = perf_move_breakpoint(trap->fd, entry.pc) ? entry.pc : 0;
	return trap && trap->address;
}

/* False if the thread is running. */
static bool lay_for(struct recording *rec, struct ambush *ambush, struct thread *thread)
{
	struct proc_stat stat;

	if (!thread || !thread_read_stat(thread, &stat) ||
	    stat.blocked_signals & SIGNAL_BIT(STOP_SIGNAL))
		return true;
	if (clocks_running(&thread->clocks) && (stat.state == 'R' || !set_trap(ambush, thread)))
		tick_hurry(rec, thread);
	return stat.state != 'R';
}

bool ambush_lay(struct recording *rec, struct target *target, struct ambush *ambush)
{
	struct thread *first = map_get(&rec->threads, (uint64_t)target->pid);
	bool asleep = lay_for(rec, ambush, first);
	size_t count = 1;

	MAP_EACH(slot, &target->threads) {
		struct thread *thread = slot->value;

		if (thread != first && count++ < TRAPS_MAX)
			asleep &= lay_for(rec, ambush, thread);
	}
	return asleep;
}

static void disable(struct trap *trap)
{
	if (trap->address)
		perf_disable(trap->fd);
	trap->address = 0;
}

bool ambush_has_sprung(struct ambush *ambush, pid_t tid, int fd)
{
	VEC_EACH(trap, &ambush->traps) {
		if (trap->tid == tid && trap->fd == fd) {
			disable(trap);
			return true;
		}
	}
	return false;
}

void ambush_lift(struct ambush *ambush)
{
	VEC_EACH(trap, &ambush->traps)
		disable(trap);
}

void ambush_deinit(struct ambush *ambush)
{
	VEC_EACH(trap, &ambush->traps)
		fd_release(&trap->fd);
	vec_deinit(&ambush->traps);
}

/* The kernel restarts such a sequence by where the thread is, so it must not be moved. */
static bool is_in_restartable_sequence(pid_t tid)
{
	struct remote_thread mem = remote_thread(tid);
	struct {
		uint64_t area;
		uint32_t bytes, signature, flags, padding;
	} rseq = { 0 };

	ptrace((enum __ptrace_request)GET_RSEQ_CONFIGURATION, tid, sizeof(rseq), &rseq);
	return rseq.area && remote_word(&mem.remote, rseq.area + sizeof(uint64_t));
}

static bool is_good_moment(const struct recording *rec, const struct thread *thread,
			   const struct registers *regs)
{
	raddr_t sp = registers_for_unwinding(regs).sp;
	raddr_t descriptor = registers_thread_pointer(thread->tid, regs);

	// A goroutine's stack may have no room to spare; a thread's lies just below its descriptor.
	if (MIN(descriptor - sp, thread->main_stack_top - sp) > STACK_MAX_BYTES)
		return false;
	return !registers_hold_call(regs) && !restart_is_active(&rec->restarts, thread->tid) &&
	       !is_in_restartable_sequence(thread->tid);
}

bool ambush_divert(const struct recording *rec, struct thread *thread, raddr_t code,
		   uint64_t argument)
{
	struct diversion pushed;
	struct registers regs;

	if (!registers_get(thread->tid, &regs) || !is_good_moment(rec, thread, &regs) ||
	    !registers_divert(thread->tid, &regs, code, argument, &pushed))
		return false;
	struct iovec ours = { pushed.words, pushed.bytes };
	struct iovec theirs = { (void *)pushed.address, pushed.bytes };

	// Nothing shows until the registers change, and that is one step.
	return process_vm_writev(thread->tid, &ours, 1, &theirs, 1, 0) == (ssize_t)pushed.bytes &&
	       registers_put(thread->tid, &regs);
}
