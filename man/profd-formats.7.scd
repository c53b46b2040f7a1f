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
:  .dot .gv .png .pdf
:  Graphviz, an image viewer
|  pstats
:  .pstats .prof
:  pstats, snakeviz, gprof2dot
|  collapsed
:  .collapsed .folded .txt
:  flamegraph.pl
|  json
:  .json
:  scripts; see *profctl*(1)
|  profd
:  .profd
:  profctl

Stacks are weighed by CPU time, or by wall time with *--mode wall*. All formats
but pstats, json and profd take *--column* with any column that adds up, such as
*touched*, *wait* or *native*. The time ranges of *profctl*(1) apply to every
format, and its filters to all but profd. A flag that a format would ignore is
refused.

Amounts are estimates from samples. Where a format has a count, it is the time
divided by the sampling period that was asked for, and never a number of calls.
Recursion counts once in a total.

Names are written as text in every format. Control characters and bytes that are
not UTF-8 become escapes, such as *\\n* and *\\xff*; json and profd keep more.

# FORMATS

## html

One page that loads nothing from the network. It needs JavaScript, and follows
the browser's light or dark setting. It shows:

- findings: the lines that have at least 10% of the CPU time, of the memory
  touched or of the waiting; memory growth; killed processes; notes on lost samples
- CPU time and resident memory over time, with marks and gaps
- flame graphs by function, for CPU time, wall time and memory touched
- the source of each file, with bars for Python, native and system time. A line
  with more than 0.2% of the CPU time or of the memory touched has sparklines
- a table of functions that sorts by any column

*--mode* or *--column* chooses what the page opens with. Timelines have up to 120
slots; history that was rolled up is spread evenly over the slots that it covers.

The page holds source code, namely five lines on each side of every sampled line
and the first line of its function. It also holds file paths and the command
line. Bear that in mind before you send it.

## flamegraph

An SVG with callers above callees and siblings in order of name. Your code is
orange and libraries are blue. In a browser, click a frame to zoom, and type to
mark the frames whose name or path holds that text. Frames under 0.01% are left
out, and wider ones as needed to stay within 6,000 frames. They still count in
their callers, but a search does not find them.

There is a frame for each line. *--by* gives one for each function, file or
opcode, or puts each thread or process in a frame of its own.

The differential graph of *profctl diff* is red where a function grew per second
and blue where it shrank. Widths are the mean of both sides, so code that vanished
is seen too. Functions match by name and the base name of their file.

## speedscope

One sampled profile, or one for each thread or process with *--by*. Each stack
appears once, so the "Time Order" view says nothing about time. *-F* merges the
lines of a function.

## pprof

A gzipped protocol buffer with one sample type, such as _cpu/nanoseconds_,
_wall/nanoseconds_ or _touched/bytes_. Samples have the labels _pid_, _tid_ and
_thread_. Notes become comments.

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
PATH. An .svg needs *-f dot*, as that suffix alone means a flame graph.

## pstats

What cProfile dumps, by function. Every stack hangs from _<all threads>_.

## collapsed

A line for each stack, root first, as py-spy's raw format, which *-f raw* also
names. For memory the count is bytes. A semicolon in a name becomes *\\x3b*.

```
main (app.py:9);total (app.py:4) 312
```

# SEE ALSO

*profctl*(1), *profd*(8), *dot*(1)
