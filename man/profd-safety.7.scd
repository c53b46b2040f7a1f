profd-safety(7)

# NAME

profd-safety - what profd does to a process, what it cannot promise, and who may see what

# WHAT IT DOES TO A PROCESS

Without *--heap*, profd writes nothing to a process's memory and runs no code in
it. It reads the process first, and takes hold only once it has found a supported
CPython.

There are three triggers; *profctl status* names the one in use.

*cpu-clock*
	The default. Every thread is seized with ptrace, which stops nothing. A perf
	event on the thread's own CPU clock raises SIGURG while it runs user code;
	profd copies its registers and frames, drops the signal and lets it go on.
	Page faults raise the same stop. Time in the kernel raises no signal. For a
	short system call, a hardware breakpoint stops the thread when it next
	returns from such a call.

*timer*
	Where perf events are refused. A timer interrupts the threads whose frames
	are seen to move. The others are read as they run.

*nonblocking*
	With *--nonblocking*, or when gdb or strace holds the process. No ptrace and
	no stop. A stack counts only if three reads in a row agree, so code that
	makes many short calls can lose nine samples in ten.

A sleeping thread is never stopped or woken, at attach and detach either. A
thread that blocks SIGURG is read without a stop. A child is followed from its
fork, let go when it execs, and taken again if that turns out to be Python.

While a process is traced, each of its signals, forks and thread starts and
exits passes through profd, which holds the thread as a sample does. Signals
arrive as they were sent; a stopped process stays stopped; exit status, core
dumps and the parent's *wait*(2) are as without profd.

## Snapshots

*tasks* and *census* never pause a process. *profctl dump* may pause the threads that
run, and says for how long it did. A thread stops as it does for a sample, after 0.1 ms of its own
code, and is not resumed until the pause ends; sleepers are left alone. The tracer
ends a pause after 200 ms, whatever becomes of the reader, and the process then
runs for at least as long before the next. A recorded process is paused by its
recording's tracer. Of any other, a pause traces only the threads that run as it
begins, and an event loop that has just run. Those that it stops are free when it
ends, and the rest once the answer is there.
Meanwhile, all that this page says of tracing holds for them, and an ignored signal
that is meant for one of them can end another thread's wait with EINTR. SIGCHLD is the
usual one, so there is no pause if one of them has children, SIGCHLD has no handler,
and another thread sleeps in a call that could fail that way. A write that was taken
up again gets 4 s to end before the tracer leaves.

## The heap agent

*--heap* maps 1.4 MB into the process, most of it never touched, for about 15 kB of
code that uses no library and waits for no lock. To get there, profd writes 500
bytes to the unused end of a library's code, and sends a thread through them when it
next stops for a sample. A sleeping, stopped or deadlocked process is not woken: a
hardware breakpoint waits where it will wake. The thread comes back by itself, so a
tracer that is killed on the way leaves it whole.

The agent swaps the pointers in CPython's allocator tables, and those by which
libraries call malloc, mmap, memcpy and their kin. It reads the running frames at a
sample, as tracemalloc would. For a stack that it has not seen lately it stops the
thread with a SIGURG of its own, also in a thread that blocks the signal if the
process has no handler for it. After a library has been loaded it waits until that
is hooked too: a few milliseconds, and 100 ms at the most.

Under a lasting load of small objects, the tracer itself takes pymalloc's hooks out
and puts them back, while the thread that holds the GIL is stopped for a sample.
They stay in where there are subinterpreters, or where Python code runs on a thread
that is not stopped, as one that blocks SIGURG.

After a detach the agent swaps the pointers back at its next sample; if profd is
killed, it does so at the first sample 2 s later. It also leaves before a program
unloads its interpreter. It is never unmapped, since a
thread may be inside it, and the next attach uses it again.

profd declines, says so, and samples the CPU alone if a thread has a seccomp filter
(as in most containers, and units with _SystemCallFilter_) or a shadow stack, if it
has no ptrace, or if the kernel forbids the write or the mapping.

# WHAT IT COSTS

