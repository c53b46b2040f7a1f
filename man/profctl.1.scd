profctl(1)

# NAME

profctl - show where a running Python program spends time and memory

# SYNOPSIS

*profctl* _command_ [_target_] [_flags_]

# DESCRIPTION

*profctl* reads what *profd*(8) records, or a saved file. It never touches the
process, and only *record*, *dump*, *tasks*, *census*, *holders* and *memory*
need the right to attach.
Root and the group _profd_ see every recording; other users see those of their own
processes and those that they started through sudo. *profd-recipes*(7) shows the
commands at work.

A _target_ is a pid, a recording's name or a saved file. Leave it out when there
is one recording or one live one, or none is live and *profd run* made the latest.
In a view or export, a pid means that process
and its descendants, also after they have exited, with up to five other programs,
such as shells, between two Pythons. A
word is a file if it holds a slash, ends in _.profd_ or names a file that
*profctl export* saved; *-* is standard input. A tracemalloc dump, or a folder of
them, is a _target_ too; see *profd-memory*(7).

Data goes to standard output and notes to standard error. Output is UTF-8.
Control characters and undecodable bytes in names are shown as escapes.

# COMMANDS

*profctl ps*
	Lists this host's Python processes, with their CPU use over a quarter of a
	second, and names the recording, pod and container of each. It needs no
	daemon. Without root,
	another user's process is recognised only by its name.

*profctl status* [_target_]
	Shows every recording, or one: its state, its trigger and why the process is
	not held (see *TRIGGERS* in *profd*(8)), the rate asked for and
	the rate now, cost, lost samples by reason, restarts, the latest gaps,
	the last process that ended badly, and notes.

*profctl top* [_target_]
	Shows the hottest lines of the last 60 seconds as rates, and updates every
	second; see *KEYS*. For an ended recording or a file, that is the last 60
	seconds of the data. If the daemon stops or hangs, *top* keeps the screen and carries
	on when it is back. In a pipe, it prints one frame. It suggests *--heap* when
	memory keeps rising, and *profctl memory* when it grows and the heap does not.

*profctl report* [_target_]
	Prints the 25 hottest lines of the whole recording. A narrow terminal gets
	fewer columns; a pipe gets them all. If there is little or nothing to show,
	a note says why.

*profctl annotate* [_target_] [_file_]
	Prints a source file with the columns beside it. _file_ is the end of a
	path, a glob, or the path of your own copy. Without it, prints the sampled
	parts of the five hottest files. See *SOURCE FILES*.

*profctl tree* [_target_]
	Prints the call tree, top-down or *--inverted*, or with *--trace* each call
	in order of time; see *profd-waits*(7). Three or more library frames that each pass at
	least 90% on to the next, as servers and middleware do, are folded into one row, and
	their other calls hang below that row. A template has a row for each line. *--unfold* and *--json* have every frame.

*profctl slow* [_target_] [*--open* _id_|_n_]
	Lists the slowest single requests and tasks; see *SLOW REQUESTS*.

*profctl timeline* [_target_]
	Charts CPU and GPU use and the highest memory and heap of each minute, with marks,
	the three windows that were open longest, worker events and gaps. *--line* or *--endpoint* narrows it, and
	*--by endpoint* lists the five busiest endpoints of each minute in place of the chart.
	Past three hours a line stands for longer; *--slot* sets its length. *~* marks an average over a longer, rolled-up chunk.

*profctl diff* _before_ _after_, *profctl diff* [_target_] *--mark* _name_
	Shows what changed; see *COMPARING*.

*profctl leaks* [_target_], *profctl peak* [_target_], *profctl growth* [_target_]
	With *--heap*: the lines that leak; the heap at its highest; the tracebacks
	that grew between two times. See *profd-memory*(7).

*profctl dump* [_target_]
	Shows every thread's stack and state now, with lock owners and deadlocks. It
	takes the flags of *py-spy dump* and needs no recording; see *profd-waits*(7).

