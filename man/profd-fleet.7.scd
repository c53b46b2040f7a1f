profd-fleet(7)

# NAME

profd-fleet - profiles beyond one host

# SYNOPSIS

*profctl push --init --to* _URL_... [*--cluster* _NAME_]

*profctl push* [_TARGET_] *--to* _URL_ [*--once* | *--every* _DURATION_] [*--host* _NAME_]

*profctl push --drop-before* _AGE_ *--to* _URL_...

*profctl* _COMMAND_ *--fleet* _URL_ [_TARGET_] [*--label* _K_=_V_] [*--partial*]

*profctl serve* [*--listen* _ADDR_] [*--token-file* _FILE_] [*--allow-host* _NAME_] [*--fleet* _URL_]

# DESCRIPTION

Each host pushes its history to ClickHouse, and *--fleet* asks about all hosts at
once. Or each host serves its profiles for a scraper to collect. Both are the work
of *profctl*: the daemon never uses the network, and needs neither.

```
profctl push --init --to http://db:8123             # once
profctl push --to http://db:8123                    # on each host
profctl top --fleet http://db:8123 web --by host    # anywhere
```

The tests run Debian's ClickHouse 18.16.1, as one node and as two shards. Those that need
no users, TLS or second node also pass on the engine of ClickHouse 26.7, which is in the npm
package _chdb_; to run them there, set *PROFD_TEST_LIBCHDB* to the path of its _libchdb.so_.

*push* and
*--fleet* need libcurl; *meson setup -Dfleet=disabled* builds without it.

# REACHING CLICKHOUSE

A _URL_ is that of the HTTP or HTTPS port of any node. The database is *profd* unless
the URL ends in *?database=*_NAME_. A URL with a user or password is refused.

*--credentials* _FILE_
	Holds one line, _USER_:_PASSWORD_; blanks around either are dropped. Without the
	flag, *PROFD_FLEET_USER* and *PROFD_FLEET_PASSWORD* are used as they are, or else
	the file that *PROFD_FLEET_CREDENTIALS* names. A user who only asks may have
	_readonly_ = 2, but not 1. Whoever may read the tables sees all that was pushed,
	of every user of every host.

*--ca-file* _FILE_
	The authorities to trust in place of the system's; also *PROFD_FLEET_CA_FILE*.
	The certificate and the server's name are always verified.

# PUSH

*profctl push* sends the recordings that its user may read, or only _TARGET_, from
the start of what the store keeps. It sends in _slices_: a minute of one recording,
or ten minutes or an hour where the store has nothing finer. Each carries the host,
the recording's labels as they are then, and a _service_, which is the label *service*
or else the recording's name. Where a rule makes a recording for each container, it is
the container's name, so that replicas add up.

*--every* _DURATION_
	The time between rounds, give or take half of it at random. Default: 1m. A
	round sends the minutes that are over, in compressed batches.

*--once*
	Sends everything up to now, and exits. The unfinished minute is sent again,
	whole, by the next push.

*--host* _NAME_
	In place of the machine's name.

*--init*
	Creates the tables, or adds the columns of a newer profd. Run it before
	upgrading the hosts. With *--cluster*, which names an entry of
	_remote_servers_, give every node a *--to*. No ZooKeeper is needed. Clusters
	with replicas are refused.

*--drop-before* _AGE_
	Drops the days (in UTC) that were over that long ago, such as *30d*. Give every
	node a *--to*, and run it daily. Hosts do not send those days again.

## What may fail

The local store is the queue, and the pusher keeps no file: it asks the server how far
it has got. A slice is one row, which arrives whole and replaces any earlier copy of
itself. So each sample counts once through an outage, a lost shard, a lost reply, a
*kill -9* or two pushers at once. If the store has meanwhile summed sent and unsent
minutes together, the sum replaces the sent ones.

