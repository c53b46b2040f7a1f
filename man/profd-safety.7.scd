profd-safety(7)

# NAME

profd-safety - what profd does to a process, what it cannot promise, and who may see what

# WHAT IT DOES TO A PROCESS

Without *--heap*, profd writes nothing to a process's memory and runs no code in
it. It only reads a process until it has found a supported CPython there. A sleeping
thread is never stopped or woken, at attach and detach either.

A running thread is sampled in one of these ways. *TRIGGERS* in *profd*(8) says which
is chosen when, and *profctl status* names the one in use.

*Kernel capture*
	A perf event on the thread's CPU clock runs a BPF program, which copies the
	thread's registers and frames. Page faults run the same program, and so does
	a signal that may be fatal; see *profd-exits*(7). The process is not traced, and
	gets no signal from profd.

*Held stops*
	Every thread is seized with ptrace, which stops nothing. The thread's CPU clock
	raises SIGURG while it runs user code; profd copies its registers and frames,
	drops the signal and lets it go on. Page faults raise the same stop. Time in
	the kernel raises no signal. For a short system call, a hardware breakpoint
	stops the thread when it next returns from such a call.

	Each of the process's signals and new threads passes through profd, and
	arrives as it was sent. At its first fork, exec or job-control stop, profd lets
	go before the process runs on.

*Brief stops*
	One running thread is seized, stopped by its CPU clock in the same way, and let
	go. If it goes to sleep first, it is let go about 0.3 ms later without a stop.

*Reading from outside*
	A stack counts only if three reads in a row agree, so code that makes many
	short calls can lose nine samples in ten. This stands in for a brief stop
	wherever the process could notice one.

## Snapshots

*tasks*, *census*, *holders* and *memory* never pause a process.
*profctl dump* may pause the threads that
run, and says for how long it did. Each gets a brief stop, and is not resumed until
the pause ends. Sleepers are left alone, but for an event loop that has just run, which
is seized so that it stops if it wakes. A pause ends after 200 ms, whatever becomes
of the reader, and the process then runs for at least as long before the next.

## The heap agent

*--heap* puts a small agent into the process. It maps 7 MB, most of it never
touched, for about 30 kB of code that uses no library.

Getting the agent in takes one ptrace stop. profd writes about 400 bytes to the unused
end of the code of the loader, the program or the C library, and sends one thread
through them. That thread maps the memory and starts the agent, which takes a few
milliseconds, and then goes back by itself. A tracer that is killed on the way
therefore leaves it whole. A sleeping, stopped or deadlocked process is not woken; the
agent comes when it next runs.

The agent finds the pointers to swap by itself: those in CPython's allocator tables,
and those by which libraries call malloc, mmap, memcpy and their kin. It holds the
loader's lock meanwhile, so no library can be unloaded under it; musl unloads none
that it has finished loading, and the agent keeps to those. It also gives the
loader a copy of the C library's symbol table that names the hooks, so a library that
is loaded later is hooked from its first instruction.

Once it has started, the agent needs no stop and makes no system call. A seccomp
filter that is installed later, by any thread and in any way, cannot kill the process
for it, and the heap is still sampled. At a sample the agent reads its own thread's
frames, as tracemalloc would, and writes them to a log that profd empties from outside.
In a web framework it also follows a few variables to the route, only while its thread holds
the GIL, and checks the type of each object before it looks inside.

A thread waits for profd in two cases, by spinning. Before it unmaps a sampled
mapping of 1 MB or more, it waits up to 50 ms for the pages to be counted; such waits
are kept to a twentieth of the cap after the first 100 ms. As the process exits, it
waits up to 100 ms for the log to be emptied. Both usually take about 10 ms, and
less in a process that is under 0.2 s old.

After a detach the agent retires at its next sample; if profd is killed, it does so
at the first sample 2 s later. It also retires as the interpreter shuts down. It then
gives CPython and the loader their own tables back. The libraries keep its hooks, which
pass every call on, since their tables cannot be changed without system calls. The
agent is never unmapped, and the next attach uses it again.

profd declines, says so, and samples the CPU alone if the threads that run have a
shadow stack, if the C library is linked statically or is neither glibc nor musl
1.2.2 or later, or if the kernel forbids the write or the mapping. It also declines where the one stop cannot be had:
with *--nonblocking*, under a debugger, and if the process handles SIGURG or all its
running threads block it.

