profd-recipes(7)

# NAME

profd-recipes - from a symptom to the line of code

# DESCRIPTION

In each recipe the program is already running, as pid 8597. *profctl ps* lists the
candidates. For a service with workers, attach to their parent, or give *--unit*
_NAME_ in place of the pid. *sudo profd detach* ends a recording and keeps its data.

# A SLOW ENDPOINT

Start recording, and let real traffic come. Then ask which endpoint takes the time, and which of
your lines take it there:

```
sudo profd attach 8597 --name web
profctl report web --by endpoint --mode wall
profctl report web --endpoint 'GET /orders/' --mode wall --mine
```

*--mode wall* counts waiting and awaiting as well as computing, and *--mine* charges the time in libraries to
your line that called them. An N+1 query shows as one line that takes most of the endpoint's
time, often a template's _{{ order.customer.name }}_. *profctl tree* with the same flags shows the
path to it.

A request that is slow only now and then hides in such sums. List the slowest single ones, and
open the first:

```
profctl slow web
profctl slow web --open 1
```

*profd-requests*(7) names the frameworks that profd knows. Under any other, open a window
around a request; see *profd-python*(3).

# A SLOW EVENT LOOP

Under asyncio, a request is slow either where it awaits, or because another line
holds up the loop:

```
profctl report web --sort await_s
profctl report web --sort loop_block_s
```

# A LEAK

Ask what keeps the memory, let the program work for a minute, and ask again. This needs
no recording, and sees all that has piled up so far:

```
sudo profctl holders 8597
sleep 60
sudo profctl holders 8597 --sort change
```

The first row is the variable or attribute that grew most, such as
_app.log.handlers[0].buffer_, with what would go if it let go. Often that is the whole
answer. If 8597 is the parent of workers, add *-s* or ask about a worker. To see what piles up, count by type, and then ask who keeps one type:

```
sudo profctl census 8597
sudo profctl holders 8597 --type Session
```

To find the code that fills the holder, sample the heap for a minute or more:

```
sudo profd attach 8597 --name web --heap
sudo profctl leaks web
profctl growth web
profctl peak web
```

*leaks* names each line whose memory keeps rising, the stacks that lead there, and what
each is kept by. It also finds native memory, which no object keeps. *growth* lists all that
grew, leak or not, and *peak* is for memory that soars and falls again. A cache that is still
filling looks like a leak, so ask again later. See *profd-memory*(7).

# MEMORY WITHOUT A LEAK

When a service is far larger than its objects, or grows while *leaks* finds nothing:

```
sudo profctl memory 8597
```

Its last sentence names the largest part and what usually helps. Two are common:

- _Unshared since the fork_: workers copy what the master preloaded, because even
  reading an object writes its reference count. RSS stays flat while PSS grows. If
  the service was being recorded as the workers began, the lines that did it are listed.
- _Freed, but held_: a few survivors of a large batch pin the allocator's memory. It is
  used again for later objects, so it levels off at the size of the peak.

# A HANG

These need no recording and no daemon:

```
sudo profctl dump 8597 --locals
sudo profctl tasks 8597 --tree
```

*dump* shows where each thread is, for how long it has slept, and who holds the lock
that it wants. A deadlock comes first, and makes the exit status 3. If a thread
is inside an extension, add *--native*. If the only thread sleeps in the event
loop, the hang is in a task, and *tasks* shows what each one awaits.

A thread that is running is not stuck on a lock: attach, and *profctl top* shows
the loop that it spins in. See *profd-waits*(7).

# WHY DID THE WORKER DIE

The log says only "WORKER TIMEOUT" or "was sent SIGKILL". Record the master, or use a rule as
in the next recipe, and ask after the next death:

```
sudo profd attach 8597 --name web
profctl exits web
```

Each record has the cause, the endpoint that was being served and the stack of each thread:

- After _gunicorn's timeout_, the stack is where the worker was when its time ran out.
- After an _OOM kill_, _grew_ lists the lines that took the memory in the last seconds. If none
  stands out, the memory rose slowly: see *A LEAK*.
- After _SIGSEGV_, the thread that raised it comes first, at the line that called the native
  code. Attach with *--native* to see that code's frames too.
- After another _signal_, the sender is named, be it a supervisor, a deploy script or a person.

To see what led up to it, give *profctl report* the worker's pid. See *profd-exits*(7).

# LAST NIGHT'S SPIKE

The past can be asked about only if it was recorded. Put a rule in
_/etc/profd/profd.conf_ and run *sudo systemctl reload profd*:

```
[rule web]
unit = gunicorn.service
```

In the morning, find the minute, look at it, and set it against those before:

```
profctl timeline web --since yesterday
profctl report web --at 03:12
profctl diff web@03:00..03:12 web@03:12
profctl export web --at 03:12 -o spike.html
```

The timeline has each minute's highest memory, and shows workers that were killed. If
it was memory that spiked, add *--sort touched*, or with *heap = yes* in the rule use
*profctl peak*. To *diff*, one burst of a few seconds is noise; *report* and
*diff --limit* still show it. By default single minutes are kept for two days; see
*profd.conf*(5).

# A DEPLOY REGRESSION

Record the service by its unit or by a rule, so that the recording outlasts a
restart. Have the deploy script leave a mark:

```
profctl mark web deploy
```

Once the new code has run for a while, compare the two sides:

```
profctl diff web --mark deploy --last 10m
profctl diff web --mark deploy --last 10m --by line -o deploy.svg
profctl diff web --mark deploy --last 10m --fail-above 10%
```

Only changes beyond sampling noise are listed, and in the flame graph red grew. The
last command exits with 3 on a regression, so a script can roll back, and with 4
while there is too little data to tell. Figures are
per second, not per request: more traffic is a change too. See *COMPARING* in
*profctl*(1).

# A CONTAINER

Run profd on the host, with the pid that the host sees; *profctl ps* lists it. The
container needs no capability and no file of profd's, and may have a read-only root
and any user. Its interpreter and source are read through _/proc_.

```
profctl ps
sudo profd attach 8597 --name web --heap
sudo profctl annotate web
sleep 60
profctl leaks web
```

*--container* _NAME_ or *--pod* _NAME_ in place of the pid records all its processes,
and follows restarts; see *profd-containers*(7).
Source can be shown only while the process lives. Afterwards, give
*annotate* your own copy of the file.

*--heap* works under the default seccomp profiles of podman, Docker and containerd.
If a stricter profile forbids a call that the heap agent needs, profd names the call
and samples the CPU alone; *profd-safety*(7) lists them all. Until the profile allows
it, ask what keeps the memory, which runs nothing in the process, and which lines
touch new pages:

```
sudo profctl holders 8597
profctl report web --mine --sort touched
```

Ask *holders* again after a while, and it shows what has grown. Touched pages say which
line made the process grow, which need not be the one that keeps the memory.

# SEE ALSO

*profctl*(1), *profd-exits*(7), *profd-python*(3), *profd.conf*(5), *profd-containers*(7),
*profd-memory*(7), *profd-safety*(7), *profd-waits*(7), *profd*(8), *profd-requests*(7)