Errors that may pass (network, timeouts, a missing shard, too many parts, a stopped
daemon) are tried again after about 0.5 s, doubling up to 5 minutes; *--once* gives up
after four tries. A wrong password or certificate, missing tables and refused rows end
the pusher at once, with status 1.

- What the store forgets before it is sent, through _max-age_, _max-size_ or *profctl
  reset*, is lost. A reset takes nothing out of ClickHouse.
- A host is known by _/etc/machine-id_, which must be its own and must stay. Its name
  may change.
- What a host loses in a power cut after sending it stays in ClickHouse, unless the
  slice that held it is sent again. What ClickHouse loses after acknowledging it may
  not be sent again.
- A cluster's shards must stay as they are, since a recording's slices and their copies
  belong on one. For other shards, start a new database; the hosts fill it from their
  stores.

## The unit

_profd-push.service_ runs it as a throwaway user in the group *profd*, with no
capabilities. After a permanent error it starts again in five minutes.

```
echo URL=https://db.example.com:8443 | sudo tee /etc/profd/push.env
sudo install -m 600 credentials /etc/profd/push.credentials    # optional
sudo systemctl enable --now profd-push
```

More flags go in _push.env_, as *OPTIONS=*.

# ASKING A FLEET

*top*, *report*, *tree*, *slow*, *timeline*, *leaks*, *diff* and *export* take *--fleet*
_URL_. ClickHouse merges the slices, and *profctl* gets the sums. _TARGET_ is then a
service, _K_=_V_ or _K_!=_V_, or several of these with commas between them; without
it, everything is selected. *host* and *service* work as labels. In place of
_TARGET_, *--pod* and *--container* select by their exact names.

*--label* _K_=_V_, *--label* _K_!=_V_
	A further condition; may repeat. A missing label is an empty one.

*--by host*, *--by label:*_K_
	A row, or in *tree* and flame graphs a root, for each value. A _.profd_ file
	keeps them apart only if it is exported with this flag.

*--partial*
	A shard that does not answer is an error. With this flag the others answer,
	the heading says *partial*, and a note says how many are missing.

```
profctl report --fleet $URL --by label:service --last 1h
profctl leaks --fleet $URL web --label env=prod --last 6h
profctl diff --fleet $URL web,track!=canary web,track=canary
profctl export --fleet $URL web --since yesterday -o web.html
```

In JSON, _recording.fleet_ has _hosts_, _shards_, _missing_shards_ and _partial_.

Times and counts are exactly the sums of what the hosts report; *diff* divides them by
the hosts on each side. The rest differs from one host as follows.

- Time is selected in whole slices. The last two minutes may lack some hosts. *top*
  shows ten minutes, asks every 15 s, and marks no leaks.
- _live_bytes_ is the sum of each process's latest heap. _at_peak_bytes_ and the peak
  are sums of each process's own peak, and so of different moments.
- Memory is the sum over the recordings of each minute. Its maximum adds up theirs, and
  is an upper bound. It is PSS if every selected slice has that, and otherwise RSS.
- Pids, thread ids, events, marks, the times of single windows and the order of samples stay
  on the host. *--thread* selects by name. *--window*, *--by window* and *--per window* work
  from the sums of windows, which add up over the hosts.
- *slow* has each request's host, pid and thread id, and looks at no more than the 10,000
  slowest. An export from a fleet has endpoints, but no single requests.
- Source comes from the same path on this machine, if it fits. Root reads only files
  that every user may.

# TABLES

*slices* has a row for each slice. Query it with *FINAL* and *last_id > 0*. The
*row_* arrays are parallel: a stack's hash, a thread's name, a task, an endpoint, the windows and one array for
each column, such as *row_python_ns*, which stops after its last value above zero. The
*held_* arrays have what each process's heap holds. The *request_* arrays have the
slice's slow requests; an element of *request_parts* has four numbers for each stack: its hash,
and the nanoseconds of CPU time, waiting and awaiting. The *window_* arrays have the sums for each
name of a window, with a histogram that _common/profile/histogram.c_ defines. *stacks* turns a hash into frames,
root first, and *frames* gives their names and lines. On a cluster each is a
Distributed table over one whose name ends in *\_local*. *layout* and *shards* are
*profctl*'s own.

