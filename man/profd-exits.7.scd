profd-exits(7)

# NAME

profd-exits - why a process died, and where its threads were

# DESCRIPTION

When a recorded Python process is killed, exits with a status other than 0 or hits
gunicorn's timeout, profd keeps a record of its last moment. This needs no setting.

```
$ profctl exits web
03:12:44  pid 8604 was OOM-killed at its cgroup's limit of 512M
  command   gunicorn app:app
  lived     41 min, last seen with 498M resident
  serving   GET /export/<name>
  grew      in its last 7.2 s, by the sampled heap
               402M  export (app.py:31)       rows = list(cursor)
  thread    8604 MainThread [GET /export/<name>] was here at that moment
              export (app.py:31)              rows = list(cursor)
              Flask.dispatch_request (flask/app.py:1799)
              … 12 more
```

*profctl exits* shows the latest five, or as many as *--limit* says. It takes a recording, a
pid or a saved file, and *--since*, *--until*, *--at* and *--last*. Without a target it looks
in every recording that you may see. *status*, *history* and *timeline* give the cause in the
same words. The fleet does not get these records.

# CAUSES

*was OOM-killed*
	The kernel chose this very process for lack of memory. The limit is that of its
	cgroup, or of the one above it that had least room. If the cgroup was not at its
	limit, as when the whole machine ran short, the record says how much was in use.

*hit gunicorn's timeout*
	gunicorn's master sent its worker SIGABRT. The worker turns that into an exit, with
	status 1 or 0. One that is stuck in native code cannot, and gets SIGKILL later.

*was killed by* _signal_
	With the sender: another process by name, pid and user, the process itself, or the
	kernel. A signal that a handler raises again, as *faulthandler* does, keeps its
	first sender.

*exited with status* _n_
	If the process had handled a signal such as SIGTERM within its last 10 seconds,
	that is named too. profd does not see the exception that ended a program.

# STACKS

Stacks are those of the *fatal moment*: when the signal came that led to the end, or else the
end itself. For a timeout that is the SIGABRT, so the stack shows the work that took too long.

A thread that _was here at that moment_ was sampled as the signal reached it. Any other stack is
the last that was sampled, and is shown with its age. A thread that was seen to wait has the age
of the last look that found it still waiting, however long the wait was. A thread that ends the
process with an exit status has usually moved on from its last sample.

The thread that caused the signal comes first, then those that served an endpoint; see
*profd-requests*(7). Of an event loop, only the task or greenlet that was running is shown. Of
more than 32 threads, those with equal stacks are shown once, and a record holds 32 stacks.
The frames of libraries are folded beyond the first 8, and where they only led a request to its
view; *--depth 0* shows all.

# GROWTH

A record has up to five lines that grew by 1M or more in the last 5 to 10 seconds. With
*--heap* that is what each line allocated, less what was freed of its blocks. Otherwise it is the
pages that each line touched for the first time, which may have been freed since. See
*profd-memory*(7).

# WHAT EACH TRIGGER KNOWS

With BPF, which is the default, all of the above is known. See *TRIGGERS* in *profd*(8).
Without it, profd says what it does not know:

- A process that is held shows its signals, their senders and its exact stacks, but not
  who sent SIGKILL. For any other, the sender is _unknown_ and the stacks have an age.
- Unless the worker is held, gunicorn's timeout shows as an exit status or as SIGKILL, and
  not at all if the worker exits with 0.
- A SIGKILL is never called an OOM kill. If the cgroup had one since profd last saw the
  process alive, the record says _perhaps for lack of memory_, and gives the limit.
- Before Linux 6.15, a parent may collect the status first. *exits* counts such ends as unknown.
- The trigger *timer* measures no pages, so only *--heap* gives growth.

A process has no record if it ended before its sampling began, while it ran a program
other than Python, or while the recording was paused or being restarted.

# CRASH LOOPS

Records last as long as any history does. Each minute, the first 10 deaths of each cause keep
their stacks and growth, and later ones only their cause. Each rolled-up piece of history keeps
10 records with the same cause, status and signal: the first, and the latest ones with stacks.
The rest are counted as _left out_, so one kind of death never crowds out another.

# JSON

*exits --json* has _format_, _notes_, the counts _left\_out_ and _unknown_, and _rows_, latest
first. A member that is not known is absent.

_time\_ns_, _pid_, _start\_ns_, _command_, _recording_, _host_
	When the process ended, and which it was.

_cause_, _description_
	_oom_, _gunicorn\_timeout_, _signal_, _status_ or _unknown_; and the same in words.

_status_, _signal_, _signal\_name_, _sender_
	With a _status_, the signal is one that the process handled. The sender's _kind_ is
	_process_ (with _pid_, _uid_ and _name_), _itself_, _kernel_ or _unknown_.

_limit\_bytes_, _used\_bytes_, _near\_oom_, _max\_rss\_bytes_
	The cgroup around an OOM kill; whether that may have been this process's; and the most
	that the process was seen to hold in its last second.

_threads_, _unlisted\_threads_, _endpoints_
	Each thread has _tid_, _thread\_name_, _raised_, any _endpoint_ and _task_, and a _stack_
	of _file_, _line_ and _function_, root first. With a stack come _current_ (it is that
	of the fatal moment), _age\_s_, _asleep_ and _slept\_s_. _alike_ counts further threads
	with that stack.

_growth_
	Its _measure_ is _heap_ or _touched_. It has _duration\_s_, and _lines_ with _bytes_.

_left\_out_
	How many more ended like this one, and have no row.

# SEE ALSO

*profctl*(1), *profd-memory*(7), *profd-recipes*(7), *profd-requests*(7), *profd*(8)