## Seccomp filters

The default profiles of podman, Docker and containerd allow all that the agent needs,
and so does systemd's _@system-service_, with _MemoryDenyWriteExecute_ too. To start,
the agent makes these calls:

[[ *Call*
:[ *For*
|  mmap
:  private anonymous memory that is readable and executable, but not writable
|  mprotect
:  making its data, and for a moment the libraries' tables, writable
|  madvise
:  MADV_WIPEONFORK; and MADV_NOHUGEPAGE, which may fail
|  futex
:  short waits, and testing addresses (WAIT, WAKE, CMP_REQUEUE and WAKE_OP)
|  rt_sigprocmask
:  holding signals back meanwhile
|  gettid, munmap
:  naming threads, and giving up; both may fail
|  sigaltstack, rt_sigreturn
:  on aarch64, going back

While the thread is stopped, profd reads each of its filters and works out the verdict
on each of those calls. Unless all are allowed, whatever the addresses in them turn
out to be, profd leaves the thread alone, and names the calls to allow. *profd doctor*
_PID_ says the same beforehand.

Filters are read with BPF, as *profd-install*(7) describes it. Without BPF, as under
*--trigger ptrace*, the kernel shows them only to a daemon that has CAP_SYS_ADMIN and
no filter of its own: *sudo profd serve*, but not _profd.service_. profd declines if it
cannot read them, or if a thread has more than 256.

# WHAT IT COSTS

The cost that *profctl* shows is the time that threads were stopped or ran the BPF
program, plus the CPU time of tracer and readers. It is a share of the wall time or,
if that is more, of the target's CPU time. While it is above *--max-overhead* the
rate is lowered, to 2 Hz at the least; a short burst is let pass, and so are a
recording's first 400 samples of code that is new to it. Waiting threads
are looked at less often too, down to ten times a second.

No rate spares the work for each new thread or child, which is a few hundred
microseconds of profd's CPU time, or a few milliseconds for a new interpreter. So
profd adopts at once only about 150 threads and 50 children a second, and the rest if
they last. A program that keeps that up can cost more than the cap, and *status*
shows it.

Heap samples are part of the cost, and are kept to about half of the cap after a
burst. The hooks' few instructions in every allocation cannot be measured from
outside, and are not; _tests/bench/README.md_ in the source has their slowdown.

# WHEN PROFD FAILS

If any profd process is killed, the target runs on: the kernel releases the
threads of a dead tracer, and a stray SIGURG is ignored by default.

A tracer that holds a thread and has not run for 220 ms is killed by a kernel timer of its own,
whether it is frozen, stuck or starved, and whatever has become of the daemon.
That frees the threads, as soon as the kernel has closed its descriptors: at once
with a few, and in about 60 ms more with 2,000. The daemon starts another tracer, and the time
between shows as a gap. _tests/safety/soak.py_ in the source checks this at 1,000
random moments, and _regression.py_ beside it that CPython's own tests pass alike
with and without profd.

# WHAT IT CANNOT PROMISE

Under kernel capture, only this:

- Reading a sleeper's frames brings a page back in that was swapped out.

While a process is held, or for the fraction of a millisecond of a brief stop, also:

- _TracerPid_ is set, and gdb cannot attach. *profd pause* frees a held process.
- The kernel wakes a traced thread even for a signal that it ignores. profd holds no
  process to which one comes by itself, but another process can send one. A call
  that has done nothing yet is then made again, and its timeout may start
  afresh. A call that has moved some bytes ends short, and
  says so truly. The first such signal ends the hold.
- A signal for the whole process that comes while the main thread is stopped goes to
  another thread, as the kernel is always free to arrange.
- Without root, a program that execs a setuid program during a brief stop runs it
  without its rights. A new child is therefore not stopped in its first 50 ms.
- A thread that starts to block SIGURG can be left with one pending, which
  *sigpending*(2), *sigwait*(3) and *signalfd*(2) show.
- Where perf events are refused, the stop for *dump* or *--heap* is an interrupt. It
  can, rarely, catch a thread that is entering a call, and acts like such a signal.

*--trigger kernel* and *--nonblocking* avoid all of these for samples.

With *--heap*, also:

- A library that compares a pointer to malloc or free with one that it took before
  the attach finds them unequal.
- A seccomp filter that one thread forces on all others, in the few milliseconds in
  which the agent starts, applies to the calls that start it.
- A process that was asleep runs for a moment before its allocations are seen, unless
  it is held and the processor has hardware breakpoints.
- A reader has no say in what the agent hooks, calls or writes. It does supply the
  offsets by which the agent reads frames. A reader that a hostile process had taken
  over could thus crash the recording's other processes of that user. Processes that
  hold privileges or are not dumpable, which any can choose, count as root's.

# HOW FAR TO TRUST THE NUMBERS

All times are estimates from samples taken at varying intervals. A line with _n_
samples is known to about 1/sqrt(_n_) of its own size. Totals hold at any rate: each
second they are checked against the kernel's count for the process and for the
children that it has waited for, and what is missing goes to _[unknown line]_.

*Python or native*
	Time is native if an extension's code is on the C stack above the
	interpreter's loop, or if the line is inside a call of a built-in. A read
	from outside has no C stack, and under the timer an operator on an extension's
	type, such as an array product, counts as Python.

*System time*
	Kernel capture charges a system call to its own line. With held stops, a call
	that ends before profd can look is charged to the next line that makes the same
	call, and in the other ways to whichever line runs some tens of microseconds
	later. Under the timer, the split from user time has the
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
	missed, and huge pages under 2 MiB count as 4 KiB. Touched pages need perf
	events. Kernel capture tells a huge page by the growth of anonymous memory. With
	stops, a few huge pages that come straight after a storm of small ones may find
	no line, and after 200,000 faults at over 10,000 a second, only one in 31 is noted
	until the storm ends, and scaled.

*Names*
	Before 3.11 a function's qualified name is looked up from its module; one
	that cannot be reached from there keeps its plain name. Under the JIT,
	positions are only as fresh as CPython keeps them.

*Short lives*
	A thread or child that ends before profd has adopted it, and the first few
	milliseconds of a new interpreter, count with no line. Their time shows under
	the thread _[any thread]_ or _[children]_. A child that lives long enough to
	prove that it is not Python is left out. Without BPF, and before Linux 6.15,
	a child's exit status is often unknown. Without perf events too, threads and children are found by
	looking, up to 200 ms apart, and a program that leaves its parent sooner than
	that is missed.

_[unknown line]_ holds time or pages whose line could not be found.
_[skipped]_ is what a program asked to leave out; see *profd-python*(3).
_[no Python frame]_ is a thread that was running no Python code. A sample that
cannot be trusted gives its time to _[unknown line]_, and is counted by its reason:

[[ *Reason*
:[ *Meaning*
|  torn
:  the stack was changing or swapped out as it was read, or a brief stop came too late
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

A thread takes up to 12 of the tracer's descriptors. When those run short, further
threads are sampled by timer.

# WHO MAY SEE WHAT

Anyone may connect to the socket; the kernel tells the daemon who they are. Root
and the group *profd* read everything. Another user reads their own processes'
samples, and the recordings that they started through sudo. *profd*(8) has the
whole table.

A profile holds function and file names, line numbers, command lines and working
folders. It holds no variable's value. Beside the profiles, the store keeps the text of
sampled files, which is opened with the rights of the process; *SOURCE FILES* in
*profctl*(1) says who sees it. What *profctl* reads from disk under sudo is also only what
the target's owner could read.

A snapshot can show the values of variables. It therefore takes the right to attach,
and not just to read a recording.

Whatever a target holds is treated as hostile. The tracer, which is root, follows
a bounded number of pointers and parses nothing. Everything else is done by a
reader for each user, which runs as the user *profd* (or uid 65534, if there is
none) in group 65534 with no capabilities, can open no
path or socket, and has that user's processes only, read-only. In a container without
CAP_SETUID it keeps root's uid, and is otherwise confined alike. A process that
gains privilege is moved to root's reader, at an exec at once and otherwise
within a second; no sample in between reaches the old user.
The daemon never decodes a profile,
opens no path that a client names, and never uses the network. A GPU driver's
library is loaded only into a process of its own, which has the daemon's
privileges and reads no target's memory; see *profd-gpu*(7).

# SEE ALSO

*profctl*(1), *profd-exits*(7),
*profd-python*(3), *profd-gpu*(7), *profd-install*(7),
*profd-memory*(7), *profd-waits*(7), *profd*(8), *perf_event_open*(2),
*ptrace*(2)