*profctl tasks* [_target_] [*--tree*] [*--watch* _duration_]
	Shows every asyncio task or greenlet now, with its coroutines, what it awaits and for how
	long. It needs no recording; see *profd-waits*(7).

*profctl census* [_target_]
	Counts a running process's objects and their bytes by type, with the change
	since the last census. It needs no recording; see *profd-memory*(7).

*profctl holders* [_target_]
	Lists the variables and attributes that keep a running process's objects, with
	what each retains. *--type* _name_ counts one type. See *profd-memory*(7).

*profctl memory* [_target_]
	Divides the memory of a running process or service into objects, what allocators
	hold, pages unshared since a fork and the rest, and names the cause. It needs no
	recording; see *profd-memory*(7).

*profctl exits* [_target_]
	Lists the processes that ended badly, with the cause, each thread's last stack, the
	endpoints in flight and the lines that had just grown. See *profd-exits*(7).

*profctl merge* _target_... *-o* _file_
	Joins saved files and recordings from any hosts, and adds them to _file_ if
	it exists. Data that is given twice counts once, as the coarser copy.
	Each process keeps its host's name and its labels, for *--by*. Processes
	with equal pids stay apart by their start times. Rates are the
	sum over hosts. On an error _file_ stays as it was.

*profctl record* *--pid* _pid_ | *--* _command_...
	Samples and writes a file; see *RECORD*.

*profctl export* [_target_]
	Writes a file; see *FORMATS*. The file appears whole or not at all. A device
	or FIFO is written to, not replaced.

*profctl history* [_target_]
	Lists the time that each recording covers and in what detail, with its gaps,
	marks and windows. *--json* has _format_ and _recordings_, each with the
	_detail_, _marks_ and _windows_ of *profd-protocol*(7).

*profctl mark* [_target_] _name_
	Notes the present moment, such as a deploy. Its two sides are never merged. A
	lone word that is a recording's name or pid is refused, here and for *window*.

*profctl window* start|stop [_target_] _id_++
*profctl window* [_target_] _id_ *--* _cmd_...
	Names a stretch of time for *--window*. Windows may nest and overlap, and
	an _id_ may be used again. The second form holds one open while _cmd_ runs
	and exits as _cmd_ does, or with 1 if only profctl failed. A program can
	open its own; see *profd-python*(3). On closing, for that one opening:

	*--location* _dir_ writes the pstats file
	_dir_/profile/_YYYY-MM-DD\_HH\_MM\_SS_-_id_, in local time. A slash in _id_
	becomes *\_*, and a second file of that name gets *.2*.

	*--copy-command* _cmd_ then has the shell run _cmd_, as you, with the file
	as *$1*. If _cmd_ does not use *$1*, the file is its last argument.

	*--log* prints the functions by cumulative time.

*profctl reset* [_target_]
	Deletes a recording's samples and frees their space. Recording goes on. Without a
	_target_, or with the pid of only one of the recording's processes, it asks first on a
	terminal and is refused elsewhere.

*profctl push* [_target_] *--to* _url_
	Sends history to ClickHouse, for *--fleet*. See *profd-fleet*(7).

*profctl serve*
	Offers a page to explore all of history, pprof profiles and Prometheus metrics over
	HTTP; see *profd-page*(7) and *profd-fleet*(7).

# FLAGS

*profctl* _command_ *--help* lists those that a command takes, with examples.
*profctl --version* prints the version.

*-p*, *--pid* _pid_
	This process and its descendants, in the recording that holds or held it.

*--unit* _name_
	The recording of this systemd unit.

*--container* _name_|_id_, *--pod* [_namespace_/]_name_
	The recording of this container or pod, also once it is gone. Give both for one
	container of a pod. See *profd-containers*(7).

*--since* _time_, *--until* _time_
	Only from, or up to, then. See *TIMES*.

*--at* _time_
	Only the second, minute or day that _time_ names.

