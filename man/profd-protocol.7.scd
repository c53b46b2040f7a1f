profd-protocol(7)

# NAME

profd-protocol - how programs talk to the profd daemon

# SYNOPSIS

```
printf '{"method":"io.profd.List"}\\0' |
    socat - UNIX-CONNECT:/run/profd/profd.sock
```

# FRAMES

The socket is a Unix stream socket, and anyone may connect. The daemon knows a
client by the user and groups that it had when it connected; *profd*(8) says who
may do what.

A frame is a JSON object followed by a NUL, as in varlink. Requests on one
connection are answered in order.

```
{"method": "io.profd.Fetch", "parameters": {"target": "web"}}
{"parameters": {...}}
{"error": "io.profd.NotFound", "parameters": {"message": "..."}}
```

The _message_ is a sentence for the user. The errors are *BadRequest*,
*NotFound*, *Denied*, *Unsupported*, *LimitPassed*, *Unavailable* (it may work
later), *Damaged* and *Failed*. An unknown parameter is an error, and null is the
same as leaving one out. Clients must ignore fields that they do not know. Times
are Unix nanoseconds. Bytes of a target's text that are not UTF-8 come as
*\\xNN*.

Parameters that a call can do without may go in a second object, _optional_, beside
_parameters_. There a daemon ignores those that it does not know, so a client can
be newer than it.

# SELECTORS

Every method but *List* and *Stop* takes at most one of:

