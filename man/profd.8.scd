profd(8)

# NAME

profd - record where running Python programs spend CPU and memory

# SYNOPSIS

*profd attach* _TARGET_... [_FLAGS_]++
*profd run* [_FLAGS_] *--* _CMD_...++
*profd detach* _TARGET_... | *--all*++
*profd pause* | *resume* _TARGET_...++
*profd serve* | *stop*++
*profd doctor* [_PID_]

# DESCRIPTION

profd samples CPython processes that keep running, unchanged, and stores the
samples for *profctl*(1) to show.

```
sudo profd attach 8597
profctl top
sudo profd detach 8597
```

A program of your own needs no root and no set-up; see *WITHOUT ROOT*.

A _recording_ is a process with its children, or all processes of a unit, a
cgroup, a container or a rule. It has a name that is unique among live recordings, and its
data stays after it has ended. A process is in one live recording at most.
*profd-recipes*(7) is the place to start.

A _TARGET_ is one of:

_PID_, *-p* _PID_, *--pid* _PID_
	A process. If it or an ancestor is recorded, that recording. It may be a launcher
	that has started a Python, such as a shell or a PyInstaller program; here and in
	*profctl*(1) it then stands for the Pythons below it.

_NAME_
	A recording.

*--unit* _NAME_
	A systemd service, scope or slice; *.service* may be left out. The
	recording goes on when the unit restarts. New main processes are found
	within a second, their children at once.

*--cgroup* _PATH_
	A cgroup and those below it, as _/proc/PID/cgroup_ names it or by its
	folder under _/sys/fs/cgroup_. Use this for a unit of a user's own systemd.

*--container* _NAME_|_ID_, *--pod* [_NAMESPACE_/]_NAME_
	A container, a pod, or with both one container of a pod. The recording goes on
	when it restarts. See *profd-containers*(7).

# COMMANDS

*attach*
	Starts recording and returns once sampling runs. If no daemon answers,
	starts one in the background. A target that is recorded already takes the
	flags that are given and keeps its others; if paused, it resumes. A refused
	attach leaves no recording. No flag undoes *--nonblocking* or
	*--no-children*; for that, detach and attach again.

*run*
	Records _CMD_ from its first line, with every Python that it starts. Under
	sudo, _CMD_ runs as the user who ran sudo, with that user's groups. Its
	descriptors, environment and signal state are those that profd was given.
	Signals sent to profd reach it, and profd stops and ends as it does, once
	the last samples are stored. SIGKILL and SIGSTOP sent to profd alone do not
	reach it. If it cannot be recorded it is not run.

*detach*
	Ends recordings and returns once their last samples are stored. Rules leave
	the processes alone afterwards. The pid of one worker among several is refused.

*pause*, *resume*
	Lets go of a recording's processes, so that gdb or strace can attach, and
	takes them again. *pause* returns once they are free.

*serve*
	Runs the daemon in the foreground, logging to standard error. SIGHUP reloads
	*profd.conf*(5); SIGTERM and SIGINT stop it.

*stop*
	Stops the daemon. When it next starts, live recordings go on with those of
	their processes that still run. It is refused while samples that cannot be written
	would be lost; SIGTERM stops the daemon all the same.

*doctor*
	Checks capabilities, perf events, Yama, the socket, every chunk in the store and
	the configuration, and names the remedy for each fault. With a _PID_, also
	whether that process can be sampled, and whether a seccomp filter, another
	tracer or the like is in the way of *--heap*. Touches no process.

# FLAGS

For *attach* and *run*:

*--name* _NAME_
	Up to 64 bytes, not all digits, with no slash. The default is the script,
	module, unit or container, with *-2*, *-3* and so on if that is taken.

*--label* _KEY_=_VALUE_
	Kept with the recording. Up to 32.

*-r*, *--rate* _HZ_
	Samples for each second that a thread runs, from 1 to 10000. Default: 99.

*-d*, *--duration* _TIME_
	Detaches after _TIME_, such as *30s*, *5m* or *1h30m*.

	It does not end a rule's recording, nor one that was named by only one of its
	processes. There the other flags last for _TIME_, and the recording then goes on
	as before.

*--max-overhead* _PERCENT_
	Lowers the rate while sampling costs more than this. Default: 2. With 0
	there is no cap.

*--nonblocking*
	Stops no thread for a sample. It uses kernel capture or, where that is
	refused, reads running threads from outside; stacks that change meanwhile
	are then counted as lost.

*-n*, *--native*
	Puts C, C++, Rust and Cython frames between the Python ones. See
	*profd-waits*(7).

*--timeline*
	Keeps the order of samples, for traces. See *profd-waits*(7).