*--last* _duration_
	Only the end of the recording, or what comes before *--until*: _30s_, _5m_,
	_1h30m_.

*--window* _glob_
	Only the samples that fell in a window whose name is, or fits, _glob_, however
	coarse the history has become. Memory is the whole process's, and lost samples are a
	share of those around it. See *WINDOWS*.

*--by* line|function|file|stack|opcode|thread|task|endpoint|window|process|host|label:_key_
	What a row is; the default is line. *-F*, *--function* and *-t*, *--threads*
	are short for two of them. A line includes any lambda or comprehension
	on it. A stack is a line with its chain of callers.
	asyncio tasks and greenlets go by their given name, or else by their function.
	An endpoint is the route, view or queued task that was being served; see
	*profd-requests*(7). Its rows show CPU time, waiting and awaiting side by side, and all else
	is in _[no endpoint]_. Sorted by a kind of waiting, that row is mostly idle threads, so
	it comes last and has no share. *timeline*, *growth* and *leaks* take *--by endpoint* alone.

*--sort* _column_
	Largest first. The unit may be left off: _cpu_ for _cpu\_s_. A column of
	the heap, of tasks or of the GPU brings its fellows onto the screen.

*--limit* _n_
	At most _n_ rows; 0 for all. JSON has all by default.

*--mode* cpu|wall|gil
	_wall_ counts waiting as well as CPU time, and _gil_ only the CPU time in
	which the GIL was held. *-i*, *--idle* and *-g*, *--gil* are short for them.
	With *--by endpoint* or *--endpoint*, what a request awaits counts as its waiting
	too; see *profd-requests*(7).

*--mine*
	Charges the time and memory of the standard library, installed packages and
	native frames to your line that called them. A stack with none of your code becomes
	_[library code]_. If your program is itself installed as a package, say
	which code is yours with *--include*.

	A launcher that was installed with a package, such as _bin/gunicorn_, is not your
	code. A middleware of yours is charged with what it does itself, but not with
	what follows its call of the next one. Library work for a request that has no line of
	yours, as in a generic view, goes to a row named after the endpoint: _[GET /orders/]_.

*--include* _glob_, *--exclude* _glob_
	Only, or not, the code that matches. The glob is tried on the function's
	name, the path of its file or native library, and each end of that path that
	follows a slash. Both
	may repeat. Time in code that is left out still counts in its callers'
	totals; exported stacks show it as _[filtered out]_. With *--mine* it
	becomes the caller's own.

*--endpoint* _glob_
	Only what was done for these endpoints. It may repeat. The method may be left out, and
	so may the modules of a view or task: _'/orders/\*'_, _'POST \*'_, _send\_mail_. Brackets
	also stand for themselves, and _'[no endpoint]'_ selects the rest. A glob that matches
	nothing gets a note that lists the endpoints.

*--thread* _id_|_glob_
	Only this thread, by id or by name; see *THREAD NAMES* in *profd-waits*(7).
	It may repeat.

	The heading, a note and the page name every filter. Memory and the size of the heap
	belong to whole processes, so beside a filter or a window they are called _unfiltered_.

*-j*, *--json*
	See *JSON* in *profd-formats*(7).

*-f*, *--format* _format_
	By default the suffix of *--output* decides, and with neither it is pstats.

*-o*, *--output* _file_
	*-* is standard output. Without it, *export* makes up a name in the current
	folder and prints it.

*--column* _column_
	For *export* and *tree*, weighs stacks by this column, such as _touched_ or _wait_, in
	place of CPU time.

*--prune-nodes* _percent_, *--prune-edges* _percent_
	For _dot_, leaves out functions and calls under these shares; by default
	0.1% and 0.01%. *tree* takes the first, where it is 1%.

*--depth* _n_
	At most _n_ levels of a tree, or frames of a stack; 0 for all.

*--unfold*, *--open* _id_|_n_
	See *profctl tree*, and *SLOW REQUESTS*.

