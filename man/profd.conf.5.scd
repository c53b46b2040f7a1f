profd.conf(5)

# NAME

profd.conf - settings of the profd daemon, and rules for what to record

# SYNOPSIS

_/etc/profd/profd.conf_

```
[daemon]
user-attach = yes

[rule web]
unit = gunicorn.service
label = env=prod
```

# DESCRIPTION

The file is optional. Each line is _KEY_ = _VALUE_, a [_section_] or blank. A *#*
or *;* at the start of a line, or after a space, begins a comment. A value may be
in quotes, straight or curly. Letter case does not matter in keys, section titles and the words
*yes*, *no*, *auto* and *timer*; *\_* in a key reads as *-*. Line ends may be those
of any system, and the text UTF-8 or, with a byte order mark, UTF-16.

SIGHUP, which *systemctl reload profd* sends, reloads the file; without systemd,
the daemon's pid is in the line with which its log says that it started. If the file has a
mistake, the log and root's *profctl status* name the line, and the earlier
settings stay in force. A daemon does not start on a file with a mistake.
*profd doctor* checks the file and prints, as it understands them, the rules and
what history will be kept.

# [daemon]

These keys may also come before the first section.

*user-attach* = *yes*|*no*
	Whether users may attach to their own processes without sudo. That leaves
	out processes that are setuid, hold capabilities or are not dumpable, also
	when they become so later. Turning it off ends the recordings that users
	started. Default: *no*.

*user-heap* = *yes*|*no*
	Whether those users may also use *--heap*, which writes to the process.
	Turning it off ends their recordings that do. Default: *no*.

*group* = _NAME_|_GID_
	The group whose members may read every recording. Default: *profd*.

*trigger* = *auto*|*kernel*|*ptrace*|*timer*
	The default for new recordings. *auto* chooses for each process, *kernel*
	insists on BPF, *ptrace* does without BPF, and *timer* does without perf
	events too. See *TRIGGERS* in *profd*(8). Default: *auto*.

*gpu* = *yes*|*no*
	Whether to measure the GPU time and memory of processes that use one; see
	*profd-gpu*(7). Default: *yes*.

*keep-source* = *yes*|*no*
	Whether to keep the text of sampled files and notebook cells with the history; see
	*SOURCE FILES* in *profctl*(1). Each version is kept once, for as long as samples of it are.
	Texts count towards *max-size* and take at most a quarter of it; past that, the
	oldest of the user who has most are deleted. Turning it off deletes what was
	kept. Default: *yes*.

These five limit history, for all recordings together. A _TIME_ needs its unit, as
in _90min_, _12h_ or _30 days_. There is no unit for months, and since _6m_ could be
meant as one, only *keep-seconds* takes it. Each may be *unlimited*. They are applied
once a minute and on a reload; what they delete is gone for good. The log names every
deletion that is not routine ageing.

*keep-seconds* = _TIME_
	How long single seconds are kept. Default: *2h*.

*keep-minutes* = _TIME_
	How long single minutes are kept, but no shorter than the seconds.
	Default: *2d*.

*keep-ten-minutes* = _TIME_
	Likewise for stretches of ten minutes. After that the finest detail is an
	hour. Default: *7d*.

*max-age* = _TIME_
	How long anything is kept. Default: *35d*.

*max-size* = _SIZE_
	The most that the store holds, such as _500M_, in powers of 1024 and at
	least _1M_. Past it, space is taken from the user who has the most stored, and
	from that user's largest recording; all their ended recordings count as one, the
	oldest first. Those three go early, finest first, while they take more than half
	of the recording; otherwise its oldest samples go. The folder also holds a log of
	about 8 MiB and a reserve of 8 MiB. Default: *2G*.

# [rule NAME]

A rule gathers all processes that match it, with their children, into one
recording called _NAME_, which appears with the first CPython among them. There
are no rules by default, and 128 at most.

A rule needs at least one of these keys. A process must match all that are given.

*unit* = _PATTERN_
	A systemd service, scope or slice; *.service* may be left out.

*cgroup* = _PATH_
	A cgroup and those below it, as for *--cgroup* in *profd*(8).

*user* = _NAME_|_UID_
	The effective user.

*executable* = _PATTERN_
	The program's path or, if the pattern has no slash, its file name. Both the
	real file and the first word of the command line are tried, so the link in a
	virtual environment matches.

*command* = _PATTERN_
	Any part of the command line's first 4 KiB, with the arguments joined by
	spaces.

*container*, *pod*, *namespace*, *image* = _PATTERN_, *annotation* = _KEY_=_PATTERN_
	The process's container. Such a rule makes a recording for each container, under
	that container's name. See *profd-containers*(7).

A key takes one value; for several, write several rules. What could never match,
such as a list or a typeset dash, is refused.

Patterns are the shell's, with *\**, *?* and *[*...*]*. Any user can give a
process a command line that matches; add *user* or *unit* to keep others out.

These say how to record, as the flags in *profd*(8) do:

[[ *Key*
:[ *Default*
|  *rate* = _HZ_
:  19
|  *max-overhead* = _PERCENT_
:  2
|  *label* = _KEY_=_VALUE_
:  none; repeatable
|  *children*, *endpoints* = *yes*|*no*
:  yes
|  *nonblocking* = *yes*|*no*
:  no
|  *trigger* = *auto*|*kernel*|*ptrace*|*timer*
:  the daemon's
|  *native*, *timeline*, *heap* = *yes*|*no*
:  no
|  *heap-interval* = _SIZE_
:  128K

The daemon looks for new processes once a second, so a shorter one can be missed
unless its parent is recorded. An old process that comes to match, by exec or a
move to another cgroup, is found within 30 s.

A rule passes over a process that is in another recording, or whose descendant
is. Of several rules that match, the first wins. After *profd detach* the
processes that were recorded, and their children, stay detached for as long as
they live; other matching processes start a new recording.

On a reload, a rule's recording takes the rule's new settings. It ends if the
rule is gone or now describes other processes.

# SEE ALSO

*profctl*(1), *profd-containers*(7), *profd-gpu*(7), *profd-recipes*(7),
*profd-safety*(7), *profd*(8)
