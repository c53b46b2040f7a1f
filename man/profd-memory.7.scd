profd-memory(7)

# NAME

profd-memory - what fills the memory of a running Python process

# SAMPLING THE HEAP

```
sudo profd attach 8597 --heap    # also for a recording that already runs
profctl top                      # press m for memory
profctl leaks
```

Without *--heap*, profd knows only which lines first touch pages, not which keep
them. With it, a small agent in the process samples allocations and follows each
sampled block until it is freed. *profd-safety*(7) says what that does to the
process, and where profd declines and samples the CPU alone. *--no-heap* ends it.

## What is counted

Each block counts once, at the size that was asked for:

- *Python*: objects and buffers from CPython's allocators, whichever of pymalloc,
  mimalloc or malloc serves them, and whatever else the interpreter's own file
  takes from malloc.
- *Native*: malloc, calloc, realloc, the aligned kinds and C++'s new in every
  other library, also one that is loaded later. Beside a preloaded allocator such as
  jemalloc, the C library's counts too, which a library loaded with RTLD_DEEPBIND
  calls. A note names a library that is bound to a third malloc at the attach, and
  tells of any use of *dlmopen*(3). Their blocks are not followed: a third malloc shows
  only by the mappings that it makes.
- *Anonymous mappings*, as far as their pages have been touched. That is measured
  about once a second, and for some of 1M or more as they are unmapped. One that
  goes before it was ever measured is taken to be like the last of its size from the
  same stack, or else counts as a lost sample. Reserved address space and mapped
  files are not heap. An allocator inside a library, such as Arrow's,
  shows only by the mappings that it makes.
- *Copies*: the bytes that calls of memcpy and memmove move. Small copies that a
  compiler has written out are not calls. From 3.11, a copy that an extension makes
  to or from the C stack while it holds the GIL has no line.

A realloc frees one block and allocates another. Stacks have Python's frames alone,
with *--native* too, and belong to no task.

A process that has exited has nothing live while others go on. Once all have ended,
live bytes are what the last ones held as they exited, so every question can be asked
after *profd run --heap*. Those are the ones that ran together in the last two
seconds, such as a master and its workers. After a detach, they are as of the detach.

Only blocks allocated since sampling began are known; *profctl census* sees the
older ones. It begins anew, from nothing, in a forked child, after an exec, a pause
or a change of user, and when the tracer is restarted. It ends as the interpreter
starts to shut down, so what leaked is not shown as freed. Objects that CPython
takes from its free lists, such as most floats and small tuples, are no allocations.
A block that is freed through a pointer to free taken before the attach looks live
until its address is sampled again. A process that is killed or execs takes the samples
of its last 25 ms along, and so does a child that ends before profd has found it.

## How sure it is

One byte in every *--heap-interval* is picked at random, and its block stands for
the interval. A block of that size or more is always picked, and stands for itself.
So a line that allocates alone is right to within one interval. Among others, a
figure is uncertain by about the square root of itself times the interval: 3.5% of
100M at 128K. The highest of many estimates errs upwards, so a peak can be a few
intervals too high.

To hold *--max-overhead*, the interval doubles under a lasting load, after a burst
of some gigabytes, and with every 8,192 live samples. Stacks that are deep or seldom
the same twice make it double sooner. Copies are sampled eight times further apart.
While the heap grows past its recent high, only the number of live samples lengthens
the interval, so blocks that stay are sampled closely even amid gigabytes that pass.
Every view says the longest interval that was in use. *--max-overhead 0* keeps it
short, unless samples come faster than profd can collect them.

Every request is counted towards the next sample, however fast they come, so these
bounds hold for a burst of milliseconds too. The counting slows everyday work by a few
percent, and a loop that only makes small objects by about a tenth. *--max-overhead*
does not limit it.

Every chunk of history repeats the stacks of all live samples, even while the process
sleeps: about 15 kB for one that has imported pandas, Django and Flask. With each
10,000 frames and rows that this takes, chunks get a second longer, up to 10 s. That
is then the grain of history and of the measuring of mappings, and what a SIGKILL of
the daemon can lose. A query still sees up to the present.

