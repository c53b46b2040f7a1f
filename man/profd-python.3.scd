profd-python(3)

# NAME

profd-python - let a Python program name its own work for profd

# SYNOPSIS

```
import profd

with profd.window("step-7"):
    train()
    with profd.skip():
        save_checkpoint()
profd.mark("epoch done")

@profd.window("checkout")
async def checkout(request): ...
```

```
profctl report --by window --sort p99
profctl report --window 'step-*'
```

# DESCRIPTION

The module is optional, and one typed file that needs only the standard library of
CPython 3.8 or later. It is installed for the system's Python or, under a prefix
that it does not search, in _share/profd/python_. For a virtual
environment, copy _packaging/profd.py_ from the source.

*window*(_name_)
	Names what the calling thread, asyncio task or greenlet does, for *--window* and
	*--by window*; see *WINDOWS* in *profctl*(1). Tasks that are started inside it, and those that they start,
	belong to it for as long as it is open. Other tasks, threads and child
	processes do not. Opened outside any task, it covers the whole thread, with an
	event loop or gevent's hub that runs in it. Greenlets do not inherit windows.

	Tasks inherit their 8 innermost windows through a context variable. One that
	sets a context variable, or starts after its parent has set one inside the
	window, is inside only once profd has looked at it: after about 50 ms, and
	perhaps never among more than 256 tasks.

*skip*()
	Charges what the calling thread or task does to the one row *[skipped]*, so
	totals stay whole. Tasks do not inherit it.

*mark*(_name_="mark")
	Notes the present moment in the recording. As a decorator, it does so at the
	start of each call. If the caller's source cannot be read,
	*@profd.mark("name")* also sets one when the function is defined.

*window* and *skip* are context managers. All three decorate plain and async
functions, but do not follow a generator's later steps. Without parentheses a
decorator takes the function's name. A name is cut to 127 bytes, and its control
characters become spaces.

# BEHAVIOUR

A call writes to the socket (*PROFD_SOCKET*, or else _/run/profd/profd.sock_ and that of
the user's own daemon) and does not
wait for an answer. It never raises, blocks or starts a thread. On a busy machine a
window costs the program 40 to 300 µs, and the daemon about as much: the less, the faster they come.

Each edge carries the program's own time, so lengths are exact, and samples go to the
right window even if it lasts under a millisecond. Only the heap and touched pages go by when
the daemon hears of an edge, which matters for windows of a few milliseconds.

With no daemon, or in a process that is not recorded, calls do nothing, and at most
one a second tries again (twenty for marks). Windows that are open when recording begins, or when the
daemon restarts, are taken up at the next such call. Windows close when the process
exits, execs or loses its connection.

If the daemon is frozen or falls behind, up to 10,000 windows wait in the module for a
later call. They are then counted, but may have missed their samples. Further ones are dropped.
*profctl* says how many there were of each. If even a closing finds no room, the module hangs up for a second; that
doubles each time, up to 30 s. *profd*(8) has the limits on marks and windows.

A program that exits within a second of closing a window waits until the daemon has counted it:
usually some milliseconds, and never over half a second.

# SEE ALSO

*profctl*(1), *profd-protocol*(7), *profd*(8)
