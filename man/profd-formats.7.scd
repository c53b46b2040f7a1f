profd-formats(7)

# NAME

profd-formats - the files that profctl export writes, and what reads them

# SYNOPSIS

*profctl export* [_TARGET_] [*-f* _FORMAT_] [*-o* _FILE_] [*--column* _COLUMN_]

# DESCRIPTION

Without *-f*, the suffix of _FILE_ chooses the format.

[[ *Format*
:[ *Suffixes*
:[ *Read with*
|  html
:  .html .htm
:  a browser
|  flamegraph
:  .svg
:  a browser
|  speedscope
:  .speedscope.json .speedscope
:  speedscope
|  pprof
:  .pb.gz .pprof
:  go tool pprof
|  callgrind
:  .callgrind
:  KCachegrind, callgrind_annotate
|  dot
:  .dot .gv .png .pdf .dot.svg
:  Graphviz, an image viewer
|  pstats
:  .pstats .prof
:  pstats, snakeviz, gprof2dot
|  collapsed
:  .collapsed .folded .txt
:  flamegraph.pl
|  chrometrace
:  .trace.json .trace
:  Perfetto, Chrome's DevTools, speedscope
|  tracemalloc
:  .profile .tracemalloc
:  Python's tracemalloc
|  json
:  .json
:  scripts; see *profctl*(1)
|  profd
:  .profd
:  profctl

Stacks are weighed by CPU time, or as *--mode* says. All formats but pstats, chrometrace, tracemalloc, json and profd take *--column* with any column that adds up, such as *wait*, *await*,
*gpu*, *alloc*, *live* or *at_peak*; not a ratio, a maximum or growth. The time ranges of *profctl*(1) apply to every
format, and its filters to all but profd. A flag that a format would ignore is
refused. In pstats, pprof, callgrind and dot, *--by endpoint* makes each endpoint the caller
of its stacks.

Amounts are estimates from samples. Where a format has a count, it is the time
divided by the sampling period that was asked for, and never a number of calls.
For the heap it is bytes divided by the sampling interval. Recursion counts once in
a total. A native function without debug information has its library for a file.

Names are written as text in every format. Control characters and bytes that are
not UTF-8 become escapes, such as *\\n* and *\\xff*; json and profd keep more.

# FORMATS

## html

One page that loads nothing from the network. Its reader can narrow it by time, process,
thread, task, endpoint or window, and compare two times. *It holds source code*, file paths
and command lines. See *profd-page*(7).

## flamegraph

An SVG with callers above callees and siblings in order of name. Your code is
orange, libraries are blue and native code is green. Its heading names its time and filters.
In a browser it zooms and searches as the page's graph does, with the mouse or the keyboard; see
*profd-page*(7). Where no script runs, frames under 0.01% form a grey block, and so do wider
ones as needed to stay within 6,000 frames.

There is a frame for each line. *--by* gives one for each function, file or
opcode, or puts each thread, task, endpoint, process, host or label in a frame of its own.

The differential graph of *profctl diff* is red where a function grew, per second or per run,
and blue where it shrank. Widths are the mean of both sides, so code that vanished
is seen too. Functions match by name and the base name of their file.

## speedscope

One sampled profile, or one for each thread, task, endpoint, process, host or label with *--by*. Each stack
appears once, so the "Time Order" view says nothing about time. *-F* merges the
lines of a function.

## pprof

A gzipped protocol buffer. It opens with _cpu/nanoseconds_, or the mode's time,
and has a sample type for every other column that adds up and has data, such as
_gil\_wait_; *pprof -sample_index* chooses one. With *--column* it has only that one.

The heap has the four types of Go's heap profiles: _alloc\_objects_,
_alloc\_space_, _inuse\_objects_ and _inuse\_space_. *--column live* and *--column alloc*
write just those four, and open with _inuse\_space_ and _alloc\_space_.

Samples have the labels _pid_, _tid_, _thread_, _task_, _endpoint_ and _host_, and those of the
recording. Notes become comments.

```
profctl export web -o web.pb.gz && go tool pprof -top -lines web.pb.gz
```

## callgrind

One event, such as _cpu_nanoseconds_ or _touched_bytes_, with the own cost of
each line and the inclusive cost of each call. Every stack hangs from
_<all threads>_. Readers add up the calls to a function, so a call to one that is
already on the stack costs 0.

## dot

A call graph. Each function shows its share and amount, with callees and without,
and about how many samples or pages that is.

*--prune-nodes* _PCT_
	Leave out functions that have less than this share with their callees. The
	default is 0.1; 0 keeps all.

*--prune-edges* _PCT_
	Leave out calls under this share. The default is 0.01.

If _FILE_ ends in .png, .svg or .pdf, Graphviz's *dot* draws it and must be on
PATH. As .svg alone means a flame graph, end the name in .dot.svg, or give *-f dot*
or a flag for pruning.

## pstats

What cProfile dumps, by function. Every stack hangs from _<all threads>_.

## collapsed

A line for each stack, root first, as py-spy's raw format, which *-f raw* also
names. For memory the count is bytes. A semicolon in a name becomes *\\x3b*.

```
$ profctl export -f collapsed -o -
main (app.py:9);total (app.py:4) 312
```

## chrometrace

Trace events for a recording made with *--timeline*: a complete event for each
call, on a track for each thread and each asyncio task, and the counters _RSS_, _PSS_ (of
several processes) and
_heap_ for each process. Times are microseconds since the Unix epoch, and only as
exact as the sampling interval, which _otherData_ gives. See *profd-waits*(7).

An event of the category _endpoint_ lies around the calls that served one.
Tasks, and a pid that two hosts share, get ids from 10000000; a process's name
has its real pid and its host. The process _marks and windows_ has those at their
exact times.

## tracemalloc

What was live at the end of the selected time, in all processes, for a recording
made with *--heap*. *statistics*, *compare_to* and *filter_traces* work on it.

```
profctl export web --until 03:12 -o a.profile && profctl export web -o b.profile
python -c 'from tracemalloc import Snapshot as S
print(*S.load("b.profile").compare_to(S.load("a.profile"), "lineno")[:10], sep="\\n")'
```

*--python* _version_
	The CPython that is to load it, by default the recorded one. A file for 3.8
	or earlier does not work in 3.9 or later, nor the other way round.

*--every* _duration_ *-o* _dir_
	Writes _heap-00000.profile_ and onward, one at the end of each period, and
	prints their names. Numbers go on after the files that _dir_ has. A live
	recording is followed until it ends or Ctrl-C; history and saved files are
	gone through at once. Each file's time is that of its snapshot.

A traceback has its estimated number of blocks, all of the mean size. Past 50
million blocks, one trace stands for several. Native frames are left out.
*profd-memory*(7) says how *profctl* reads such files.

# JSON

With *--json*, *profctl report*, *top* and *annotate* print one object. Members may be added; _format_
rises only if one changes its meaning. Times that end in _\_ns_ are Unix
nanoseconds.

_format_, _by_, _mode_
	1, and how the rows were made.

_duration\_s_, _start\_ns_, _end\_ns_, _gaps_
	Recorded time without the gaps; its bounds; and the _start\_ns_ and
	_end\_ns_ of each gap.

_samples_
	_taken_; _lost_, by reason; _lost\_cpu\_s_, CPU time that is in no row, which
	only data recorded by profd 0.1.0 has; _unstopped_, those read while
	the thread ran on; and _failed\_unwinds_, those that lack native frames under
	*--native*. Filters do not change these.

_filters_
	If there are any, as flags. _memory_ and _heap_ are those of whole processes.

_totals_
	The columns over all that the filters select.

_rows_
	In order. Each has the columns that were measured and, by grouping: _file_,
	_line_, _function_, and for native code _library_; _stack_, a list of those from
	the root; _offset_, _opcode_; _pid_, _tid_, _thread_; _command_, _python_;
	_host_; _task_; _endpoint_ and _window_ (empty for none); _label_, _value_. Rows with no CPU time are included. A line
	that leaks has _leak\_probability_ and _leak\_bytes\_per\_s_. *annotate* adds
	_source_, and orders by line.

_memory_
	_rss\_bytes_ (the latest; 0 after exit), _max\_rss\_bytes_,
	_growth\_bytes\_per\_s_, and a _timeline_ of up to about 1,000 points. Where PSS
	is known throughout: _pss\_bytes_ and _max\_pss\_bytes_, in the points too, and
	_pss\_growth\_bytes\_per\_s_. If _summed_ is true, these are sums over processes,
	and PSS is the one to use.

_heap_
	With *--heap*: the same with _heap\_bytes_ and _max\_heap\_bytes_; _live\_bytes_,
	_python\_live\_bytes_, _since\_ns_, _interval\_bytes_, _lost\_samples_ and
	_estimated_; and the highest _peak_ of one process, with _pid_, _time\_ns_, _bytes_, _python\_bytes_
	and the line that set it. _anew\_ns_ is the last time that sampling began again.

_loop\_blockers_
	Where there is an event loop: the lines that block it, the worst first.

_throttling_
	Where the processes ran under a CPU quota: its _periods_, the
	_throttled\_periods_ among them, and _throttled\_s_. If any were throttled,
	_quota\_cores_ is the quota that did it. See *profd-waits*(7).

_gpu\_device\_wide_, _gpu\_lost\_s_
	Where there is a GPU: whether the figures include other programs, and for how
	long its driver gave no reading.

_events_
	In order of _time\_ns_, each with a _pid_ and a _kind_: _start_ (with
	_parent\_pid_), _exec_, _exit_ (with _status_, if known) or _kill_ (with
	_signal_).

_marks_, _windows_
	Each has a _name_, and _time\_ns_, or _start\_ns_ and once closed _end\_ns_. These are
	the latest 10,000; *--by window* counts all.

_recording_
	As in *profd-protocol*(7), with the name of its _host_. For a file, _state_ is _saved_ and _file_ is its
	path. _damaged_ lists the _start\_ns_ and _end\_ns_ of chunks that could not be read.

_notes_
	Sentences on why the profile is empty, on losses and on gaps.

*diff --json* describes the later side, and has the earlier one as _before_ and
the compared _column_. Its rows and _totals_ add _before_, _after_ and _noise_,
_significant_, and _change_: 1 is doubled, and null is new. _per_ says whether those
are per _second_, _run_ or _window_, and _elapsed_ has the same for the length of a run or
an opening. Per window, _openings_ lists each _window_ with _count\_before_, _count\_after_
and, if it was judged alone, its _elapsed_.
_causes_ has the _column_ and _rows_, with callees, in which the total moved. With
*--fail-above*, _gate_ has the _outcome_ (_passed_, _failed_ or _undecided_) and, if a
longer recording would decide, _needed\_s_.

*timeline --json* adds _slot\_s_. Its rows are slots, with _start\_ns_, _end\_ns_,
_duration\_s_ (recorded; 0 in a gap), the CPU columns, _lost\_cpu\_s_,
_max\_rss\_bytes_, _averaged_ and, where measured, _max\_pss\_bytes_, _heap\_bytes_ (at the slot's
end), _max\_heap\_bytes_, _alloc\_bytes_ and _gpu\_s_. With *--by endpoint*, each has _endpoints_:
a list with the _endpoint_, _cpu\_s_, _wait\_s_, _await\_s_ and _alloc\_bytes_ of each.
Where there are _windows_, each has its name as _window_, and the _count_ that closed in the slot.

*slow --json* has _shortest\_s_, the least that a request must last to be kept, and no
_samples_ or _totals_. Its rows are requests, with _id_, _endpoint_, _start\_ns_, _end\_ns_,
_duration\_s_, _unseen\_s_ (how much longer it may have been), _cut\_short_, _pid_, _tid_,
_thread_, any _task_ and _host_, and _cpu\_s_, _wait\_s_ and _await\_s_. Each of a
request's _lines_ has those three times, _file_, _line_, _function_, any _source_, and
as _innermost_ the frame in which most of its time was spent. With *--open*, _stacks_
has the three times of each _stack_.

*exits --json* is described in *profd-exits*(7).

*status --json* has _format_, _recordings_ and _notes_. *ps --json* has _format_
and _processes_, each with _pid_, _parent\_pid_, _uid_, _user_, _command_,
_threads_, _cpu\_s_, _utilization_, _rss\_bytes_ and, where known, _python_ and
_recording_.

# SEE ALSO

*profctl*(1), *profd-exits*(7),
*profd-memory*(7), *profd-protocol*(7), *profd-waits*(7), *profd*(8),
*dot*(1), *profd-page*(7)