*--heap*
	Samples allocations, with a small agent that is written into the process.
	See *profd-memory*(7).

*--heap-interval* _SIZE_
	The mean number of bytes allocated between two heap samples, from 1K to 1G.
	The overhead cap lengthens it. Default: 128K.

*--no-native*, *--no-timeline*, *--no-heap*
	Switch these off in a recording that has them.

*--no-children*
	Leaves child processes out.

*--no-endpoints*
	Does not look for web requests and queued tasks; see *profd-requests*(7).

*--trigger* *auto*|*kernel*|*ptrace*|*timer*
	*auto* chooses as *TRIGGERS* describes. *kernel* insists on kernel capture,
	and refuses the process with the reason where that fails. *ptrace* samples as
	if BPF were refused, and *timer* as if perf events were. The default is in
	*profd.conf*(5).

For every command:

*--socket* _PATH_, or *PROFD_SOCKET*
	For root: _/run/profd/profd.sock_.

*--state-dir* _DIR_, or *PROFD_STATE_DIR*
	For root: _/var/lib/profd_.

*--config* _FILE_, or *PROFD_CONFIG*
	For root: _/etc/profd/profd.conf_, which need not exist.

*-h*, *--help*, *-V*, *--version*
	Print and exit.

*WITHOUT ROOT* has the defaults of other users.
The state folder and the configuration matter only when a daemon starts, and to
*doctor*. *PROFD_DEBUG=1* makes the daemon log more.

# TRIGGERS

A _trigger_ is a way of taking samples. profd chooses one for each process, and
*profctl status* names it.