```
SELECT host, sum(arraySum(row_python_ns)) / 1e9 FROM profd.slices FINAL
WHERE last_id > 0 AND time > now() - 3600 GROUP BY host
```

# SIZING

_tests/bench/hosts.py_ in the source measured these on a 2-core AMD EPYC VM, with
two shards whose data was in memory. Each generated host has one busy core at 99 Hz, in
a service with 5,000 stacks, and sends one minute.

[[ *Measured*
:] *100 hosts*
:] *1,000 hosts*
|  Ingest with merges, server CPU
:  2.6 s
:  27 s
|  Sent
:  2.6 MB
:  26 MB
|  Stored
:  2.9 MB
:  27 MB
|  Stacks of a first push, server CPU
:  1.8 s
:  15 s
|  Stacks of a first push, sent
:  16 MB
:  157 MB
|  A report, server CPU
:  0.24 s
:  0.54 s
|  A report, peak RSS of profctl
:  23 MB
:  25 MB

For 10,000 such hosts, ten times the last column gives the following. *It is an
estimate on paper*; no fleet of that size has been run.

[[ Ingest
:[ 4.5 cores, 170 inserts and 4.3 MB a second
|  Disk
:  400 GB a day; 12 TB for 30 days
|  Stacks, sent anew each day in UTC
:  2.5 CPU minutes and 1.6 GB at first, and rarer stacks as they appear
|  A report on ten minutes of all hosts
:  54 CPU seconds, spread over the shards; 25 MB in profctl

Sixteen shards with 1 TB each would take ten inserts a second apiece, and answer that
report in about 4 s. Merges over a whole day and real disks will add to the cost of
ingest. Idle hosts cost less, and *--every 5m* makes a fifth of the inserts.

# SERVE

*profctl serve* answers HTTP requests from the daemon's recordings. It runs until
SIGINT or SIGTERM, and outlasts restarts of the daemon.

*--listen* _ADDR_
	_HOST_:_PORT_, [_IPv6_]:_PORT_, a _PORT_ on loopback, or :_PORT_ on every IPv4
	interface. Port 0 takes a free one. Default: _127.0.0.1:7763_.

*--token-file* _FILE_
	Holds one word that every request must carry; *PROFD_SERVE_TOKEN* can hold it
	instead. Any address but loopback needs one. Clients send *Authorization:
	Bearer* _TOKEN_ or, like browsers and pprof, give it as the password of any
	user name. The server has no TLS: across a network, put a proxy in front.

*--allow-host* _NAME_
	A further name for the Host header; may repeat. Without it, requests must be
	for *localhost*, the host in *--listen* or a loopback address; beyond
	loopback, also for any IP address or the machine's host name. This keeps out
	web pages that point a name of their own at the server.

*--fleet* _URL_
	The page also offers that fleet. *--label*, *--partial*, *--credentials* and *--ca-file*
	are as for a query. The other paths stay with this host.

It shows what its user may read, source files and that user's last *holders* included, to
everyone whom it lets in. *Without a token, that is every user of the machine.*

## Paths

*recording=*_NAME_ or _PID_, or *id=*_N_, selects one recording on every path but
_/metrics_. A _PID_ means that process and its descendants. No request can name a file.

_/_
	In a browser, the page of *profd-page*(7), which begins with the list of recordings.
	Other clients that give a parameter get _/report.html_.

_/report.html_
	The page as one file, with its data. It takes *since*, *until*, *at*, *last*, *window*,
	*mode*, *column*, *include*, *exclude*, *thread*, *endpoint* and *mine=1*, as *profctl export*
	does, and *fleet=*_TARGET_ in place of a recording. Times are in the server's zone. A
	browser can give the same at _/_, where they are in its own zone.

_/data.json_, _/recordings.json_
	What the page asks for. Their form may change with any release.

_/debug/pprof/profile_
	The CPU profile of the next *seconds*: 30 unless given, at most 3600. With no
	recording selected it has them all. Samples carry the labels *recording* and
	*host*, the recording's own, and *endpoint* where they have one. On any of the three
	paths *endpoint=*_GLOB_ selects as *--endpoint* does, and *threads=1* adds *pid*,
	*tid*, *thread* and *task*; do not have a scraper ask for that, since each value
	makes a series.

_/debug/pprof/heap_, _/debug/pprof/allocs_
	Go's four heap sample types, for recordings made with *--heap*; the two differ
	in which is shown first. As in Go, *inuse* is as of now and *alloc* is the sum
	so far, here of the stored history. The profile bears the time of the scrape and no
	duration, and each line has an address that stays the same from scrape to scrape. With
	*seconds*, it waits, and *alloc* is of that stretch alone.

_/metrics_
	These, in Prometheus's format, for each recording that has not ended and with
	its name as the label *recording*. Those of a container also have *namespace*, *pod*
	and *container*, as in *profd-containers*(7). Scrape with *honor_labels: true*, or
	Prometheus renames them where it gives the same labels to the server's own pod.

[[ *profd_cpu_seconds_total*
:[ by *kind*: python, native, system, or lost for user time that found no line
|  *profd_proportional_memory_bytes*
:  the PSS of all its processes, in which a shared page counts once; absent while it is paused
|  *profd_resident_memory_bytes*
:  the same of RSS, in which it counts in each
|  *profd_heap_live_bytes*
:  an estimate; only with *--heap*
|  *profd_cost_seconds_total*
:  time that threads were held, plus profd's CPU time
|  *profd_overhead_ratio*
:  that cost now, as *--max-overhead* counts it
|  *profd_samples_total*
:  CPU samples that were kept
|  *profd_lost_samples_total*
:  by *reason*; see *profd-safety*(7)
|  *profd_lost_heap_samples_total*
:  only with *--heap*
|  *profd_recording_info*
:  1, with *state*, *python*, *image*, *container_id* and the labels, as in *label_env*

Counters start at 0 with the server and are up to a second behind. They do not
fall when history expires or is reset.

An error is one line of text, with status 400 for a wrong parameter, 401 for the
token, 403 for the Host header, 404 for what is not recorded or not the user's,
and 503 while the daemon is away. Each answer is made by a process of its own, so
a slow one holds up no other. Past 64 CPU profiles at once, 16 of either heap path,
8 reports or 8 scrapes of metrics, further requests for that path get 503.

## As a service

_profd-serve.service_ runs it as a throwaway user in the group *profd*, with no
capabilities. Since that group reads every recording, the unit needs a token even
on loopback. Its reports have the source files that every user may read.

```
sudo sh -c 'umask 077; head -c 20 /dev/urandom | base32 > /etc/profd/serve.token'
echo 'OPTIONS=--listen :7763' | sudo tee /etc/profd/serve.env    # optional
sudo systemctl enable --now profd-serve
go tool pprof "http://me:$TOKEN@localhost:7763/debug/pprof/profile?seconds=10"
```

For Prometheus:

```
scrape_configs:
  - job_name: profd
    authorization: {credentials_file: /etc/prometheus/profd.token}
    static_configs: [{targets: ["web1:7763"]}]
```

The tests use Go's pprof and promtool. Pyroscope's and Parca's scrapers follow the
same convention, but have not been tried. Turn off their other Go profiles, such as
_goroutine_, which get 404.

The command needs libmicrohttpd. *meson setup -Dserve=disabled* builds without it.

# SEE ALSO

*profctl*(1), *profd*(8), *profd-containers*(7), *profd-safety*(7), *profd-page*(7)
