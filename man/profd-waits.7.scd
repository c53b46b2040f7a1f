profd-waits(7)

# NAME

profd-waits - native stacks, the GIL, and who waits for whom

# SYNOPSIS

```
sudo profd attach 8597 --native --timeline
profctl top --mode wall
profctl report --mode gil
profctl export -o native.svg
```

# THE GIL AND THE COLLECTOR

These are recorded for every line, with nothing to turn on.

_gil\_s_
	CPU time while holding the GIL. *--mode gil* counts only this. The rest of a
	line's CPU time ran beside other threads.

_gil\_wait\_s_
	Time asleep, waiting for the GIL. With the musl C library it counts as a
	wait for a lock.

_gc\_s_
	CPU time during a garbage collection, charged to the line that set it off
	or to a finalizer that it ran. CPython does not say which thread collects.
	It is taken to be the one with the GIL, so while a finalizer has let go of
	the GIL, other threads count as collecting too. In a free-threaded build it
	is the thread that was seen to stop the others.

A free-threaded build has neither GIL column, unless an extension or an option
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

What these and _gil\_wait\_s_ leave of _wait\_s_ is waiting for a CPU, being
stopped, or a call that says too little, such as *ioctl*(2).

# THREAD NAMES

A thread has the name that *threading* gives it, up to 127 bytes. A new name is
noticed within a second of running. The kernel's name stands for a thread that
*threading* did not start, for the main thread until that module is imported,
and for one that ends before profd has looked, which takes up to 70 ms.

# GREENLETS

Under gevent a thread's stack is that of the running greenlet, starting at the
greenlet's own function. Its lines get the CPU time. The hub gets the time for
which nothing runs, as _socket\_wait\_s_. Suspended greenlets are not shown.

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
  blocks signals, and during a long system call.

# THE ORDER OF SAMPLES

With *--timeline*, profd notes when each thread's lines change, when it starts
and stops waiting, and when it ends. Each moment is known to one sampling
interval, so a shorter call may be missed; raise *--rate* for finer traces.
Sleepers are then looked at as often as running threads, until they have slept
for 200 ms.

The order is kept for as long as history has single seconds; see
*profd.conf*(5).

# SEE ALSO

*profctl*(1), *profd*(8), *profd-formats*(7), *profd-safety*(7)