*--every* _duration_, *--baseline*, *--imports*
	Repeats *growth*, *census* or an export for tracemalloc; see *profd-memory*(7).

*--python* _version_
	The CPython that is to load an export for tracemalloc.

*--slot* _duration_|_n_
	What a line of *timeline* stands for; at least _1s_. Of a folder of tracemalloc
	dumps, the one to read.

*--line* _file_:_line_
	For *timeline*, the CPU time and heap of this line and what it calls. _file_
	is the end of a path. The line's own highest heap is exact for each slot; that
	of its callees is seen at the end of each chunk and at the process's peak.

*--mark* _name_, *--per* second|run|window, *--fail-above* _percent_
	See *COMPARING*.

*--fleet* _url_, *--label* _key_=_value_, *--partial*, *--credentials* _file_, *--ca-file* _file_
	Asks the ClickHouse that many hosts push to, in place of the daemon. See
	*profd-fleet*(7).

*--socket* _path_
	The daemon's socket.

*-h*, *--help*
	Describes the command.

# TIMES

|[ _03:12_, _03:12:44_, _3pm_, _noon_
:< the latest one; in an ended recording or a file, the one in it or nearest to it
|  _yesterday_, _today 14:00_, _monday_
:  a day, with or without a time
|  _2024-05-01 03:12_, _2024-05-01T03:12:44Z_, _1 May 2024_
:  a date, with or without a time
|  _03:12 UTC_, _03:12+05:30_, _03:12 Europe/Paris_
:  in another zone than *TZ*
|  _2 hours ago_, _5 min ago_, _-5m_, _now_
:  from the present
|  _@1714533164_
:  Unix seconds

After a *--since* with a time of day, an *--until* without a date is the next such
time. These are refused with the reason: two times that are probably the wrong way
round, as they reach past midnight and 20 hours or into the future; a time that daylight saving repeated or
skipped, _03/04_, and a zone such as _IST_ that has several meanings.

Data comes in chunks of about a second, which are rolled up with age. A chunk is
taken whole by the range that holds its middle, so ranges that meet never count
one twice. *--at* shows the chunk around a moment, however long it is. The
heading gives the time really covered, and notes give the gaps. A range without
data is an error that says when something was recorded.

# COMPARING

A side of *diff* is a _target_, or a part of one:

|[ _web@step-7_
:< the windows of that name, or that fit a glob
|  _web@03:12_
:  as *--at*
|  _web@02:00..03:00_, _web@deploy.._
:  between two times or marks; either may be left out

*--mark* _name_ compares the two sides of the latest mark of that name, back to
the previous one. *--since* and *--until* bound them, or *--last* gives the length
of each.

Two _whole runs_ are compared by their totals and their elapsed time. A whole run is a
job that was recorded from its start until it exited, as by *profd run* or *profctl
record*, and was not killed. Anything else is compared per recorded second. *--per
second* or *--per run* chooses for itself; a server that you ran for a load test wants
the first, or *--per window* (see *WINDOWS*).

The column is that of *--sort*. Live bytes, maxima, means and
ratios are compared as they stand. Rows are functions, or with
*--by* lines, files, endpoints or windows. A function is matched by its name and file, and a line by
its distance from the function's start. Two files match if their paths end alike
and no process ran both, so the release folder may change.

NOISE is the largest difference that chance explains: at least 3 standard errors,
and more with many rows. The standard error is the larger of what the number of
samples allows and how much the rate varied from chunk to chunk. Record for longer
to see smaller changes. Only rows beyond noise are listed, unless *--limit* is
given. More traffic or a busier machine is a change too; and in a process that is
always busy, one function can only gain what others lose.

The elapsed and CPU time of a run are measured, not sampled, so their NOISE is a fixed
100 ms. That of the elapsed time also has whatever more the longer run waited for a CPU,
or for no known reason, so a busy machine fails no gate. One run cannot tell how much runs vary on your machine: allow for that in the
limit.

When the total moved and the rows do not account for it, a second table names the
functions under which it moved, counting their callees. When a run's elapsed time moved
and its CPU time did not, that table shows wall time, which includes waiting.

*-o* _file.svg_ also writes a flame graph in which red grew and blue shrank.

*--fail-above* _10%_ makes *diff* a gate for scripts, which exits with:

|[ 3
:< The total, the elapsed time, or a row that is at least 1% of the total rose beyond noise and by more than 10%.
|  0
:  Such a rise is ruled out: within 2 standard errors, nothing gained 10% of the total.
|  4
:  The data can tell neither, and a note says how long to record.

Unless *--per* is given, a gate that finds no rise also exits with 4 when only one side
is a whole run, or when only the later run failed.

# SLOW REQUESTS

*profctl slow* lists the 10 slowest web requests and queued tasks that ended in the
selected time. That time is exact, however coarse the history has become. Below each
request are the lines of yours that took at least a tenth of it, with what the library code
that they called took, and whether that was mostly CPU time, waiting or awaiting. Waiting
includes that for a CPU or the GIL. Where there
is no line of yours, the library's own line stands in.

*--open* _id_ shows one request with all its lines and as a tree, and *--open 1* the first
of the list. An _id_ stays the same under any filter, in a saved file and in a fleet.
*--mine*, *--include*, *--exclude*, *--depth* and *--unfold* shape the tree.

A request lasts from the first sample that saw it to the last, so it took longer
than TOOK, but no longer than UP TO. One that was seen for less
than 50 ms is not kept. _cut short_ means that its process or the recording ended first,
and _start not seen_ that it may have been running when profd began to watch.

Of each minute, history keeps the 10 slowest requests and the slowest one of each of
the 10 slowest endpoints, each with up to 32 stacks, for as long as it keeps anything. The
list is therefore no count, and gives no percentile. For those, open a window around each
request; see *WINDOWS*. *profd-requests*(7) says which frameworks are known.

# WINDOWS

A program can open a window around each request (see *profd-python*(3)), thousands of times
a second. Every opening is counted and timed, for as long as history keeps anything.

*--by window* has a row for each name. A sample counts in every window that it fell in, so
nested ones add up to more than the total. *--sort* takes its columns too. With *--window*, only the names that fit have rows.

|[ _count_ (COUNT)
:< the openings that closed in the selected time
|  _cpu\_each\_s_ (CPU/EACH)
:  the mean CPU time of one, from the samples
|  _wall\_each\_s_ (WALL/EACH), _max\_s_ (MAX)
:  the mean and the longest length, measured
|  _p50\_s_ (P50), _p99\_s_ (P99)
:  the lengths that half and 99% of them do not exceed, to within 1.6%

With *--window*, the duration is the time that one was open. Only the latest 10,000 openings
are listed with their times, in *history*, JSON and traces. Before those, openings that
overlapped are laid end to end, so the duration can be too long.

A recording takes 10,000 names an hour from its programs, and as many from *profctl window*.
Further ones become _[other windows]_, and a note says so. A window on a recording of several
users is counted in the part of one of them; the others see its samples without a count.

*diff --per window* divides by the number of openings, so more traffic is no change and a
slower request is. It compares the windows that *--window* or the side names, or else all.
Several names are weighed to the same mix on both sides. _[elapsed]_ is the mean length; a
name that closed at least 10 times on each side is also judged alone. Time that openings waited
longer for a CPU or the GIL counts as noise. Beside *--window*, a side such as
_web@load-1_ stands for the time in which that window was open.

# RECORD

*record* takes the flags of *py-spy record*, which *profctl record --help* lists.
It starts the daemon if need be, and so needs the right to attach. It stops after
*-d*, at Ctrl-C or when the process exits, and then writes the file; a command that
still runs gets SIGTERM. The samples stay in the store as an ended recording.

If the process is recorded already, *record* reads that recording and leaves it
as it is, rate included. A command cannot be started from inside a recording.

Paths are always whole. *--nolineno* acts as *-F*, and of *-F*, *-t* and *-s* only the first shapes the stacks; a note says so
each time. _chrometrace_ switches *--timeline* on; a recording that runs already
must have it.

# COLUMNS

Numbers are the row's own unless they say total. In *top* a time is a percentage
of one core, and an amount whose heading ends in _/s_ is per second. SHARE is a
row's part of the sorted column, before any filter or, with *--endpoint*, of what is
selected. A column that was not measured
is absent. *profctl report --help* lists them all.

_cpu\_s_ (CPU)
	The sum of _python\_s_ (PY: bytecode and its runtime), _native\_s_ (NAT: C
	code called from the line, built-ins included), _system\_s_ (SYS: the
	kernel) and _unsplit\_s_ (UNSPLIT: time in user mode that found no line).

_cpu\_total\_s_ (TOTAL)
	With callees. Recursion counts once.

_wait\_s_ (WAIT)
	Time off the CPU, summed over threads.

_wall\_s_ (WALL), _wall\_total\_s_ (TOTAL)
	CPU time plus waiting, under *--mode wall*.

_utilization_ (UTIL), _core\_utilization_ (CORES)
	CPU time over wall time; the same as a share of all cores.

_gil\_s_ (GIL), _gc\_s_ (GC)
	CPU time while holding the GIL, and while collecting garbage.

_gil\_wait\_s_, _sleep\_wait\_s_, _lock\_wait\_s_, _socket\_wait\_s_, _disk\_wait\_s_, _child\_wait\_s_, _cpu\_wait\_s_
	The parts of _wait\_s_ whose reason is known. WHY names a row's main one.

_gil\_block\_s_ (GILBLOCK)
	Time that other threads waited for the GIL while this line held it.

_await\_s_ (AWAIT)
	Time that tasks or greenlets were suspended here, summed over tasks. *top* shows it
	as AWAITING, the mean number of them.

_loop\_block\_s_, _loop\_block\_share_ (BLOCKING), _longest\_block\_s_ (LONGEST)
	Time that the line held up an event loop; that as a part of the time of the loops that
	it held up, each weighted by how long; and its longest stretch. From 1% or 100 ms the row is marked BLOCKS, and a note
	names your line that made the call.

_alloc\_bytes_ (ALLOC), _freed\_bytes_, _growth\_bytes_ (GROWTH), _copy\_bytes_ (COPY)
	With *--heap*, and like all its columns estimated: bytes allocated here; those
	of them that were freed, wherever; the difference; bytes copied.
	_alloc\_bytes\_per\_s_ and _growth\_bytes\_per\_s_ are over the time in which
	the heap was sampled. _native\_alloc\_share_ (NATIVE) is the part that did not
	go through CPython's allocators.

_live\_bytes_ (LIVE), _max\_live\_bytes_ (MAXLIVE), _at\_peak\_bytes_ (ATPEAK)
	Bytes in use at the end of the range, which is none for a process that
	exited before the others; the most that one line had in one process; and bytes in use at each
	process's peak. *--mine* has no MAXLIVE once it moves a library's blocks. A
	line that *profctl leaks* would name is marked LEAK; on its screen, *top* judges
	that over the last hour. A fleet's rows have no such marks.

_gpu\_s_ (GPU), _gpu\_bytes_ (GPUMEM), _max\_gpu\_bytes_ (GPUMAX)
	GPU time, and the process's mean and highest GPU memory while it was here. See
	*profd-gpu*(7).

_gil\_total\_s_, _await\_total\_s_, _alloc\_total\_bytes_, _live\_total\_bytes_, _at\_peak\_total\_bytes_, _gpu\_total\_s_ (TOTAL)
	The same with callees.

_touched\_bytes_ (TOUCHED)
	Pages first touched. This is the line that made the process grow, which need
	not be the line that keeps the memory. It is not measured where perf events
	are refused.

_samples_ (SAMPLES)
	CPU samples. Each is weighted by measured CPU time, so the count is not
	proportional to time.

A native frame is a row like any other; without debug information, its library
stands in for its file. Beside source code, its numbers also count as the own of
the Python line that called it.

CPU time is never dropped. The time of a lost sample, and time that no sample
caught, such as that of a very short process, is in the row _[unknown line]_ of
its thread. Only a stack tells Python time from native, so the user time of that
row is neither: it is _unsplit\_s_. It is also missing from _gil\_s_ and _gc\_s_.
The heading gives the share of samples that were _lost_ and, from 2%, the share
of CPU time that found _no line_. *diff* lists that row, but *--fail-above* does
not take its growth alone for a regression.

Memory is RSS for one process, and PSS wherever processes are summed. In PSS a page
that they share counts once; in a sum of RSS it counts in each, which hides the
growth of forked workers. RSS stands in if PSS is unknown for some of the time, as
in old history; see *profd-memory*(7). Growth is from the first point shown to the
last. After an exit it ends where the shutdown began to free memory: within the last two
seconds, or for several processes within the last quarter of the time, and 30 s at most.

Two rates in the heading are the one achieved and the one asked for. _capped 630/5000 Hz_
means that *--max-overhead* holds the rate down now, and _mean 630/5000 Hz_ that it was
lower during the time shown. Cost is that of the present, or the mean of what is shown if
that lies in the past.

After a pause or a restart the heap is sampled anew. The blocks from before then leave
the heap's figures without having been freed; *timeline*, the page and a note say when.

# KEYS

|[ *c*, *m*, *w*
:< lines by CPU, by memory (live, or else touched), by waiting
|  *i*, *b*, *u*
:  lines by holding the GIL, by blocking the event loop, by GPU time
|  *f*, *e*, *t*, *a*, *p*
:  functions, endpoints, threads, asyncio tasks, processes
|  *s*, *<*, *>*
:  sort by another column
|  */*
:  keep the rows whose name or source holds some text
|  *o*
:  own code, as *--mine*
|  *r*
:  the whole recording, or the window again
|  *[*, *]*
:  back and forth in time, by the length shown
|  *Space*
:  freeze the numbers
|  *Up*, *Down*, *j*, *k*
:  move; also PgUp, PgDn, Home, End
|  *Enter*, *Right*
:  source and callers; the lines of an endpoint, thread, task or process
|  *n*, *N*
:  in source, the next or previous sampled line
|  *1* to *5*
:  in source, go to a caller
|  *Esc*, *Left*
:  back
|  *?*, *q*
:  help, quit

# FORMATS

*pstats*, *html*, *flamegraph*, *speedscope*, *pprof*, *callgrind*, *dot*,
*collapsed*, *chrometrace*, *tracemalloc* and *json* are described in
*profd-formats*(7).

*profd* (.profd)
	Everything, second by second, without source code. Every view and export
	takes it as a _target_, with no daemon. A file that was cut short is refused.
	A damaged chunk is left out, and a note names its time.

A count in pstats or collapsed is time multiplied by the rate that was asked
for, so it stays proportional to time when profd lowers the rate.

# SOURCE FILES

The daemon keeps the text of each Python file as it is first sampled, so an old profile
shows the code of its day, also after a deploy or when its container has gone. Kept text
is shown to root, to the process's user and to whoever attached through sudo. The group
*profd* gets it only if every user of the host could read the file. Of the exports only
*html* holds it; a saved file and the fleet never do. *keep-source* in *profd.conf*(5)
turns this off.

Other source is read from disk when it is shown: that of native code, of a file over
2 MiB, or for a saved file. It must be a regular file of at most
16 MiB. While the process lives, *profctl* reads through _/proc/PID/root_, so it
sees a container's files. Afterwards it reads the host's file of that name,
unless the process had a root folder of its own.

Text is shown only if it can be the code that ran. It is left out, with a note, if:

- The file, or a symbolic link that leads to it, had changed since the process started
  when its code was first sampled. A forked worker counts as started with its parent.
- Its functions are not where the profile has them.
- Its name is relative and it is not the script that was started, since the process may
  have changed its folder.

Where a range spans a deploy, only the lines that all versions share are shown.
Before a file is first sampled, two changes go unnoticed if its functions stay in place: an
older folder that is renamed into its place, and *cp -p* of an older file over it.

To have a file of your choice shown, give *annotate* its path, such as _./app.py_.

The process supplies the file names. So under root, *profctl* opens only what
the process's user could read or, for a saved file that is not root's, what the
file's owner could.

## Notebooks

A cell of a Jupyter kernel goes by the number beside it, as in _In[4]:3_ for its third
line. Its whole name is like _/tmp/ipykernel_8597/1234567/In[4]_, and *profctl annotate*
takes _'In[4]'_. A cell of IPython's shell keeps its own name, _<ipython-input-4-...>_.

A cell is in no file, so its text comes from the process's *linecache*, with magics
as the calls that IPython makes of them. It is kept like a file that only its owner
can read. With *keep-source = no*, only *dump* and *tasks* show it. Other code with
no file, such as _<string>_, has no text.

## Jinja templates

A Jinja template's frames have the template's file and line, and are named
_<template>_, _<block NAME>_, _<macro>_ or _<loop>_. The lines are those of Jinja's own
tracebacks, so text between two expressions counts as the earlier one's line. A frame
has no line if Jinja notes none for it, or if the template was unloaded before profd
read it. The text is shown as for any file, so give the loader an absolute path, as
Flask does.

# ENVIRONMENT

*PROFD_SOCKET*
	The socket of the one daemon to ask. By default that is _/run/profd/profd.sock_ and,
	without root, the user's own daemon too; see *WITHOUT ROOT* in *profd*(8).

*PROFD_SERVE_TOKEN*
	What clients of *serve* must send, unless *--token-file* is given.

*PROFD_FLEET_USER*, *PROFD_FLEET_PASSWORD*, *PROFD_FLEET_CREDENTIALS*, *PROFD_FLEET_CA_FILE*
	How *push* and *--fleet* reach ClickHouse. See *profd-fleet*(7).

*NO_COLOR*
	Turns colour off. A pipe never gets colour.

*XDG_CACHE_HOME*
	Where *census*, *holders* and *memory* keep their last results, if not _~/.cache_.

*COLUMNS*
	The width to fit, also in a pipe.

# EXIT STATUS

0 when done, also for an empty profile; 1 on failure; 2 for a wrong command
line; 3 when *diff* finds a rise past *--fail-above*, or *dump* a deadlock; 4 when
*diff* can neither show nor rule out such a rise.

# EXAMPLES

Find a slow service and watch it:

```
profctl ps
sudo profd attach 8597 --name web
profctl top
```

Which of my lines make it grow, and where does it wait:

```
profctl report --mine --sort touched
profctl report --mine --sort wait
```

What was it doing at 03:12, and what did the deploy change:

```
profctl timeline web --since yesterday
profctl top web --at 03:12
profctl diff web --mark deploy --last 10m -o deploy.svg
```

Keep the last five minutes, and read them on another machine:

```
profctl export --last 5m -o slow.profd
profctl annotate slow.profd ./src/app.py
profctl export slow.profd -o slow.pstats
snakeviz slow.pstats
```

# SEE ALSO

*profd-exits*(7),
*profd-python*(3), *profd.conf*(5), *profd-containers*(7),
*profd-fleet*(7), *profd-formats*(7), *profd-gpu*(7), *profd-install*(7),
*profd-kubernetes*(7), *profd-memory*(7), *profd-page*(7), *profd-protocol*(7),
*profd-recipes*(7), *profd-requests*(7), *profd-safety*(7), *profd-waits*(7), *profd*(8)