# LEAKS

*profctl leaks* [_TARGET_] lists the lines that keep ever more memory, the fastest
first, each with its stack. It needs *--heap*, and about a minute of it is a good
start.

```
$ profctl leaks
GROWTH/s PROB SHARE  KEPT  FREED  LINE           FUNCTION  SOURCE
   +2.2M  99%        132M  0/198  app.py:12      remember  CACHE.append(blob)
   +1.6M        73%   96M  0/144  ← app.py:21    handle    remember(body)
                                    ← app.py:40  serve     handle(request)
                                    kept by app.CACHE
   +608K        27%   36M   0/54  ← app.py:33    retry     remember(reply)
                                    kept by app.CACHE
```

Where several stacks feed a leak, the frames that they share come once, and then
each stack with its SHARE of the growth. A caller that keeps nothing is not listed.
The screen has up to eight stacks of a line, and all with *--limit 0*. In JSON, _stack_
is the one with the largest share, and each of _stacks_ has _stack_, _share_,
_growth\_bytes_ and the three members below. With *--mine*, a stack that has none of
your code keeps its library frames.

While the process runs, and if you may attach to it, each stack says what its live
blocks are *kept by*: a path as under *HOLDERS*, or *[no Python object]* for memory that
no object points to. This takes a walk of the heap, in up to three processes that leak most.
In JSON, rows and stacks have _kept\_by_, each with _path_ and _share_.

CPython uses dead dicts, lists, tuples and floats again without freeing them. So a block
that one line allocated for a temporary can live on in another line's leak. If a stack with
temporaries keeps only such objects, and another one builds the rest of the same holder's items,
*leaks* moves the memory to the builder, with a note and _recycled\_bytes_. Other views, and
*leaks* on a process that has ended, show the line that first allocated it.

The first quarter of the selected time is warm-up. GROWTH/s (_leak\_bytes\_per\_s_)
is over the rest, and so is FREED: how many of the line's sampled blocks were freed,
of how many (_sampled\_freed\_count_, _sampled\_count_). KEPT includes the warm-up.

PROB (_leak\_probability_) is (kept + 1) / (all + 2) over those blocks. A line that
also makes temporaries, or grows one list or buffer by realloc, frees most of its
blocks. So the rule is applied to the rises of the line's level too, where a rise is
kept if the level never falls back, and the higher result counts. Rises are taken
from one chunk to the next, and from one fifth of the time to the next. A line leaks if:

- PROB is at least 95%, which takes 18 kept blocks, or five rises that sampling
  cannot explain
- it rose at four or more different times
- in the last quarter it still grew, at a third or more of its earlier rate
- it does not grow only early in the life of each worker

Notes name the lines that grew much and are no leak, and say why. The lines that are not
listed are also judged in sum, since a kept request was allocated on dozens of them. If that sum
leaks, a note gives its rate, and *profctl holders* shows what keeps it. A cache that is
still filling cannot be told from a leak, and a leak that began in the last quarter
needs a shorter *--last*. Processes are added up, so a leak shows across recycled
workers. What a program frees in the last second before its exit does not clear a
line that rose steadily until then. If workers live for less than a chunk of old
history, only their imports can be told from a leak; choose a recent range.

A job's results grow just as a leak does. So once a job that was recorded from its
start has exited with 0, no view says that it leaks. *leaks* still lists the lines that
kept ever more, with _job\_finished_ in JSON, but leaves out what a pool of processes
received from its workers.

# PEAK

*profctl peak* [_TARGET_] prints the highest that one process's heap has been, when,
the share that came from CPython's allocators, the stack that set it, and what was
live then. A peak of milliseconds counts. Small blocks on top of a large one do not
take the credit from it. Of several processes it is the highest
one's, or that of the worker whose pid is _TARGET_. *--by* groups the rows.

JSON has the rows with _at\_peak\_bytes_, and _peak_: _bytes_, _time\_ns_, _pid_,
_python\_bytes_, _python\_share_ and, where it is known, the _file_, _line_,
_function_ and _stack_ that set it.

# GROWTH