The cost that *profctl* shows is the time that threads were held plus the CPU
time of tracer and readers, over the wall time or, if that is more, the
target's CPU time. While it is above *--max-overhead* the rate is lowered, to
2 Hz at the least; a short burst is let pass.

No rate spares the work for each new thread or child, which is a few hundred
microseconds of profd's CPU time. A program that starts hundreds a second
therefore costs more than the cap, and *status* shows it. *--no-children* and
*--nonblocking* avoid most of that.

Heap samples are part of the cost, and are kept to about half of the cap after a
burst. The hooks' few instructions in every allocation cannot be measured from
outside, and are not; _tests/bench/README.md_ in the source has their slowdown.

# WHEN PROFD FAILS

If any profd process is killed, the target runs on: the kernel releases the
threads of a dead tracer, and a stray SIGURG is ignored by default.

A tracer that has not served its threads for 220 ms is killed by a kernel timer of its own,
whether it is frozen, stuck or starved, and whatever has become of the daemon.
That frees the threads, as soon as the kernel has closed its descriptors: at once
with a few, and in about 60 ms more with 2,000. The daemon starts another tracer, and the time
between shows as a gap. _tests/safety/soak.py_ in the source checks this at 1,000
random moments, and _regression.py_ beside it that CPython's own tests pass alike
with and without profd.

# WHAT IT CANNOT PROMISE

- _TracerPid_ is set, and gdb cannot attach until *profd pause*.
- The kernel wakes a traced thread even for a signal that it ignores, such as
  SIGCHLD. profd takes the interrupted call up again: *epoll_wait*(2) with the
  rest of its timeout, *write*(2) and *send*(2) with the rest of their data.
  *sigtimedwait*(2), *semtimedop*(2), *epoll_pwait2*(2) and sockets with timeouts
  start their timeouts afresh. *writev*(2), *sendmsg*(2), *sendfile*(2) and
  MSG_WAITALL can still end short, and a call can fail with EINTR if another
  thread takes the signal first, or if it comes in the last 0.2 ms or so of a detach.
- A write that was taken up again and is still blocked ends short at a detach. If
  the tracer is killed just then, it reports too few bytes, and the program may
  send some twice.
- A thread that starts to block SIGURG can be left with one pending, which
  *sigpending*(2), *sigwait*(3) and *signalfd*(2) show.
- A SIGURG handler can get one extra signal if the tracer is killed. A SIGURG sent
  to one thread in the microseconds that profd's is pending merges with it.
- The timer trigger can, rarely, catch a thread entering a call, which it then
  interrupts as such a signal does.
- Without root, the kernel does not let a traced process gain rights by
  executing a setuid program. A child is therefore left alone for its first
  5 ms, and whenever it is not Python.
- Reading a page that was swapped out brings it back in.

*--nonblocking* avoids all but the last.

With *--heap*, also:

- A library that compares a pointer to malloc or free with one that it took before
  the attach finds them unequal.
- The agent leaves before a seccomp filter is installed through the C library. One
  that comes by a bare system call is noticed within a second, and until then may
  forbid the agent's calls.
- A library that one thread unloads at the very moment at which another swaps one
  of its pointers can crash the process.
- Where tracemalloc starts or stops in the second before a detach, the hooks can
  stay in its tables. They then only pass calls on.
- Without hardware breakpoints, a process that was asleep runs for a moment before
  its allocations are seen.
- The reader chooses which pointers are swapped. One that a hostile process had
  taken over could thus run code in the recording's other processes of that user.
  Processes that hold privileges or are not dumpable, which any can choose, count as
  root's; keep those that you do not trust out of a recording with root's own.

# HOW FAR TO TRUST THE NUMBERS

All times are estimates from samples taken at random intervals. A sample weighs
the CPU time that was measured since the one before, so totals hold at any rate.
A line with _n_ samples is known to about 1/sqrt(_n_) of its own size.

*Python or native*
	Time is native if an extension's code is on the C stack above the
	interpreter's loop, or if the line is inside a call of a built-in. Without a
	stop there is no C stack, and under the timer an operator on an extension's
	type, such as an array product, counts as Python.