[[ _id_
:[ a recording's id
|  _target_
:  a string: a name, or a pid that the recording has held
|  _unit_
:  a systemd unit
|  _cgroup_
:  a cgroup
|  _container_, _pod_
:  a container's name or id, and a pod's name or NAMESPACE/NAME; these two may go together

A _target_ that names no recording may name a pod or a container. It is an error if the
recordings of several containers fit equally well.

Of several that fit, the live one is meant, otherwise the newest. With no
selector it is the caller's only recording, or only live one, or with none live
the latest if that is _launched_. A recording that
the caller may not see is *NotFound*.

*Mark*, *OpenWindow* and *CloseWindow* also take _self_: true, for the live
recording of the process that connected; the reply then has no _recording_. Only
these three may have *"oneway": true* beside _method_. They then get no reply, not
even an error, and wait for nothing. A oneway call for _self_ from a process in no
recording closes the connection. What is made with _self_ is hidden from other
users who read only their own part of the recording.

# METHODS

*List*
	Takes _since_ns_, and then leaves out the recordings that ended before it.
	Replies with _recordings_, oldest first, and _notes_: sentences about the
	daemon, such as that its disk is full.

*Fetch*
	Sends chunks, oldest first. Optional: _after_, a chunk id; _since_ns_ and
	_until_ns_, which a chunk must overlap; _flush_, to have the samples of the
	last moment stored first, for which it waits up to 5 s. Each chunk is the
	frame

	```
	{"continues": true, "parameters": {"id": 7, "bytes": 512}}
	```

	and then that many bytes. The last reply has _recording_ and _last_, to
	give as _after_ next time. There is about one chunk a second for each user
	in the recording; _common/profile/chunk.proto_ in the source defines it.

	The chunks are the finest that are still kept. With _step_ns_, a sum whose
	length (1 or 10 minutes; 1, 2, 4, 8 or 24 hours) divides it is sent in place
	of its parts wherever it lies wholly in the range. A sum has the id of its
	last part, and is filed under its slot of time, which its samples may
	overstep by under a second. No sample is sent twice, nor one up to _after_;
	a sum that holds samples from both sides of _after_ is left out. A client
	that stalls for over 30 s while the chunks it is reading expire gets
	*Unavailable*.

	For a client that copies history: each chunk's frame also has _first_id_, the
	id of its first part, the _start_ns_ and _end_ns_ that it is filed under, its
	_uid_, and the recording's _generation_. The last reply lists the _uids_ that have chunks,
	and the parameter _uid_ selects those of one. With _whole_, a sum that holds
	samples from both sides of _after_ is sent.

	The last reply also has _marks_, each with _name_ and _time_ns_, and the
	_windows_ that overlap the range, each with _name_, _start_ns_ and, once
	closed, _end_ns_. Both are oldest first, and are the latest 10,000. If
	_windows_since_ns_ is there, some windows that closed by then are missing.
	The store keeps about the latest 100,000 windows of a recording. Windows
	opened with _self_ are counted apart, so they push out no others. A window that is
	_summed_ is also counted in the chunks, which have every opening. Those that an older
	daemon stored are not, so all of them are listed.

*History*
	Replies with _recording_, _marks_ and _windows_ as *Fetch* does, and
	_detail_: up to four stretches, oldest first, each with _start_ns_,
	_end_ns_ and _step_ns_, the length of its finest chunks.

*Mark*
	Adds a mark called _name_, of at most 127 bytes and no control character.
	It ends the chunks in progress and takes the time of that cut. If _time_ns_
	is given and is over a second ago, that is its time instead. Replies with
	_mark_ and _recording_.

*OpenWindow*
	From now on, rows carry _name_. Replies with _window_ and _recording_. With
	a _handle_, a number above 0 of the client's choice, the window belongs to
	the connection and closes with it. Without, it stays open, also across
	restarts, and only one of that name can be.

	With _self_, which needs a _handle_, it covers only the calling process,
	and these narrow it: _thread_, an id as that process sees it; _frame_start_
	and _frame_end_, addresses between which one of the stack's Python frames
	must lie. _skip_, in place of _name_, charges its samples to *[skipped]*.

	With _context_, it also covers each asyncio task whose context variable named
	*profd.windows* is a tuple with the _handle_ among its first 8 items. _context_
	is the address of the object that holds the variables of a context in which
	this was just set, and _outer_ the next handle in that tuple, if any.

	With _self_, _time_ns_ says when it opened, so that samples which were taken while the
	call was on its way fall in it. _lost_ counts earlier openings that were never sent.

*CloseWindow*
	Takes the window's _handle_ or, if it has none, its _name_. Replies with
	_window_ and _recording_ once its samples are stored. Only those who may
	detach the recording close another user's window.

	With _self_ it replies at once, and takes _time_ns_, and _length_ns_ for how long the
	window was open. With _flush_, even a call for _self_ or a oneway call holds up the
	connection until the samples are stored. A window on _self_ that closes only with its
	connection is not counted.

*Source*
	Takes _file_, a name as the chunks have it, and optionally _since_ns_ and _until_ns_.
	Sends each kept version that the caller may see as a frame with _continues_, and
	then _bytes_ bytes of zstd, as *Fetch* does. The frame's _processes_ ran that version;
	each has the _pid_ and _start_ns_ that the chunks give it. Its _doubts_ have those and
	_first_line_ and _last_line_: code on these lines may be of another version. Past 20,000
	entries or 4 MiB the answer is *LimitPassed*.

*Reset*
	Forgets the samples; a live recording goes on. Replies with _recording_ once their
	space is free, or after 10 s with _purging_ true.

*Attach*
	Starts a recording or changes one, and replies once sampling runs, with
	_recording_ and _outcome_: *started*, *changed*, or *unchanged* when the
	target is in a recording that keeps its options. It needs a selector, in
	which a pid is that of a living process. Optional:

	_options_: any of _name_, _labels_, _rate_hz_, _duration_ns_,
	_max_overhead_percent_, _nonblocking_, _children_, _endpoints_, _trigger_ (*auto*, *kernel*,
	*ptrace* or *timer*), _native_, _timeline_, _heap_ and _heap_interval_bytes_.

	_will_run_: the command line, as an array, that the process is about to
	exec. It need not be CPython yet, and the reply comes once it is watched.
	*profd run* may pass a descriptor with it, which is for profd alone.

	_starter_uid_: from root only, the user on whose behalf it attaches.

*Wait*
	For the parent of a process that has exited. Replies with _recording_ once
	the last samples of _pid_ are stored; it waits up to 2 s for the exit.

*Detach*
	Ends the recording. Replies with _recording_ once the last samples are
	stored. With _discard_, deletes a recording that has sampled nothing, and
	refuses any other. A pid must stand for the whole recording, not for one worker.

*Pause*, *Resume*
	Reply with _recording_ once the processes are free, or sampled again.

*Snapshot*
	Looks into running processes, which needs the right to attach. The selector
	means the process with that pid, with its descendants if _subprocesses_ is
	true; all processes of a unit or cgroup; or a recording's live ones. _kind_
	and _settings_ are under *SNAPSHOTS*. With _nonblocking_ no process is paused.

	A reply that continues comes for each process, with its _pid_. It has either
	_error_, a name without the prefix, _message_, and _not_python_, which is true
	for a process that runs some other program; or _bytes_, and that much
	JSON follows. For *holders*, replies with _progress_, the number of objects read
	so far, may come before it. The last reply is empty. Nothing is stored.

*Stop*
	Replies with the daemon's _pid_ and the number of recordings _suspended_
	until its next start, and of _lost_chunks_, the last ones that could not be written.
	Then the daemon exits. It fails, and runs on, while earlier chunks cannot be written.

# SNAPSHOTS

An answer is written by a sandboxed reader from what the process holds, and the
daemon passes it on unread; check it like any other input. It is an object of at
most 16 MiB. On failure it has only _error_, a sentence. Otherwise it has
_time_ns_; the process's _command_, _directory_, _python_, _uid_, _start_ns_ and
_own_root_; _pauses_, _paused_s_ and _longest_pause_s_; and what its kind adds.

One snapshot of a process runs at a time, for at most 120 s. A user other than
root has two at once, and starts none while four run. Others wait up to 60 s.

## dump

The settings are _native_, a boolean, and _locals_, how often *-l* was given. The
answer has _gil_, false where none is in use; _locals_cut_? if variables were
left out; and these arrays:

_threads_
	By _tid_. Each has _os_name_, _cpu_s_ since its start and _holds_gil_, and
	from Python _name_? and _ident_?. _state_ is *running*, *waiting* or
	*stopped*, and has lasted _state_s_?. _reason_? is *gil*, *sleep*, *lock*,
	*socket*, *disk* or *child*. _stack_ is an index into _stacks_, and its
	_certainty_ is *exact*, *unverified* or *unread*. _cut_? and _native_failed_?
	say that frames are missing.

	_waits_for_? has _type_, _address_?, the boolean _timeout_ and, if the type
	can have one, _owner_: null if unknown, or else with _tid_ or _ended_, and
	_evidence_, which is *recorded* or *inferred*. For a Lock it also has
	_through_, *with* or *acquire*, and the _frame_ that took it.

_stacks_
	Arrays of frames, innermost first, each with _function_, _file_ and _line_.
	A native one has _library_, and one in a notebook's cell the _source_ of its
	line. _locals_? is an array of _name_, _value_ as text,
	and the boolean _argument_.

_deadlocks_
	Each has _evidence_ and _tids_, in which each thread waits for the next.

_greenlets_?
	Under gevent, the suspended ones, each as a task is below. _complete_ comes with
	them.

## tasks

The setting _watch_ns_ is how long to watch first, at most 60 s. The answer has
_asyncio_, false if that was never imported; _gevent_, true if a hub was found, whose
greenlets are tasks too; _complete_, false if some tasks could not be listed or did
not fit; and these arrays:

_tasks_
	Each has _id_, its position counting from 1; _name_; _stack_, an index into
	_stacks_; and _tid_?, the thread of its loop. _state_ is *running*, *ready*,
	*new* or *waiting*. _children_? are the ids of the tasks that it waits for or
	has in a task group.

	One that waits has _awaits_: the function of asyncio that it called, such as
	*sleep* or *Queue.get*, or else *Task*, *gather*, *TaskGroup* or the type of
	the future. _waited_s_? is a lower bound unless _exact_ is true, and then
	_due_in_s_ is the time left on its timer, negative once that is overdue. For
	a greenlet, _awaits_ is the function of gevent that it called, or *gevent* if
	that is compiled.

_stacks_
	Arrays of frames, outermost first, each with _function_, _file_, _line_ and
	the booleans _asyncio_ and _gevent_, for a frame of that package.

## census

It has no settings. The answer has _duration_s_, _read_bytes_, _allocated_bytes_?,
_doubtful_bytes_ and the booleans _running_, _guessed_ and _unfinished_, all as in
*profd-memory*(7), and:

_identity_
	A string that tells this run of a program from a later one under the same pid.

_rows_
	Each has _type_, _count_, _bytes_ and _tracked_count_. Types that do not fit
	share the row *[other types]*.

## holders

The settings are _type_?, as for *--type*; _max_objects_?, to refuse below the usual
limit; and the boolean _sampled_?. The answer has the members of a census but _rows_, and:

_holders_, _torn_count_
	Rows in no order, with _path_, _kind_, _type_, _retained_bytes_, _count_ and
	_other_references_. See *profd-memory*(7).

_sampled_stacks_?
	With _sampled_, if a recording samples the heap: the stacks with the most live
	samples. Each has _frames_, innermost first, and _holders_. Each of those has a
	_path_, which is empty for blocks of no object; _item_type_, the type right below that
	path; the _bytes_ that the samples stand for; their _count_; and _recycled_count_,
	how many are of a kind that CPython keeps free lists for.

## memory

It has no settings. The answer has _pss_bytes_, _rss_bytes_ and the parts that
*profd-memory*(7) lists, without their sum _allocator_free_bytes_; _cgroup_?;
_duration_s_, _running_, _guessed_ and _unfinished_, as for a census; and:

_pss_sampled_, _pss_is_bound_
	Whether the share of the shared pages is an estimate, or only an upper bound.

_forked_from_?, _parent_denied_?
	For a forked process, the pid of its parent, and whether the user may not read
	that. _unshared_bytes_ is then 0.

# RECORDING

A user who may see only their own processes gets the chunks, processes, command
and counts of those alone. A *?* marks a field that can be absent.

_id_, _name_, _labels_, _unit_?, _cgroup_?, _container_?, _pod_?, _rule_?
	What it is. _labels_ includes those of its container that have never changed.

_containers_?
	Up to 32 runs of the containers that its processes were in, oldest first. Each has
	_labels_, _start_ns_, and an _end_ns_ once another has taken its place.

_state_
	*recording*, *paused*, *restarting* or *ended*.

_pid_, _uid_, _command_, _python_
	Its main process. _python_ is empty until one has been sampled.

_start_ns_, _end_ns_?, _gaps_
	When it ran. _gaps_ has the latest 32 times when it did not sample, each
	with _start_ns_, _end_ns_? and _reason_.

_launched_?
	True if it was attached with _will_run_, and so holds the start of its command.

_generation_
	Rises with each reset. When it changes, drop the chunks fetched earlier.

_rate_hz_, _max_overhead_percent_, _native_, _timeline_, _heap_
	As asked for.

_stop_ns_?, _revert_ns_?
	When a _duration_ns_ will end the recording, or only undo the options that came with it.

_current_rate_hz_?, _cost_?, _threads_?
	As the running tracer last reported. A _cost_ of 0.004 is 0.4%.

_trigger_, _trigger_reason_?
	How the process _pid_ is sampled: *cpu-clock*, *kernel*, *timer* or
	*nonblocking*, as *profd*(8) describes them. It may change during a recording.
	The reason is a phrase for people that says why the process is not held, such
	as "it started a child".

_processes_
	All live CPython processes and the latest 32 ended ones, each with _pid_,
	_uid_, _python_ and _alive_.

_samples_, _stored_bytes_
	Since the last reset. _samples_ has _taken_, and _lost_ with a count for each
	reason.

_bad_exits_?, _last_bad_exit_ns_?
	How many processes have ended badly since the last reset, and about when the last one
	did. Their records are in the chunks.

_restarts_, _notes_
	How often a failure stopped sampling; sentences for the user.

# LIMITS

A request has at most 65,536 bytes. A user has at most 32 connections, and all
users 512; the daemon's own user and root may open 64 beyond that. One
connection of each recorded process, up to 2048, is not counted. Past a limit
the daemon sends *LimitPassed* and closes the connection. It serves users in turn,
reads no request while an answer is unsent, and reads chunks from the store only
as fast as the client takes them.

# SEE ALSO

*profctl*(1), *profd-memory*(7), *profd-safety*(7), *profd*(8)
