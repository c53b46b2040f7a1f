profd-waits(7)

# NAME

profd-waits - native stacks, the GIL, asyncio, gevent, and who waits for whom

# SYNOPSIS

```
sudo profctl dump 8597
sudo profctl tasks 8597 --tree
sudo profd attach 8597 --native --timeline
profctl top --mode wall
profctl report --mode gil
profctl export -o native.svg
```

# THREAD DUMPS

*profctl dump* [_TARGET_] shows what every thread is doing now. _TARGET_ is a
pid, or a recording's name or *--unit* for each of its Python processes. It needs
the right to attach, but no recording. Where no daemon answers, it runs a *profd*
that exits with the answer. The process may be recorded, stopped or held by gdb.

```
$ sudo profctl dump 8597
Process 8597: python3 bank.py
CPython 3.11.2, 6 threads, GIL free

Deadlock (recorded)
  8601 "a" waits for RLock 0x7f568c3da400, held by 8602 "b" (recorded)
  8602 "b" waits for RLock 0x7f568c3da3c0, held by 8601 "a" (recorded)

3 threads: waiting on a lock for 12 min
  8598 "pool_0", 8599 "pool_1", 8600 "pool_2"
  waits for Queue 0x7f568c3caad0
    Condition.wait (threading.py:320)  waiter.acquire()
    Queue.get (queue.py:171)           self.not_empty.wait()
```

The innermost frame comes first, and at most 4096 are read. Threads with the same
stack, state and lock are shown once. The flags are those of *py-spy dump*, except
*--core*:

*-n*, *--native*
	Native frames too; see *NATIVE STACKS*. Of a sleeper only the stack pointer is
	known, so the frames above one that needs another register may be missing.

*-l*, *--locals*
	Each frame's variables: None, bools, floats, strings, bytes, integers of up to
	63 bits and built-in containers as *repr* shows them, and any other object by
	its type and address. None of the process's code is run. A value is cut at 128
	bytes for each *-l*, and all threads share 4 MiB. Values may be secrets; profd
	stores and logs none.

*-s*, *--subprocesses*
	With a pid, its descendants too.

*--nonblocking*
	Never pause the process.

*--full-filenames*
	Whole paths, as the JSON always has them.

*-j*, *--json*
	An object with _format_ and _processes_. Each is an answer as in
	*profd-protocol*(7), with its _pid_, and with each thread's stack as its
	_frames_.

## States

A thread is running, stopped by a signal or a debugger, or waiting for one of the
reasons under *WHY A THREAD WAITS*. The time is that since it last had a CPU, as the
scheduler noted it. A loop of short sleeps therefore shows a short time, and so
does a thread that a signal or a debugger has just woken. Time that a hypervisor
took is left out. There is no time for a running thread, for one that waits for
the GIL, since it wakes every 5 ms, or on a kernel without _/proc/PID/sched_.

## Exact stacks

A sleeping thread is read as it sleeps, and its scheduler counts then prove that
it did not run. If all threads sleep, the process is not even traced. Otherwise
those that run are paused, as *profd-safety*(7) describes, and the heading says
for how long.

A running thread cannot be paused under *--nonblocking*, in a recording with that
flag, while gdb or strace traces it, while it blocks SIGURG, or in a long system
call. Without perf events it is paused only if its frames are seen to move. Its
stack is still exact if another thread that keeps still has the GIL. Failing
that, it is marked *unverified* if four readings in a row agree, and left out if
they never do.

## Locks and deadlocks