*System time*
	A call that ends before profd can look is charged to the next line that makes
	the same call. Without stops it goes to whichever line runs some tens of
	microseconds later. Under the timer, the split from user time has the
	kernel's tick for its grain, and a thread that is waiting for a CPU draws a
	little time to the line where it was preempted.

*Waiting time*
	Includes waiting for a CPU, and for the GIL. After half a second of nothing
	but computing, the first wait may find no line if it is under 70 ms, and is
	missed if it is under 10 ms.

*Touched pages*
	Minor faults, counted with their page size and charged to lines by sampling.
	They show what made the process grow, not what keeps the memory. Pages that
	the kernel fills without a fault (MAP_POPULATE, *mlock*(2), direct I/O) are
	missed, and huge pages under 2 MiB count as 4 KiB. A few huge pages that come straight
	after a storm of small ones may find no line. Touched pages need perf events
	and Linux 5.11. After 200,000 faults at over 10,000 a second, only one in 31 is
	noted until the storm ends, and scaled.

*Names*
	Before 3.11 a function's qualified name is looked up from its module; one
	that cannot be reached from there keeps its plain name. Under the JIT,
	positions are only as fresh as CPython keeps them.

*Short lives*
	Without ptrace, threads and children are found by looking, and those that
	live for a few milliseconds are partly missed. A child that is not Python is
	looked at up to 200 ms apart, so a Python that it starts is joined that late.
	Joining an interpreter takes a few milliseconds; on a busy host, a program
	that detaches from its parent sooner than that can be missed.

_[unknown line]_ holds time or pages whose line could not be found.
_[skipped]_ is what a program asked to leave out; see *profd-python*(3).
_[no Python frame]_ is a thread that was running no Python code. A sample that
cannot be trusted is in no row, and is counted by its reason:

[[ *Reason*
:[ *Meaning*
|  torn
:  the stack was changing while it was read
|  overrun
:  the reader fell behind
|  code_replaced
:  other code took the address of what was running
|  unreadable
:  a code object could not be understood
|  stack_limit
:  there were too many distinct stacks in one second

# LIMITS

[[ *What*
:] *At most*
:[ *Past that*
|  frames in a stack
:  1,024
:  768 at the leaf and 256 at the root are kept, around _[frames cut]_
|  frames walked
:  16,384
:  only the leaf's are kept
|  threads in a recording
:  16,384
:  the rest are not sampled, and *status* says so
|  stacks in one second
:  200,000
:  samples are lost, as _stack_limit_
|  characters in a name
:  4,096
:  it is cut

A thread takes up to 11 of the tracer's descriptors. When those run short, further
threads are sampled by timer.

# WHO MAY SEE WHAT

Anyone may connect to the socket; the kernel tells the daemon who they are. Root
and the group *profd* read everything. Another user reads their own processes'
samples, and the recordings that they started through sudo. *profd*(8) has the
whole table.

A profile holds function and file names, line numbers, command lines and working
folders. It holds no variable's value and no source; *profctl* reads source
itself, and under sudo only what the target's owner could read.

A snapshot can show the values of variables. It therefore takes the right to attach,
and not just to read a recording.

Whatever a target holds is treated as hostile. The tracer, which is root, follows
a bounded number of pointers and parses nothing. Everything else is done by a
reader for each user, which runs as the user *profd* (or uid 65534, if there is
none) in group 65534 with no capabilities, can open no
path or socket, and has that user's processes only, read-only. A process that
gains privilege is moved to root's reader, at an exec at once and otherwise
within a second. The daemon never decodes a profile,
opens no path that a client names, and never uses the network. A GPU driver's
library is loaded only into a process of its own, which has the daemon's
privileges and reads no target's memory; see *profd-gpu*(7).

# SEE ALSO

*profctl*(1), *profd-python*(3), *profd-gpu*(7), *profd-install*(7),
*profd-memory*(7), *profd-waits*(7), *profd*(8), *perf_event_open*(2),
*ptrace*(2)