[[ *Trigger*
:[ *How a sample is taken*
|  *cpu-clock*
:  The thread's own CPU clock stops it, and ptrace copies its frames.
|  *kernel*
:  A BPF program copies the frames in the clock's interrupt. Nothing is stopped or traced.
|  *timer*
:  A timer has the running threads read from outside. The process is never held or interrupted.
|  *nonblocking*
:  The frames are read from outside while the thread runs on.

*profd attach* on a lone process starts with *cpu-clock*, and _holds_ the process:
it stays traced between samples. That lasts only while the process cannot notice.
It moves to *kernel* for good, and *profctl status* says why, as soon as one of
these is true:

- It has a child, execs, or is stopped, or the recording gets another process.
- It is in the foreground of a terminal.
- It ignores a signal that may come by itself, as under *nohup*, or it is sent a
  signal that it ignores. On aarch64 any signal counts.
- It handles or blocks SIGURG, by which profd stops a thread.
- Another tracer, such as gdb, has it, or the daemon is not root.
- Stops cost more than *--max-overhead*.

Rules, *profd run* and *--nonblocking* start with *kernel*.

Kernel capture needs Linux 6.1 or later with BTF, and the other ways Linux 5.11; the
oldest that profd is tested on is 6.1. See *profd-install*(7). Where
BPF is refused, a process that cannot be held gets _brief stops_: it is traced for
one sample at a time. That trigger is also called *cpu-clock*. With
*--nonblocking*, or under gdb, it gets *nonblocking* instead.

Where perf events are refused, every process gets *timer*. If the kernel still
allows a perf clock that counts only user time, that clock stops the thread
briefly for each sample.

# WITHOUT ROOT

```
profd run -- python3 job.py
profctl report
```

Each user has a daemon of their own, for their own processes. *run* and *attach* start
it, and so does *profctl* when there is history to show. It stays until *profd stop*.
Other users can reach neither it nor its files:

[[ *What*
:[ *Where*
|  socket
:  _$XDG\_RUNTIME\_DIR/profd/profd.sock_, and also in the state folder, for after a logout
|  state folder
:  _$XDG\_STATE\_HOME/profd_, by default _~/.local/state/profd_
|  configuration
:  _$XDG\_CONFIG\_HOME/profd/profd.conf_, by default in _~/.config_; it need not exist

Most kernels refuse BPF and some or all perf events to such a daemon, so it samples by
*timer*. *profd doctor* says what applies.

Where the system's daemon runs too:

- *run* and *attach* use it if it lets the user attach, and otherwise the user's own.
- *profctl status*, *history* and *ps* list the recordings of both, as far as
  *PERMISSIONS* allows. A _TARGET_ is looked for in both; a live recording wins, and
  then the newer. With no _TARGET_, *profctl* asks the daemon that has the newest recording.
- *stop* and *detach --all* mean the user's own daemon if it runs. *profctl push* and
  *profctl serve* use the system's.

With *--socket* or *PROFD_SOCKET* there is only that daemon, and the other defaults are
root's. The same holds for a user who may write to _/run/profd_.

At Yama's scope 1, as on Ubuntu, *attach* needs root, and *run* does not. It then starts
the command below its tracer, as the child of a small process named *command-keeper*. These
limits apply there:

- *profctl dump*, *tasks*, *census*, *holders* and *memory* reach the command itself, and
  need root for its children.
- After a crash of the tracer, only the command itself is sampled further. After a restart of
  the daemon, nothing is.
- *time*(1) around *profd run* does not count the command's CPU time.

# RUNNING THE DAEMON

With systemd, _profd.service_ runs it. *profd-install*(7) says how to set that up,
and what the daemon needs of the kernel.

A tracer or reader that crashes or is stopped is replaced after 0.1 s; the wait
doubles with each failure in a row, up to 30 s. *profctl status* counts the
restarts.

While the store cannot be written, up to 64 MiB of samples are kept in memory and
served from there. The daemon sets 8 MiB of the disk aside, and uses them when the disk
is full to delete history, as for *profctl reset*, or to save those samples as it stops.

A damaged chunk costs only its own samples: views show the rest, and they and *profd
doctor* name its time. A store whose tables are damaged, or that a newer profd wrote, is
refused and left as it is; one from an older profd is migrated.

# HISTORY

Samples are stored every second, so a SIGKILL of the daemon or of a target loses
at most the last two; *profd-memory*(7) has the exception for a large heap.
A recording in which no thread has run for 12 s *rests*: it stores its waiting time once
a minute, as one chunk, unless a thread wakes or a client asks sooner. One with *--heap*,
*--timeline*, an event loop or a held process does not rest.
A power cut can lose more, but does not damage the store.

Once a minute the daemon adds up each finished minute, ten minutes, 1, 2, 4 and
8 hours and day (of UTC), in a process without privileges. A sum has every row of
its parts and the exact maximum of each process's RSS; only the order in time is
lost, and the RSS curve is thinned. No sum crosses a mark or joins two users.
Reports read the fewest sums that fit their range.

By default seconds are kept for 2 hours, minutes for 2 days, ten minutes for 7 days,
and the rest for 35 days or until the store holds 2 GiB; see *profd.conf*(5). An ended recording goes
with its last chunk. *profctl history* shows what is kept, and *profctl reset*
deletes a recording's samples at once.

History does not age by a leap of the clock, which may be a mistake. If the leap lasts,
ageing catches up by an hour each minute. The same holds for time in which the daemon did
not run.

# PERMISSIONS

[[ *Who*
:[ *May*
|  root
:  everything
|  who attached through sudo
:  read, mark, reset, pause, resume and detach that recording
|  the group *profd*
:  read every recording
|  any user
:  read the part of any recording that is their own processes, and add marks and windows to it
|  a recorded process
:  add marks to its recording, and windows on itself
|  any user, with *user-attach*
:  record their own processes, and control those recordings; *--heap* takes *user-heap* too

*profctl dump*, *tasks*, *census*, *holders* and *memory* are for those who may record the process.
*SOURCE FILES* in *profctl*(1) says who sees the kept text of files.
A process that is setuid, holds capabilities or is not dumpable counts as
root's. A recording that a user may not read looks as if it did not exist.

# LIMITS

[[ *What*
:] *At most*
|  live recordings
:  1024
|  of those, started without root
:  512
|  of those, by one user
:  16
|  live processes in a recording
:  1024
|  users in a recording
:  16
|  marks on a recording by one user in 24 hours
:  1000
|  open windows in a recording
:  4096
|  of those, opened by its own processes or without root
:  4000
|  names of windows in a recording, each hour
:  10000
|  bytes in the name of a mark or window
:  127

*profd-protocol*(7) has the limits on clients.

# FILES

_/var/lib/profd/profd.db_
	The store: SQLite, readable by the daemon's user only.

_/var/lib/profd/profd.db-reserve_
	The space that is set aside. It holds no data.

_/var/lib/profd/profd.log_
	The log of a daemon that *attach* or *run* started.

# EXIT STATUS

0 when done, 1 on failure, 2 for a wrong command line. *run* exits as _CMD_ does,
with 126 if that cannot be executed and 127 if it is not found.

# SEE ALSO

*profctl*(1), *profd-exits*(7), *profd-python*(3), *profd.conf*(5), *profd-containers*(7),
*profd-fleet*(7), *profd-formats*(7), *profd-gpu*(7), *profd-install*(7),
*profd-kubernetes*(7), *profd-memory*(7), *profd-page*(7), *profd-protocol*(7), *profd-recipes*(7),
*profd-safety*(7), *profd-waits*(7), *profd-requests*(7)