[[ *Waits for*
:[ *Its owner is*
|  RLock, import lock
:  recorded in the lock
|  *Thread.join*
:  recorded: the thread that is joined
|  the GIL
:  recorded by the interpreter
|  Lock
:  inferred, or unknown
|  a C mutex of glibc
:  inferred from the shape of the memory that the thread sleeps on
|  Event, Condition, Queue, Semaphore, Barrier, Future
:  nobody

A plain Lock does not know who took it. Its owner is taken to be the one thread
that is inside a *with* block on it, or on a Condition around it that the thread
is not waiting on. Failing that, it is the one thread with a frame whose code has
a statement such as _self.lock.acquire()_ above the current line, and no
_release()_ after it. That can be wrong where one thread releases another's lock,
or the statement was skipped. A lock that was taken by a function that has
returned has no known owner.

Threads that wait for each other in a circle are a deadlock, and the exit status
is 3. None of them may have a timeout, and each must have slept through the whole
dump or wait for the GIL. The deadlock is *inferred* if any of its owners is.
Locks between processes, and those of asyncio and gevent, are not followed.

# THE GIL AND THE COLLECTOR

These are recorded for every line, with nothing to turn on.

_gil\_s_
	CPU time while holding the GIL. *--mode gil* counts only this. The rest of a
	line's CPU time ran beside other threads.

_gil\_wait\_s_
	Time asleep, waiting for the GIL. With the musl C library it counts as a
	wait for a lock, and this column and the next are left out.

_gil\_block\_s_
	The same time, charged to the lines that held the GIL meanwhile. Three
	threads that wait a second for one line give it 3 s, and a line that holds
	the GIL while nobody waits gets nothing. *profctl report --sort gil_block_s*
	finds the C call that keeps the GIL while it computes or sleeps.

	Each wait goes to the holder that was sampled nearest to it in time. It goes to
	_[unknown line]_ if there is none within about 50 ms, or if the process has
	subinterpreters with GILs of their own.

_gc\_s_
	CPU time during a garbage collection, charged to the line that set it off
	or to a finalizer that it ran. CPython does not say which thread collects.
	It is taken to be the one with the GIL, so while a finalizer has let go of
	the GIL, other threads count as collecting too. In a free-threaded build it
	is the thread that was seen to stop the others.

A free-threaded build has no GIL columns, unless an extension or an option
has turned the GIL on.

# WHY A THREAD WAITS

_wait\_s_ is all time off the CPU. The system call that a thread sleeps in gives
the reason; the thread is not woken for that.

_sleep\_wait\_s_
	*time.sleep*, a *select* on nothing, or a wait for a signal.

_lock\_wait\_s_
	A lock, condition, queue or *join*; also a file lock or a semaphore.

_socket\_wait\_s_
	A socket, pipe or terminal, directly or through *select*, *poll* or *epoll*.
	An idle event loop waits here, and so does reading a child's output.

_disk\_wait\_s_
	Storage, paging included. A file in the page cache costs system time instead.

_child\_wait\_s_
	The end of a child process.

_cpu\_wait\_s_
	A CPU: the thread was ready to run, but the CPUs were busy or its quota was
	used up. This is the scheduler's own count, charged to the line on which the
	thread has woken or is next seen. History from before this column does not have it.

What these and _gil\_wait\_s_ leave of _wait\_s_ is being stopped, or a call that
says too little, such as *ioctl*(2).

## CPU quotas

A container's CPU limit, or systemd's *CPUQuota=*, gives a cgroup so much CPU time
in each period of, usually, 100 ms. Once that is used up, the cgroup is *throttled*:
none of its threads runs until the next period. The heading then has a line with the
wait for a CPU, the share of periods that were throttled, and the quota in CPUs.

Without that line, a wait for a CPU means that the CPUs were busy, or that the quota
is one that profd cannot see: from inside a pod, it sees only the quota of the
process's own container.

These are the kernel's counts, under cgroup v1 or v2, read once a second. They
are of the whole cgroup, whichever of its processes are recorded or selected.
Periods in which the cgroup did not run are not counted. Of quotas that lie one
above another, the one that throttled most is taken. Over several cgroups,
recordings or hosts, the counts add up and the quota is a mean. JSON also has the
kernel's _throttled\_s_, which adds up over CPUs and not over threads, and so
differs from _cpu\_wait\_s_.

# THREAD NAMES

A thread has the name that *threading* gives it, up to 127 bytes. A new name is
noticed after about a second. The kernel's name stands for a thread that
*threading* did not start, for the main thread until that module is imported,
and for one that ends before profd has looked, which takes up to 70 ms.

# ASYNCIO TASKS

*profctl tasks* shows every unfinished task of a running process. It needs no
recording, only the right to attach, and never stops the process. Tasks in the
same state, on the same lines, are grouped:

```
$ sudo profctl tasks 8597 --tree
Process 8597: python app.py
CPython 3.12.1, 1004 tasks: 1004 waiting

1000 tasks  await Queue.get for at least 2.4 s  Task-2, Task-3, Task-4, ...
    consume (app.py:27)  await queue.get()

main  awaits gather for at least 2.4 s
│   main (app.py:40)  await asyncio.gather(*pages)
└─ 3 tasks  await sleep for 6.4 s, due in 3.6 s  a, b, c
       fetch (app.py:22)  await retry()
       retry (app.py:18)  await asyncio.sleep(10)
```

A task's coroutines are listed outermost first. The task that is running comes
first, with the functions that it has called, so a blocked loop shows its cause.
A busy process moves on while it is read: each task is shown as it was at one
moment, and those that start meanwhile are missed.

*--tree*
	Puts a task below the one that waits for it: directly, or through *gather*,
	*wait*, *wait_for* or a *TaskGroup*. *shield* and *as_completed* are not
	followed. A task that several wait for is listed once. asyncio's own frames
	are left out.

*--watch* _duration_
	How long to watch before answering: 500 ms unless given, a minute at most.

*-s*, *--subprocesses*
	With a pid, its descendants too.

*--full-filenames*
	Whole paths.

*-j*, *--json*
	Every task, ungrouped: _format_, and _processes_ as *Snapshot* in
	*profd-protocol*(7) has them. Each task has its _frames_ in place of _stack_.

## How long

asyncio does not note when an await began. The time is exact for *sleep*, for
*wait* with a timeout and, before 3.12, for *wait_for*, since their timers tell.
Any other is "at least" the longer of two: the time since the loop's thread last
ran, and the time for which *--watch* found the task on the same future at every
look. A task that is busy may have no time at all. Under uvloop only watching
tells.

# ASYNCIO IN RECORDINGS

These are recorded in each process that runs an event loop, asyncio's or uvloop,
with nothing to turn on.

```
profctl report --by task
profctl report --sort await_s
profctl report --sort loop_block_s
```

## The task of a sample

*--by task* groups by the name that a task was given, or else by its coroutine.
A task also goes by its coroutine if it ends before a look has found it, or if
that coroutine's tasks have had more than 32 names. A process has at most 512
names and 512 coroutines; any more are _[other tasks]_.

A task belongs to the windows that it was started in; see *profd-python*(3).

## Awaits

_await\_s_ is the time for which tasks were suspended on a line, their wait for
a turn included. It adds up over tasks: 100 tasks that wait for a second give
100 s. The line is the last one outside asyncio itself, and *--mine* moves the
time out of other libraries too. A task with no Python frames, such as one
compiled by Cython, awaits in _[no Python frame]_.

The figure is an estimate. profd looks at the tasks 20 times a second, at random
moments and without a stop, and takes what it sees to hold until the next look.
Up to 256 tasks are read at every look. Of any more, each look reads about 128
that stand for the rest, different ones each time. With 10,000 tasks, a line on
which only a few wait may then be missing or too high over less than a minute.

Looks use at most a quarter of *--max-overhead*, and come less often if they
must. While the process does not run they stop, once each task has been read.

## Lines that block the loop

A loop is blocked when one callback, or one step of a task from an await to the
next, is seen to last 20 ms or more. It makes no difference whether that is CPU
time, a blocking call, or a wait for the GIL or for a CPU.

_loop\_block\_s_
	The line's time within such stretches.

_longest\_block\_s_
	The most that the line took of one stretch. For a function, a task or with
	*--mine*, it is still that of the worst single line.

A stretch needs two samples, so at 99 Hz some of under 40 ms are missed. So is a
callback that keeps entering contexts with *contextvars.Context.run*.

## Tasks in traces

With *--timeline*, each task has a track of its own, on which its spans continue
across its awaits. Looks then come 100 times a second, and may use half of
*--max-overhead*. A task that lives between two looks, and any beyond about 256
at once, shows only on its thread's track.

# GREENLETS

## gevent

Under gevent each greenlet is a task, and all that is said above of tasks holds
for it: *profctl tasks*, *--by task*, _await\_s_, the lines that block the loop,
which is now the hub, and tracks in traces. *profctl dump* lists the suspended
greenlets after the threads, without variables or native frames.

A thread's stack is that of the running greenlet, starting at the greenlet's own
function. The hub gets the time for which nothing runs, as _socket\_wait\_s_.
These things differ from asyncio:

- A greenlet goes by its _name_ if it was given one, or else by its outermost
  function. The one in which a thread began is _main greenlet_.
- An await is on the last line outside gevent itself. Under gunicorn, a connection
  that waits for its next request awaits in *SocketUnreader.chunk*.
- A greenlet that has not started is not listed. One that is ready to run counts as
  waiting, and its time is only ever "at least" that since its thread last ran.
- Callbacks that run in the hub itself are not counted as blocking it.

## Async SQLAlchemy

SQLAlchemy's async engine runs the ORM in a greenlet while a coroutine waits for
it. profd joins the two stacks, so the ORM's time goes to that task, and with
*--mine* to your line with the *await*. While the task awaits the database, the
ORM's frames are among its coroutines. *tasks* and *dump* show the same.

Samples are joined from a moment after profd has first seen a greenlet in use, and
in up to 4 threads of a process. Heap samples are joined only in its first thread.
A step of a task that blocks the loop is counted anew at each switch.

## Limits

greenlet keeps no list of greenlets, so profd finds them among the blocks of
CPython's allocator, and checks each offset against the live objects. That needs
greenlet 2.0 or later, and fails in a free-threaded build and under
*PYTHONMALLOC=malloc*. No greenlet is then a task, and no sample is joined.
The first search reads the header of every pool, which takes 10 to 40 ms
for a process of 70 MB.

# NATIVE STACKS

With *--native*, each sample copies up to 128 KiB of the thread's C stack. It is
unwound after the thread has gone on, by the tables in each library, so frame
pointers are not needed. C, C++, Rust and Cython frames stand between the Python
ones, for running and sleeping threads:

```
outer (app.py:31)
  call_back (extension.c:34)
    on_item (app.py:23)
      geometry::Grid<double>::refine (shapes.cc:7)
        libblas.so.3+0x2f4a0
```

A line's own time then goes to the native function at the leaf. *--mine* charges
it to your Python line again.

The interpreter's own functions are left out, except for those of a built-in at
the leaf, such as the inside of *sorted*, where the interpreter has symbols. A
thread that runs no Python has its frames under _[no Python frame]_.

## Names

A frame has the best name that there is:

. With DWARF: function, file and line, and a frame for each inlined function.
. With a symbol: the function and its library.
. Otherwise the library, and the offset in it at which the function starts.

C++ and Rust names are demangled, without parameters. A Cython function has its
name in the source. It has the line of the .pyx file if it was compiled with *-g*
and the generated C is still where it was.

A separate debug file is looked for by build id under /usr/lib/debug/.build-id,
and by its link beside the library, in .debug there, and under /usr/lib/debug.
These paths are inside the process's own root, and are opened with its user and
primary group. The file's build id or checksum must match. Nothing is
downloaded. A file with over 256 MiB of DWARF, or past 512 MiB for a recording,
gives only its symbols.

## When unwinding fails

The sample keeps its Python frames and is counted in _failed\_unwinds_. Native
frames that were found before the failure follow _[native frames lost]_. The
causes are:

- Assembly or generated code with neither tables nor a frame pointer, such as
  some BLAS kernels and CPython's JIT.
- A stack deeper than the copy: before 3.11, some 250 Python calls.
- A running thread that is read without a stop: under *--nonblocking*, while it
  blocks signals, and while it is in the kernel. It is unwound only if two
  samples in a row find it at the same depth, as in a long-running function.

# CALL TREES

*profctl tree* [_TARGET_] prints who calls whom. TOTAL includes callees, OWN does
not, and SHARE is of everything recorded, or of what *--endpoint* selects. Names are qualified, as in _Cart.total_.

```
$ profctl tree
 SHARE   TOTAL     OWN  FUNCTION                  WHERE
100.0%  8.000s       -  <module>                  shop.py:1
100.0%  8.000s       -  └ serve                   shop.py:11
 87.5%  7.000s  5.000s    ├ Cart.total            shop.py:4
 25.0%  2.000s  2.000s    │ └ JSONEncoder.encode  json/encoder.py:183
 12.5%  1.000s  1.000s    └ grow                  shop.py:8
```

*--inverted*
	Starts at the functions that take time themselves, with their callers below.
	OWN and TOTAL stay those of the top function, when called through that chain.
	Recursion counts once.

*--prune-nodes* _percent_, *--depth* _n_
	Adds up siblings under this share in one row, by default 1%, and stops after
	_n_ levels.

*--exclude* _glob_, *--include* _glob_, *--mine*
	Fold modules away: their callees move up to the caller that stays. Their own
	time shows as _[filtered out]_ or, with *--mine*, as the caller's.

*--mode*, *--column*
	Weigh by wall time, the GIL, or any column that adds up, such as _alloc_.

*--by*
	A row for each line or file, or a root for each thread, task or process.

JSON has the same rows, unpruned by default, each with its _depth_ and two amounts
such as _cpu\_s_ and _cpu\_total\_s_. A row of small siblings has _pruned_, their number.

# TRACES

With *profd attach --timeline*, profd notes when each thread's lines change, when it
starts and stops waiting, and when it ends. Sleepers are then looked at as often as
running threads, until they have slept for 200 ms. The order is kept for as long as
history has single seconds; see *profd.conf*(5).

*profctl tree --trace* prints each call with its start, end
and elapsed time, and how much of that it waited. It shows the 200 longest; see
*--limit*. *profctl export -f chrometrace* writes them all for Perfetto, with memory
as a counter, and *profctl record -f chrometrace* does both steps.

Times are to the sampling interval; raise *--rate* for finer traces. A shorter call may
be missed, and calls from one line with no sample between them are one span. Spans end at a gap in the recording
and at the edges of the selected time.

Each thread and each asyncio task has a track. A task's calls start at its coroutine
and go on across its awaits; its thread shows it only while it runs. A named window
lies around the calls that were made in it, also in a task that was started in it.
A call that crosses one of its edges by more than 25 ms is cut in two there.

All processes are on the wall clock, so files from several hosts line up after
*profctl merge* as well as the hosts' clocks agree.

JSON rows have _pid_, _tid_, _thread_, _depth_, _start\_ns_, _end\_ns_, _elapsed\_s_,
_wait\_s_, and either _window_ or _function_, _file_ and _line_. A task's also have
_task_, _task\_name_, _task\_id_ and _await\_s_.

# SEE ALSO

*profctl*(1), *profd-python*(3), *profd.conf*(5), *profd-formats*(7),
*profd-protocol*(7), *profd-recipes*(7), *profd-safety*(7), *profd*(8)