*profctl growth* [_TARGET_] lists the 40 tracebacks that grew most between *--since*
and *--until*, with their change in bytes and blocks (_growth\_bytes_,
_growth\_count_). _Acquired_ is the sum of all tracebacks that grew and _released_ of
those that shrank; JSON has _acquired\_bytes_, _released\_bytes_ and their counts in
_totals_. The highest RSS or PSS stands beside them.

*--every* _duration_
	Repeats. The first period is warm-up, and each report is of the period since
	the one before. A live recording is followed until it ends or Ctrl-C; history
	and saved files are gone through at once. With *--json*, a report is one line.

*--baseline*
	Each report is of all the time since the warm-up.

*-o* _file_
	Writes there. With *--every*, reports are added to the file.

*--imports*
	Keeps the frames of the import machinery and of tracemalloc, and what they
	allocate themselves.

*--depth* _n_
	Here and in *leaks* and *peak*, the frames of each stack to print: 12 by
	default, 0 for all. JSON has the whole _stack_, root first.

# TRACEMALLOC DUMPS

A file from *tracemalloc.Snapshot.dump* of any CPython, or a folder of them, is a
_TARGET_ for *report*, *timeline*, *growth*, *peak*, *tree* and every export but
html, pstats and chrometrace. The pickle is parsed as data; nothing in it is imported or run.
*profd-formats*(7) has the other direction.

```
profctl timeline dumps/                    # a line for each dump, with its slot
profctl report dumps/ --slot 3             # without --slot, the last one
profctl growth dumps/                      # the last against the first
profctl growth dumps/ --slot 3             # against slot 2
profctl growth dumps/ --slot 3 --baseline  # against slot 0
profctl export dumps/ --slot 3 -f dot -o heap.svg
```

Slots count from 0 in order of name, with numbers by value. A dump's time is its
file's; if copying has lost those, they are shown one second apart. A dump names no
functions, so each line is one of its own, and it does not say what was freed, so
*leaks* cannot use it and pprof's _alloc_ types are 0. A file may have up to 2 GiB.

# HOLDERS

*profctl holders* [_TARGET_] lists the variables and attributes that keep a process's
objects alive, the largest first. Like a census, it reads from outside, never pauses
the process and sees objects of any age. It needs the right to attach, but no
recording and no daemon.

```
$ sudo profctl holders 8597 --limit 4
8597 (CPython 3.11.2)   14:41:45   python3 app.py
about 811231 objects take 96M; 629K unseen, 0B garbage   read in 391 ms, no pause
+93498 objects, +11M since the look 60 s before

RETAINS  CHANGE     %  OBJECTS  CHANGE  HOLDER                                  TYPE
    41M   +7.2M  42.7   361071  +61324  app.Registry.by_name                    dict
    29M   +3.8M  30.2   241269  +32174  app.log.handlers[0].buffer              list
    17M       -  17.7   139255       -  thread "drain": worker() local backlog  list
   4.1M       -   4.3    31575       -  app.Pricer.total                        functools._lru_cache_wrapper
   4.9M       -   5.1    38061       -  [25 more rows]
```

RETAINS and OBJECTS are what would be freed if the object at that path went: all that
can be reached only through it. Where TYPE adds "2 more references", those keep the
same object, so empty it or drop them too. Every object is in exactly one row.

*--type* _NAME_
	Counts only the objects of that type, each at its own size, and so shows who keeps
	them. *Order* stands for *shop.models.Order* too. Subclasses do not count.

*--sort* _COLUMN_, *--limit* _N_, *-s*
	As for a census. The default is 20 rows.

Changes are since you last asked the same of that process; answers are kept in
_~/.cache/profd/holders_. A row is _new_ if its memory was in another row then, or not there.

## Paths

A path starts at a module, a thread or an asyncio task, in that order of preference, and is
the shortest from there. It goes through containers, attributes, slots, closures, frames,
generators, tracebacks, caches, context variables and numpy arrays. It ends where the
memory is spread over the items of a container, or along a chain.

[[ *app.jobs[3].result*
:[ An item that is at least three quarters of its list or tuple.
|  *[...]*, *{...}*
:  A value of a dict; a key of a dict or a member of a set.
|  *.<dict>*
:  A field of a type written in C that Python cannot name. This is the type of what it holds.
|  *: f() local x*
:  A variable of a frame, generator or coroutine. Likewise *closure variable* and *context variable*.
|  *task serve()*
:  The unfinished asyncio tasks that run this coroutine.
|  *(the rest)*
:  All of that object but what has rows of its own.

Paths hold the names of modules, threads, variables and attributes, and never a key or a
value. An attribute of an instance or a class is named only if the name is in some code, since
*setattr*() can make one of a user's data. A key that was stored through *globals*() is not
named either, but one that *setattr*() gave to a module cannot be told from a variable. Rows in brackets have no single holder:

[[ *[shared by A and B]*
:[ It goes only when both let go, and there may be more such holders. If both belong to one object or class, and share a third of it, that is one row instead.
|  *[shared by modules and classes]*
:  Small amounts of that kind, mostly imported code. Those of other holders are *[shared by several]*.
|  *[unseen] list*
:  Objects of that type with more references than profd found, and what they keep. C code holds them, or an expression that is being evaluated. The interpreter itself holds about 1M so.
|  *[garbage] app.Node*
:  Cycles that nothing refers to, which the collector has yet to free.
|  *[changed while it was read]*
:  Objects that were made or freed meanwhile, and what only they led to.
|  *[small holders]*
:  Those under 32K, or under 1/2000 of the heap.

## How sure it is

Objects and their bytes are those of a census, plus each instance's array of attribute
values. So a buffer that an extension allocates, such as a tensor's, is not counted. In the
tests, rows are within 3% of what *tracemalloc* sees freed when the holder is dropped.

In a type written in C, each field that points to an object counts as a reference if that
object's reference count has room for it. References that an extension keeps elsewhere,
as in a C++ container, an ElementTree element or a suspended greenlet, are unseen.

A process that runs is walked twice, so that references to new objects lead somewhere.
Each step of a path is then read once more, and a path stops before a step that is no
longer there. A note says how much changed meanwhile. What is in a container that is replaced
several times a second may count as changed or as unseen.

It takes about three times as long as a census, or four if the process runs, and a terminal
shows the progress. profd needs about 32 bytes for each object and up to 8 for each
reference. It refuses a heap of more than 25 million objects or 100 million references, or
one that takes 80 s to read.

## JSON

The envelope is that of a census. Each row has *path*, *retained_bytes*, *count*, *pid*, *type*,
*other_references* and *kind*: *place*, *rest*, *shared*, *unseen*, *garbage*, *changed* or
*small*. After an earlier answer it has *retained_bytes_change* and *count_change*, and a
row that has gone has a count of 0. *totals* and each of *processes* have the same sums, and the
parts *shared_bytes*, *unseen_bytes*, *garbage_bytes* and *changed_bytes*. A process also has
*torn_count*, the objects whose references could not be read whole.

# CENSUS

*profctl census* [_TARGET_] counts a process's objects and their bytes by type.
It reads from outside, in the sandboxed reader. Nothing is injected, the process
is never paused, and objects of any age count. It needs the right to attach, but
no recording and no daemon. Each process of a recording or unit gets its own
table.

```
$ sudo profctl census 8597 --sort change --limit 3
8597 (CPython 3.11.2)   14:41:45   python3 app.py
808387 objects take 86M; 97M is allocated   read in 147 ms, no pause
-228030 objects, -14M since the census 7.4 s before

 BYTES  CHANGE     %    COUNT  CHANGE  EACH  TYPE
   12M   +1.8M  13.5    59000   +9000  208B  generator
   12M   +1.3M  13.6    81321   +9000  152B  function
  5.9M   +914K   6.8    59001   +9000  104B  decimal.Decimal
   57M    -18M  66.1   609065 -255030   98B  [520 more types]
```

*--sort* _COLUMN_
	*bytes* (the default), *count*, *bytes_change* (or *change*),
	*count_change* or *type*.

*--limit* _N_
	At most _N_ types for each process; 0 for all. The default is 25, and all
	in JSON.

*--every* _DURATION_
	Repeats until it is interrupted or the process ends. Three failures in a
	row end it too.

*-s*, *--subprocesses*
	With a pid: its descendants too.

Changes are since your last census of that process, by this command or an earlier
one. It is kept in _~/.cache/profd/census_, or under *XDG_CACHE_HOME*, until a
census finds that the process has ended. An exec starts afresh.

## What is counted

Every object on the heap, in every interpreter: those of *gc.get_objects*(), and
also strings, numbers, bytes and containers that the collector does not track or
has frozen. Garbage in a cycle counts until it is collected. Classes with the
same module and name share a row.

Bytes are those of *sys.getsizeof*(): the object, with the table of a list, dict,
set or deque and the buffer that a bytearray, *array.array* or numpy array owns,
but not the objects that it refers to. A generator, coroutine or frame counts as
its whole block, and a class without the keys that its instances share.

These are not seen:

- Buffers of other types written in C, such as *io.BytesIO*, a compiled pattern
  or a tensor. The object counts, at its own size.
- From 3.11, an instance's array of attribute values, which *sys.getsizeof*()
  leaves out too.
- Static objects, which are part of the program: built-in types, *None* and,
  from 3.11, small integers and built-in names.
- Objects that an extension carves out of its own memory.
- Who allocated an object, or who keeps it. Use *profctl leaks* and *profctl holders*.

The heading sets the objects' bytes beside all that pymalloc, mimalloc and the C
library's malloc have handed out. A gap that grows is memory that belongs to no object.

## How sure it is

The census reads each block of the heap once, in order of address. An object that
outlives the walk is counted exactly once. A census is exact unless its heading
says "about", and a note gives the reason:

[[ *running*
:[ A thread ran meanwhile. Objects that were made or freed during the walk may or may not be counted.
|  *doubtful_bytes*
:  So much of the heap changed while it was read, or is damaged. Objects there may be missed.
|  *guessed*
:  Its malloc is not glibc's or musl's, as with jemalloc. Objects over 512 bytes (all, with PYTHONMALLOC=malloc) are told by their looks, which is slower and also finds some that have moved.
|  *unfinished*
:  The walk took 100 s, or met 500,000 types. Figures are lower bounds, and are not compared.

The time goes with the number of objects, and the reader's memory with the number
of types. Large buffers and pages that were never touched are stepped over. Parts
of the heap that are in swap are brought back.

## JSON

*--json* prints the envelope of *profctl*(1), or with *--every* one on each line.
*duration_s* is the time of the walks, and *samples* counts none.

Each row has *type*, *pid*, *count*, *bytes* and *tracked_count*, the part of the
count that the collector tracks. With an earlier census it has *count_change* and
*bytes_change*, and a type that has gone has a row with a count of 0. *totals*
has the same sums over all types, whatever the limit.

*exact* is true if it is for every process. Each of *processes* has its own sums,
*exact*, the four members above, *pid*, *command*, *python*, *time_ns*,
*previous_ns* if it was compared, *duration_s*, *paused_s* (0), *read_bytes* and,
unless *guessed*, *allocated_bytes*.

# WHY MEMORY IS LARGER

*profctl memory* [_TARGET_] says what the memory of a process and its descendants
consists of, or that of a whole recording or unit. It ends with the largest part and
its usual remedy. Like the census it reads from outside, pauses nothing, and needs the
right to attach but no *--heap*, recording or daemon. Processes that are not CPython
are left out. *top* and *leaks* point to it when memory grows and the heap does not.

```
$ sudo profctl memory 8597
8597 +2 (CPython 3.11.7)   14:41:45   python3 app.py
PSS 622M   RSS 663M   cgroup limit 1.0G, of which 640M is used with caches

 BYTES     %  PART
  214M  34.3  live objects
  456K   0.1  other live heap
  933K   0.1  freed, but held by pymalloc
  291K  <0.1  freed, but held by malloc
  403M  64.7  unshared since the fork
   64K  <0.1  stacks
  4.2M   0.7  files, libraries and shared memory
     0     -  in swap
   28K  <0.1  unexplained

Pages that the forked processes first wrote:
 WROTE  LINE       FUNCTION  SOURCE
  402M  app.py:10  lookup    for _, text in TABLE:

   PID   PSS   RSS OBJECTS FREED UNSHARED  COMMAND
  8597  208M  223M    205M  984K        -  python3 app.py
  8601  207M  220M    4.4M  120K     201M  python3 app.py
  8602  207M  220M    4.4M  120K     201M  python3 app.py

Most of it, 403M (65%), is copies of preloaded pages, which even reading an
object writes to through its reference count, above all at app.py:10: keep
large preloaded data in arrays or bytes rather than in many objects, and call
gc.freeze() before the fork.
```

Each part is a share of PSS, so the parts of all processes add up, with swap, to the
memory that they really take. A page that was never touched counts nowhere.

*live objects* (_object\_bytes_)
	The blocks of what the census counts, with the tables and buffers that they own.

*other live heap* (_other\_heap\_bytes_)
	Every other block in use: those of C libraries, and what the census does not see.

*freed, but held* (_pymalloc\_free\_bytes_, _mimalloc\_free\_bytes_, _malloc\_free\_bytes_)
	Resident memory of that allocator that is in no block in use. The process can use
	it again, but the system cannot. _allocator\_free\_bytes_ is the sum of the three.

*unshared since the fork* (_unshared\_bytes_)
	A worker's copies of pages that its parent has too. What is in them counts once,
	in the parent. A copy is told by its address, and by a neighbour that is still
	shared or by contents that are nearly the same; a stretch that a worker has wholly
	rewritten counts as what it now holds. The parent must be alive, and the user must
	have the right to attach to it.

*stacks* (_stack\_bytes_)
	The C stacks of all threads.

*files, libraries and shared memory* (_file\_bytes_)
	With the variables of the program and its libraries.

*in swap* (_swap\_bytes_)
	It is no part of PSS. These pages are not read, and so stay where they are.

*unexplained* (_unexplained\_bytes_)
	The rest: anonymous mappings, allocators such as jemalloc's or Arrow's, and what
	changed while it was read.

The heading has the lowest limit of the process's cgroup and those above it, and what
that cgroup uses. Its use includes the page cache, the kernel's memory and any other
processes in it. From one container, profd sees only another's own limit.

If over 5% is unshared and the service is recorded, the lines on which the workers
first wrote pages follow: five, or as *--limit* says, and with *--mine* only yours.
These are touched pages, which include new ones. A line that touched more than all that
is unshared is therefore left out, and a note says when the rest is still too much.

With *--json*, _totals_ and each of _processes_ have those members, _pss\_bytes_ and
_rss\_bytes_. _rows_ are the lines, with _touched\_bytes_. _cause_ is the largest part,
such as *unshared*, and _verdict_ is the closing sentence. _cgroup_, where known, has
_path_, _used\_bytes_ and any _limit\_bytes_; of several, it is the one nearest to its
limit. *profd-protocol*(7) has the other members of a process.

# RSS AND PSS

RSS counts every resident page of a process. PSS divides each page among the
processes that map it, so it adds up to the memory that they really take. When forked
workers write to pages that they shared, PSS grows and RSS does not. Views lead with
PSS wherever they sum processes.

RSS is read every second. PSS is read for all of a recording's processes together:
when one starts or ends, when 0.5% of their pages have been faulted in or freed, and
otherwise once a minute. Those readings are held to 0.2% of one core, so they come
every few seconds for a small service and every two minutes for a hundred workers. In
between, PSS follows RSS, and a new worker's pages go on counting in its parent.

Up to 64M of RSS, the figure is the kernel's, from _smaps_rollup_. That file locks the
process's address space while it is read, so a larger process gets an estimate from
1,024 of its pages, which is right to about 2% of its RSS. Without root and
*CAP_SYS_ADMIN*, shared pages cannot be sampled. A process that has many is then read
from _smaps_rollup_ up to 256M, or 1G for *profctl memory*, and has no PSS beyond that.

# SEE ALSO

*profctl*(1), *profd-formats*(7), *profd-protocol*(7), *profd-recipes*(7),
*profd-safety*(7), *profd*(8)
